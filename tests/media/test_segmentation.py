"""Dividing shots into segments."""

import itertools
import math
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from footage import draw_panning_scene, draw_text, write_video
from video2text.errors import UsageError
from video2text.media.reader import open_media
from video2text.media.segmentation import segment_video
from video2text.media.shot_detection import detect_shots


def list_segments(frames, every=None, size=8):
    return list(segment_video(detect_shots(open_media(frames).iter_frames(), size), 4, every))


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(1, 70)), min_size=1, max_size=3), st.sampled_from([None, 0.7]))
def test_segments_cover_video_without_gap_or_overlap(shots, every):
    frames = np.concatenate([draw_panning_scene(seed, count, (32, 18)) * bool(seed) for seed, count in shots])
    segments = list_segments(frames, every)
    assert (segments[0].start, segments[-1].end) == (0, pytest.approx(len(frames) / 25))
    assert all(first.start < first.end == second.start for first, second in itertools.pairwise(segments))
    assert any(segment.frames for segment in segments) == any(seed for seed, _ in shots)


@pytest.mark.parametrize("every", [0, -1, 1e-9, math.nan, -math.inf])
def test_invalid_interval_is_refused_before_iteration(every):
    with pytest.raises(UsageError, match=rf"every must be at least 0\.01 seconds, got {every}"):
        segment_video([], 4, every)


def test_short_visible_part_between_blank_segments_has_frames():
    black = np.zeros((63, 18, 32, 3), np.uint8)
    segments = list_segments(np.concatenate([black, draw_panning_scene(1, 2, (32, 18)), black]))
    assert [bool(segment.frames) for segment in segments] == [False, True, False]
    assert (segments[1].start, segments[1].end) == pytest.approx((2.52, 2.6))


def test_slide_with_little_text_is_not_blank():
    slide = draw_text(np.full((180, 320, 3), 255, np.uint8), "Questions?", 0.4, 0.5)
    [segment] = list_segments(np.stack([slide] * 60), size=224)
    assert segment.frames


def test_memory_does_not_grow_with_duration():
    def measure_peak_bytes(seconds):
        path = write_video(f"{seconds}.mp4", draw_panning_scene(1, 4 * seconds, (64, 36)), rate=4)
        tracemalloc.start()
        assert sum(1 for _ in segment_video(detect_shots(open_media(path).iter_frames(), 224), 8)) > 1
        peak_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak_bytes

    assert measure_peak_bytes(400) < 1.5 * measure_peak_bytes(40)
