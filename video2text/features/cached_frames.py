"""Sample the frames from which a cache entry is computed."""

from dataclasses import dataclass, field

import numpy as np

from video2text.backbones import AnyBackbone, Backbone, BackbonePair
from video2text.media.sampling import get_uniform_positions
from video2text.media.source import FrameSample, MediaSource, is_blank
from video2text.media.visible_frames import sample_visible_frames


@dataclass(frozen=True)
class PairedSample(FrameSample):
    """The sample of a pair's appearance backbone, with that of its motion backbone."""

    motion_sample: FrameSample = field(kw_only=True)


def sample_cached_frames(backbone: AnyBackbone, source: MediaSource) -> FrameSample:
    """Sample `backbone.frame_count` uniform positions, or the visible part if all are blank. A still image has one."""
    size, count = backbone.image_size, 1 if source.is_still else backbone.frame_count
    sample = source.sample(get_uniform_positions(count), size)
    if not source.is_still and all(map(is_blank, sample.frames)):
        sample = sample_visible_frames(source, count, size) or sample
    if isinstance(backbone, BackbonePair) and (backbone.motion.image_size, backbone.motion.frame_count) != (
        size,
        backbone.frame_count,
    ):
        motion_sample = sample_cached_frames(backbone.motion, source)
        return PairedSample(sample.frames, sample.indices, sample.shape, motion_sample=motion_sample)
    return sample


def get_motion_sample(motion_backbone: Backbone, sample: FrameSample) -> FrameSample:
    """Return the motion backbone's own sample or, if `sample` has none, its frames at that backbone's size."""
    if isinstance(sample, PairedSample):
        return sample.motion_sample
    size = motion_backbone.image_size
    if sample.frames.shape[1] == size:
        return sample
    import cv2

    frames = np.stack([cv2.resize(frame, (size, size), interpolation=cv2.INTER_AREA) for frame in sample.frames])
    return FrameSample(frames, sample.indices, sample.shape)
