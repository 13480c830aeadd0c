"""Functions shared by all sources."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from footage import draw_panning_scene
from video2text import MediaError
from video2text.media.source import FrameSample, compute_scaled_size, is_blank, translate_errors


def test_frame_sample_stores_consecutive_duplicates_once():
    sample = FrameSample.from_frames([np.full((2, 2, 3), level, np.uint8) for level in (1, 1, 2, 1)])
    assert (len(sample.frames), sample.indices.tolist()) == (3, [0, 0, 1, 2])


@given(st.integers(1, 40), st.integers(1, 40), st.floats(0, 6), st.integers(0, 99))
def test_is_blank_equals_threshold_on_standard_deviation(height, width, noise_scale, seed):
    image = np.random.default_rng(seed).normal(128, noise_scale, (height, width, 3)).astype(np.uint8)
    deviation = image[::2, ::2].std(axis=(0, 1)).max()
    assert is_blank(image) == (deviation < 2) or abs(deviation - 2) < 1e-4


def test_is_blank_accepts_any_uniform_color():
    assert is_blank(np.full((8, 8, 3), (200, 0, 30), np.uint8))
    assert not is_blank(draw_panning_scene(1, 1)[0])


@given(st.integers(1, 20_000), st.integers(1, 20_000))
def test_scaled_size_is_even_and_bounded(width, height):
    assert all(side % 2 == 0 and 2 <= side <= 640 for side in compute_scaled_size((width, height), 640))


def test_translate_errors_names_file_and_cause():
    with pytest.raises(MediaError, match=r"^a\.mp4: .*\(bad index\)$"), translate_errors(Path("a.mp4")):
        raise IndexError("bad index")
