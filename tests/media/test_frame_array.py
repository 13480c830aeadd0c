"""Frames in memory as a source."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from video2text import MediaError
from video2text.media.reader import open_media
from video2text.media.sampling import get_uniform_positions


@pytest.mark.parametrize(
    "frames", [np.zeros((4, 8, 8, 3)), np.zeros((8, 8), np.uint8), np.zeros((0, 8, 8, 3), np.uint8)]
)
def test_array_source_requires_rgb_uint8(frames):
    with pytest.raises(MediaError, match="RGB uint8"):
        open_media(frames)


@given(st.integers(1, 40), st.integers(1, 100))
def test_sample_is_ordered_and_repeats_only_short_clips(length, count):
    frames = np.arange(length, dtype=np.uint8)[:, None, None, None] * np.ones((2, 2, 3), np.uint8)
    sample = open_media(frames).sample(get_uniform_positions(count), 2)
    values = sample.frames[sample.indices, 0, 0, 0].tolist()
    assert values == sorted(values)
    assert (len(values), len(sample.frames)) == (count, min(length, count))
