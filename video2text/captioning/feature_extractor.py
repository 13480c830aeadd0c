"""Compute one model's inputs from media: sample frames, and run its backbones on them."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path

from video2text.backbones import ARRAY_BACKBONE, BACKBONES, PAIR_SEPARATOR, AnyBackbone, get_backbone, siglip, xclip
from video2text.backbones.custom_network import AnyNetwork
from video2text.backbones.runner import get_runner, preload_networks
from video2text.captioning import actions
from video2text.captioning.frame_sampling import FrameSampler
from video2text.captioning.frame_selection import embed_selection, select_positions
from video2text.errors import MediaError, ModelError, UsageError
from video2text.features.arrays import get_array_fingerprint, read_feature_array
from video2text.features.extraction import Features, extract_features
from video2text.features.motion import compute_motion_features
from video2text.media.source import FrameSample, MediaSource, is_blank
from video2text.models.trained_model import TrainedModel
from video2text.runtime.devices import should_use_keras, use_device
from video2text.runtime.tensors import pool_embeddings

_KEYWORD_FRAME_COUNT = 4
_SIGLIP_WIDTH = 768


class FeatureExtractor:
    """The part of a `Captioner` that comes before its decoder. Thread-safe.

    Args:
        model: The model whose inputs are computed.
        model_name: What names `model` in a message.
        device: The device selection that the backbones run under.

    Attributes:
        backbone: None if the model was trained on `.npy` arrays.

    Raises:
        ModelError: The model's backbone is not registered, or no longer computes the features that it was trained on.
    """

    def __init__(self, model: TrainedModel, model_name: str, device: str) -> None:
        self._model, self._model_name, self._device = model, model_name, device
        try:
            self.backbone = None if model.config.backbone == ARRAY_BACKBONE else get_backbone(model.config.backbone)
        except UsageError as error:  # a custom backbone that this process has not registered
            raise ModelError(f"{model_name}: {error}") from error
        self._has_action_weights = False
        self._preloaded_names: set[str] = set()
        self._action_fingerprint = model.config.options.get(actions.FINGERPRINT_OPTION)
        for fingerprint, backbone in (model.fingerprint, self.backbone), (self._action_fingerprint, actions.BACKBONE):
            if fingerprint is not None and backbone and fingerprint != backbone.fingerprint:
                raise ModelError(
                    f"{model_name}: learned from the features {fingerprint}, but this video2text computes "
                    f"{backbone.fingerprint}; extract and train again"
                )

    def get_backbone(self, media_name: object = "") -> AnyBackbone:
        """Return the backbone. Raise a `MediaError` that names `media_name` if the model has none."""
        if self.backbone is None:
            raise MediaError(
                f"{media_name or self._model_name}: this model was trained on .npy arrays from an unknown extractor, "
                "so it cannot caption raw video or images. Give it arrays from that extractor, or extract the videos "
                "and train again"
            )
        return self.backbone

    def load_action_backbone(self) -> None:
        """Download and compile the action backbone now, if the model uses it."""
        if self._action_fingerprint:
            with use_device(self._device):
                get_runner(actions.NETWORK)

    @contextmanager
    def preload_backbones(self, source: MediaSource, approximate: bool = False) -> Iterator[None]:
        """Load the model's backbones in the background, while the block decodes the frames of `source`.

        The action backbone is loaded only when a clip needs it. But it is downloaded for the first video, so that
        every later one can be captioned offline. `approximate` is as for `extract_features`.
        """
        if self._action_fingerprint and not (source.is_still or self._has_action_weights):
            xclip.NETWORK.weights.download_if_absent()
            self._has_action_weights = True
        with use_device(self._device):
            networks = [item for item in self._list_networks(approximate) if item.name not in self._preloaded_names]
            self._preloaded_names.update(network.name for network in networks)
            with preload_networks(*networks) if networks else nullcontext():
                yield

    def get_frame_sampler(self) -> FrameSampler:
        """Return the frame selection of the model."""
        model = self._model
        return FrameSampler(
            self.get_backbone(), model.config.frames, tuple(model.input_shapes), model.needs_exact_frames
        )

    def sample_frames(self, source: MediaSource) -> FrameSample:
        """Decode the frames of a whole clip that the model needs."""
        return self.get_frame_sampler().sample_clip(source)

    def extract_features(
        self, sample: FrameSample, max_frame_count: int | None = None, approximate: bool = False
    ) -> Features | None:
        """Compute the model's inputs, and always `features`. Return None if every frame is blank.

        `max_frame_count` limits the frames that are embedded, and `approximate` lets SigLIP merge tokens on a CPU.
        A model that needs exact frames ignores both.
        """
        if all(map(is_blank, sample.frames)):
            return None
        sampler = self.get_frame_sampler()
        names = sampler.input_names
        if sampler.selects_by_content:
            with use_device(self._device):
                return self._extract_selected_frames(sample, max_frame_count or sampler.frame_count, approximate)
        get_indices = partial(sampler.get_input_indices, position_count=len(sample.indices))
        indices = get_indices("features" if "features" in names else "grid")
        grid_index = int(get_indices("grid")[0]) if "grid" in names else None
        with use_device(self._device):
            features = extract_features(sampler.backbone, sample, indices, grid_index)
        if "motion" in names:
            features["motion"] = compute_motion_features(sample)
        return features

    def select_keywords(self, source: MediaSource, features: Features | None, count: int) -> tuple[str, ...]:
        """Select up to `count` keywords from `features` if they start with SigLIP's, and otherwise run SigLIP."""
        from video2text.captioning.keywords import select_keywords

        backbone = BACKBONES["siglip"]
        if features is None or self._model.config.backbone.partition(PAIR_SEPARATOR)[0] != backbone.name:
            sample = FrameSampler(backbone, _KEYWORD_FRAME_COUNT, ["features"], False).sample_clip(source)
            if all(map(is_blank, sample.frames)):
                return ()
            selection = select_positions(sample, _KEYWORD_FRAME_COUNT)
            with use_device(self._device):
                features = {"features": embed_selection(backbone.network, sample, selection)}
        return select_keywords(pool_embeddings(features["features"][:, :_SIGLIP_WIDTH]), count)

    def read_saved_features(self, path: Path) -> Features:
        """Read a `.npy` file. Raise `MediaError` unless the model was trained on arrays of its width."""
        features = read_feature_array(path)
        width = features["features"].shape[1]
        if get_array_fingerprint(width) != self._model.fingerprint:
            raise MediaError(
                f"{path}: holds {width} values per frame from an unknown extractor, but this model learned from "
                f"{self._model.fingerprint}; give it the clip itself, or train a model on these arrays"
            )
        return features

    def _list_networks(self, approximate: bool) -> list[AnyNetwork]:
        sampler = self.get_frame_sampler()
        can_merge_tokens = sampler.backbone is BACKBONES["siglip"] and sampler.selects_by_content
        if approximate and can_merge_tokens and not should_use_keras():
            return [siglip.MERGING_NETWORK]
        return [component.network for component in sampler.backbone.components]

    def _extract_selected_frames(self, sample: FrameSample, max_frame_count: int, approximate: bool) -> Features:
        selection = select_positions(sample, min(max_frame_count, self._model.config.frames))
        [network] = self._list_networks(approximate)
        embeddings = embed_selection(network, sample, selection)
        if not (self._action_fingerprint and selection.has_motion):
            return {"features": embeddings}
        offset = actions.compute_action_offset(pool_embeddings(embeddings), sample)
        return {"features": embeddings, actions.OFFSET_NAME: offset[None]}
