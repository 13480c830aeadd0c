"""The captioner of the Python API: media to frames, frames to features, features to a caption."""

import math
import os
import threading
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from video2text import limits
from video2text.captioning import actions
from video2text.captioning.analysis_options import AnalysisOptions
from video2text.captioning.caption import BLANK_CAPTION, Caption
from video2text.captioning.endpoint import Endpoint
from video2text.captioning.feature_extractor import FeatureExtractor
from video2text.decoding.caption_decoder import CaptionDecoder
from video2text.errors import MediaError, ModelError, UsageError
from video2text.features.extraction import Features
from video2text.media.discovery import is_array_file
from video2text.media.reader import Media, get_media_name, open_media
from video2text.media.source import MediaSource
from video2text.models.serialization import (
    BUILTIN_DIRECTORY,
    MANIFEST,
    contains_model,
    load_model,
    read_weights_checksum,
    resolve_model_directory,
)
from video2text.runtime.devices import get_device, use_device
from video2text.runtime.files import SAMPLE_VIDEO, get_file_signature
from video2text.runtime.parallel import map_files
from video2text.runtime.tensors import pool_embeddings
from video2text.transcription.transcriber import transcribe_media

PREVIOUS_BUILTIN_IDENTITIES = "recall-cb008738", "recall-d470fd76", "recall-ca660452"
"""The `Captioner.identity` of each earlier release's built-in model, which users' results files hold."""

_load_lock = threading.Lock()


def load(model: str | os.PathLike[str] | None = None, device: str | None = None) -> Captioner:
    """Load a captioner. Repeated calls return the same object until the model is trained again.

    Args:
        model: A model directory or `"builtin"`. By default `./model` if `train` wrote it, else the built-in model.
        device: `"cpu"`, `"gpu"`, or `"auto"`, which uses a GPU if one is usable. By default `"auto"`.

    Raises:
        UsageError: `device` is unknown, or is `"gpu"` and no GPU is usable.
        ModelError: The model is missing, damaged or of a newer format.
    """
    directory = resolve_model_directory(model)
    manifest_signature = get_file_signature(directory / MANIFEST) if contains_model(directory) else ""
    with _load_lock, use_device(device):
        return _load_cached(directory, get_device(), manifest_signature)


@lru_cache(4)
def _load_cached(directory: Path, device: str, _manifest_signature: str) -> Captioner:
    return Captioner(directory, device)


