"""Training examples, and reading a planned batch of them (see `training.batch_planning`).

A batch holds each clip once, with all its captions, and lists the positions of the tokens to predict. So a clip is
encoded once, and padding reaches neither the output layer nor the loss. All batches have one shape, as XLA requires.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple, Protocol

import numpy as np

from video2text.features.extraction import Features
from video2text.features.stacking import Batch, resample_input
from video2text.media.sampling import FramePositions, select_frames
from video2text.text.vocabulary import PAD

type TrainingBatch = tuple[Batch, np.ndarray, np.ndarray]
"""The inputs, targets and sample weights for Keras. The first axis of each array is the replica."""
type BatchPlan = tuple[list[SampledClip], ...]
"""The clips of one batch, for each replica."""


class Clip(Protocol):
    """A source of features, such as a cache entry."""

    @property
    def view_count(self) -> int: ...

    def read(self, names: Collection[str], view: int = 0, positions: FramePositions = None) -> Features: ...


@dataclass(frozen=True)
class Example:
    clip: Clip
    captions: list[list[int]]
    """Token ids, with <bos> and <eos>."""
    references: Sequence[str] = ()
    """All the clip's captions as they were written, for scoring."""
    caption_probabilities: np.ndarray | None = None
    """The sampling probability of each caption under `captions_per_clip`; uniform by default."""


@dataclass(frozen=True)
class SampledClip:
    """A clip with the captions, view and frames that one epoch sampled."""

    clip: Clip
    captions: list[list[int]]
    view: int = 0
    positions: FramePositions = None
    caption_weights: Sequence[float] | None = None
    """The factor of each caption's loss; 1 by default."""
    is_distilled: bool = False
    """Whether the targets are the initial model's token distributions, in place of the captions' own tokens."""

    @property
    def size(self) -> np.ndarray:
        """The number of clips, captions and tokens to predict."""
        return np.array([1, len(self.captions), sum(map(len, self.captions)) - len(self.captions)])


class BatchShape(NamedTuple):
    """The capacity of a batch on one replica."""

    clip_count: int
    caption_count: int
    token_count: int
    step_count: int


@dataclass
class BatchReader:
    """Reads planned batches. Not thread-safe.

    Attributes:
        input_names: The model's inputs.
        frame_count: The number of rows of `features` for a clip without sampled positions.
        replica_count: The length of each array's first axis.
        free_cache_bytes: How much more of the clips' features may be kept in memory. The first to be read are kept,
            as shuffled passes would evict every entry of an LRU cache that is smaller than the data set.
    """

    input_names: Sequence[str]
    frame_count: int
    replica_count: int = 1
    free_cache_bytes: int = 0
    _cached_views: dict[tuple[int, int], tuple[Clip, Features]] = field(default_factory=dict, init=False, repr=False)

    def read_batch(self, plan: BatchPlan, shape: BatchShape) -> TrainingBatch:
        """Read the clips' features, and lay their captions out.

        Besides the features, the inputs are `tokens` (caption_count, step_count); `clip_indices` (caption_count,); and
        for each token to predict, its `token_positions` in the flattened `tokens`, its `targets`, `token_weights`
        and `is_distilled`.
        """
        batch = {
            "tokens": np.zeros((self.replica_count, shape.caption_count, shape.step_count), np.int32),
            "clip_indices": np.zeros((self.replica_count, shape.caption_count), np.int32),
            "token_positions": np.zeros((self.replica_count, shape.token_count), np.int32),
            "targets": np.zeros((self.replica_count, shape.token_count), np.int32),
            "is_distilled": np.zeros((self.replica_count, shape.token_count), np.float32),
            "token_weights": np.ones((self.replica_count, shape.token_count), np.float32),
        }
        for replica, clips in enumerate(plan):
            _write_captions(clips, {name: array[replica] for name, array in batch.items()})
            for clip_index, clip in enumerate(clips):
                for name, array in self._read_features(clip).items():
                    if name not in batch:
                        dtype = np.float32 if array.dtype.kind == "f" else np.int32
                        batch[name] = np.zeros((self.replica_count, shape.clip_count, *array.shape), dtype)
                    batch[name][replica, clip_index] = array
        return batch, batch["targets"], (batch["targets"] != PAD).astype(np.float32)

    def _read_features(self, clip: SampledClip) -> Features:
        key = id(clip.clip), clip.view
        if key not in self._cached_views and self.free_cache_bytes > 0:
            features = clip.clip.read(self.input_names, clip.view)
            self._cached_views[key] = clip.clip, features  # the reference keeps the id unique
            self.free_cache_bytes -= sum(array.nbytes for array in features.values())
        if key in self._cached_views:
            features = dict(self._cached_views[key][1])
            if clip.positions and "features" in features:
                features["features"] = select_frames(features["features"], clip.positions)
        else:
            features = clip.clip.read(self.input_names, clip.view, clip.positions)
        frame_count = len(clip.positions) if clip.positions else self.frame_count
        return {name: resample_input(features, name, frame_count) for name in features}


def _write_captions(clips: Sequence[SampledClip], shard: Batch) -> None:
    """Fill one replica's rows of the caption arrays in place."""
    captions = [caption for clip in clips for caption in clip.captions]
    caption_counts = [len(clip.captions) for clip in clips]
    lengths = np.fromiter(map(len, captions), int) - 1
    token_ids, ends = np.fromiter(chain.from_iterable(captions), np.int32), np.cumsum(lengths + 1)
    rows, steps = np.nonzero(np.arange(shard["tokens"].shape[1]) < lengths[:, None])
    weights = np.concatenate([clip.caption_weights or np.ones(len(clip.captions)) for clip in clips])

    shard["clip_indices"][: len(captions)] = np.repeat(np.arange(len(clips)), caption_counts)
    shard["tokens"][rows, steps] = np.delete(token_ids, ends - 1)
    shard["targets"][: len(rows)] = np.delete(token_ids, ends - lengths - 1)
    shard["token_positions"][: len(rows)] = np.ravel_multi_index((rows, steps), shard["tokens"].shape)
    shard["token_weights"][: len(rows)] = weights[rows]
    shard["is_distilled"][: len(rows)] = np.repeat([clip.is_distilled for clip in clips], caption_counts)[rows]
