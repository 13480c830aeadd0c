"""Stack the features of several clips into a batch."""

from collections.abc import Sequence

import numpy as np

from video2text.features.extraction import Features
from video2text.media.sampling import get_uniform_indices

type Batch = dict[str, np.ndarray]


def stack_features(clips: Sequence[Features], names: Sequence[str], frame_count: int) -> Batch:
    """Stack the arrays `names` along a new first axis, with `features` resampled to `frame_count` rows."""
    return {name: np.stack([resample_input(clip, name, frame_count) for clip in clips]) for name in names}


def resample_input(clip: Features, name: str, frame_count: int) -> np.ndarray:
    """Return the array `name`. If it is `features`, it has `frame_count` evenly spaced rows."""
    array = clip[name]
    needs_resampling = name == "features" and len(array) != frame_count
    return array[get_uniform_indices(len(array), frame_count)] if needs_resampling else array
