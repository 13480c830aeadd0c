"""Choose the frames that a model reads: from a whole clip, or from the frames kept for a segment."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from video2text.backbones import AnyBackbone
from video2text.features.cached_frames import sample_cached_frames
from video2text.features.motion import MOTION_STEP_COUNT
from video2text.media.sampling import get_uniform_indices, get_uniform_positions, select_uniformly
from video2text.media.source import FrameSample, MediaSource, is_blank
from video2text.media.visible_frames import sample_visible_frames

_MIN_CANDIDATE_COUNT = 8


@dataclass(frozen=True)
class FrameSampler:
    """The frame selection of one model.

    A sample represents a clip at evenly spaced positions, as a feature cache entry does, so the same index
    arithmetic selects the model's inputs from both.

    Attributes:
        backbone: The model's backbone.
        frame_count: The number of rows in the model's `features` input.
        input_names: The model's inputs.
        needs_exact_frames: Whether the frames must be those in the feature cache. Otherwise keyframes may be used.
    """

    backbone: AnyBackbone
    frame_count: int
    input_names: Collection[str]
    needs_exact_frames: bool

    def sample_clip(self, source: MediaSource) -> FrameSample:
        """Decode the frames that the model needs from a whole clip. Blank frames are avoided where it permits."""
        if self.backbone.is_temporal:  # every frame's features depend on the other frames
            return sample_cached_frames(self.backbone, source)
        size = self.backbone.image_size
        if source.is_still:
            return source.sample([0.5], size)
        if self.needs_exact_frames:
            sample = self._sample_cached_positions(source)
            should_resample = all(map(is_blank, sample.frames))
        else:
            sample = source.sample(*self._get_candidate_arguments())
            should_resample = any(map(is_blank, sample.frames))
        return (should_resample and sample_visible_frames(source, len(sample.indices), size)) or sample

    def record_clip_sample(self, source: MediaSource) -> None:
        """Have the next pass over all of `source` keep the frames for `sample_clip`, where that saves time."""
        from video2text.media.video import VideoSource

        if isinstance(source, VideoSource) and self._accepts_any_frames:
            source.record_sample(*self._get_candidate_arguments())

    def sample_segment(self, frames: Sequence[np.ndarray]) -> FrameSample:
        """Select from the evenly spaced, visible `frames` of a segment."""
        if self._accepts_any_frames:
            frames = select_uniformly(frames, self.candidate_count)
        return FrameSample.from_frames(frames)

    def get_input_indices(self, name: str, position_count: int) -> np.ndarray:
        """Return which of a sample's `position_count` positions the input `name` is computed from."""
        return get_uniform_indices(position_count, {"grid": 1, "motion": MOTION_STEP_COUNT}.get(name, self.frame_count))

    @property
    def candidate_count(self) -> int:
        """The number of evenly spaced frames that the model's frames are chosen from."""
        return max(_MIN_CANDIDATE_COUNT, self.frame_count)

    @property
    def selects_by_content(self) -> bool:
        """Whether the model reads only embeddings, of frames that `select_positions` may choose."""
        return self._accepts_any_frames and list(self.input_names) == ["features"]

    @property
    def _accepts_any_frames(self) -> bool:
        return not (self.needs_exact_frames or self.backbone.is_temporal)

    def _get_candidate_arguments(self) -> tuple[list[float], int, float]:
        """Return the `positions`, `size` and `slack` of the candidate frames."""
        return get_uniform_positions(self.candidate_count), self.backbone.image_size, 0.5 / self.candidate_count

    def _sample_cached_positions(self, source: MediaSource) -> FrameSample:
        """Decode only the cached positions that an input needs. Each other position repeats a decoded frame."""
        count = self.backbone.frame_count
        required = np.unique(np.concatenate([self.get_input_indices(name, count) for name in self.input_names]))
        sample = source.sample(np.take(get_uniform_positions(count), required).tolist(), self.backbone.image_size)
        following = np.searchsorted(required, np.arange(count)).clip(max=len(required) - 1)
        return replace(sample, indices=sample.indices[following])