class Captioner:
    """A trained model with its backbone and decoder. Thread-safe. Create one with `load`.

    Attributes:
        directory: The model directory.
        device: The device selection that its networks run under.
        name: `"builtin"`, or the directory as a string.
        identity: The architecture and the weights' checksum. Training changes it; moving the model does not.
        extractor: Computes the model's inputs from media.
        backbone: None if the model was trained on `.npy` arrays.
    """

    def __init__(self, directory: Path, device: str | None = None) -> None:
        self.directory = directory
        self.device = device or get_device()
        self.name = "builtin" if directory == BUILTIN_DIRECTORY else str(directory)
        self.model = model = load_model(directory)
        self.identity = f"{model.config.architecture}-{read_weights_checksum(directory):08x}"
        self.extractor = FeatureExtractor(model, self.name, self.device)
        self.backbone = self.extractor.backbone
        try:
            with use_device(self.device):
                self.decoder = CaptionDecoder(model)
        except (KeyError, ValueError, IndexError) as error:
            raise ModelError(
                f"{directory}: the model is damaged (its weights do not fit its configuration: {error})"
            ) from error

    def caption(
        self,
        media: Media,
        *,
        beam: int | None = None,
        top: int = 1,
        keywords: int = 0,
        speech: bool | str = False,
        language: str | None = None,
        ocr: bool = False,
        endpoint: Endpoint | None = None,
    ) -> Caption:
        """Caption one video or image.

        Args:
            media: A path, or RGB uint8 frames of shape (frame_count, height, width, 3) or (height, width, 3).
            beam: The beam size; 1 is greedy decoding. By default the model's own.
            top: The number of captions: the result and up to `top - 1` alternatives.
            keywords: The maximum number of keywords.
            speech: True to transcribe speech with Whisper `base`, or another size, such as `"small"`. `media` may then
                be an audio file.
            language: The code of the spoken language, such as `"de"`. By default it is detected.
            ocr: Whether to read the text in each shot or slide.
            endpoint: The server to send frames to. Its answer is the caption, and `beam` and `top` do not apply.

        Raises:
            MediaError: `media` cannot be read, or the request to `endpoint` failed.
            ModelError: A model cannot be downloaded, or `endpoint` is unreachable or rejects every request.
            UsageError: An argument is out of range, or requires an extra that is not installed.
        """
        self.resolve_beam_size(beam, top)
        options = AnalysisOptions(speech, language, ocr, keywords, endpoint)
        if isinstance(media, str | os.PathLike) and is_array_file(Path(media)) and not endpoint:
            return self.generate_caption(self.extractor.read_saved_features(Path(media)), beam, top)
        transcript = transcribe_media(media, options)
        if transcript.is_audio_only:
            caption = Caption(BLANK_CAPTION, 1.0, duration=transcript.audio_duration)
        else:
            caption = self._caption_frames(media, beam, top, options)
        return replace(
            caption,
            damage=transcript.damage or caption.damage,
            speech=transcript.speech,
            language=transcript.language,
            on_screen_text=transcript.on_screen_text,
        )

    def caption_many(
        self,
        media: Media | Iterable[Media],
        *,
        beam: int | None = None,
        top: int = 1,
        scheduler: str | None = None,
        **options: Any,
    ) -> Iterator[Caption | MediaError]:
        """Caption several videos or images in parallel.

        Args:
            media: Items as for `caption`, or one item. An array of up to 4 dimensions is one item; one of shape
                (clip_count, frame_count, height, width, 3) is several.
            beam: As for `caption`.
            top: As for `caption`.
            scheduler: The address of a Dask scheduler whose workers do the work; by default local threads.
            options: `keywords`, `speech`, `language`, `ocr` and `endpoint`, as for `caption`.

        Returns:
            An iterator over each item's `Caption`, or the `MediaError` of a bad file, in order and as each is ready.
        """
        self.resolve_beam_size(beam, top)
        AnalysisOptions(**options)
        is_single_array = isinstance(media, np.ndarray) and media.dtype.kind not in "OSU" and media.ndim <= 4
        items: Iterable[Media] = [media] if is_single_array or isinstance(media, str | os.PathLike) else media  # type: ignore[list-item]
        if scheduler:
            items = (item if isinstance(item, np.ndarray) else Path(item).absolute() for item in items)
        caption_item = partial(self.caption, beam=beam, top=top, **options)
        return (result for _, result in map_files(caption_item, items, scheduler))

    def __reduce__(self) -> tuple[object, tuple[str, str]]:
        """Pickle by name, so that a Dask worker loads the model once."""
        return load, (self.name, self.device)

    def warm_up(self) -> None:
        """Download and compile the backbones and caption the sample clip, so that no later caption is delayed."""
        self.extractor.get_backbone()
        self.caption(SAMPLE_VIDEO)
        self.extractor.load_action_backbone()

    def open(self, media: Media) -> MediaSource:
        """Open `media`, after checking that the model can read frames."""
        self.extractor.get_backbone(get_media_name(media))
        return open_media(media)

    def generate_caption(self, features: Features | None, beam: int | None = None, top: int = 1) -> Caption:
        """Decode the result of `FeatureExtractor.extract_features`."""
        beam_size = self.resolve_beam_size(beam, top)
        if features is None:
            return Caption(BLANK_CAPTION, 1.0)
        if actions.OFFSET_NAME in features:
            features = {"features": pool_embeddings(features["features"]) + features[actions.OFFSET_NAME]}
        with use_device(self.device):
            [hypotheses] = self.decoder.generate([features], beam_size)
        if not hypotheses or hypotheses[0].text == BLANK_CAPTION:
            return Caption(BLANK_CAPTION, hypotheses[0].confidence if hypotheses else 0.0)
        best, *others = (Caption(hypothesis.text, round(hypothesis.confidence, 4)) for hypothesis in hypotheses[:top])
        return replace(best, alternatives=tuple(others))

    def resolve_beam_size(self, beam: int | None, top: int = 1) -> int:
        """Return the beam size to search with. Raise `UsageError` if `beam` or `top` is out of range."""
        beam = self.model.decoding_config.beam if beam is None else beam
        for name, value in ("beam", beam), ("top", top):
            if not 1 <= value <= limits.MAX_BEAM_SIZE:
                raise UsageError(f"{name} must be in [1, {limits.MAX_BEAM_SIZE}], got {value}")
        return max(beam, top)

    def _caption_frames(self, media: Media, beam: int | None, top: int, options: AnalysisOptions) -> Caption:
        features = None
        if options.endpoint:
            from video2text.captioning.endpoint_captions import caption_clip

            source = open_media(media)
            answer = caption_clip(options.endpoint, source, get_media_name(media))
            caption = Caption(answer, math.nan) if answer else Caption(BLANK_CAPTION, 1.0)
        else:
            source = self.open(media)
            with self.extractor.preload_backbones(source):
                features = self.extractor.extract_features(self.extractor.sample_frames(source))
                caption = self.generate_caption(features, beam, top)
        keywords = self.extractor.select_keywords(source, features, options.keywords) if options.keywords else ()
        return replace(caption, duration=source.duration, damage=source.damage, keywords=keywords)
