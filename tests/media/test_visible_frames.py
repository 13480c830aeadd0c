"""Sampling clips that are mostly blank."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from footage import draw_panning_scene, write_video
from video2text.media.reader import open_media
from video2text.media.source import is_blank
from video2text.media.visible_frames import sample_visible_frames


def draw_mostly_black_clip(frame_count, start, visible_count):
    frames = np.zeros((frame_count, 18, 32, 3), np.uint8)
    frames[start : start + visible_count] = draw_panning_scene(1, visible_count, (32, 18))
    return frames


@given(st.integers(0, 99), st.integers(1, 100), st.integers(1, 20))
def test_sample_visible_frames_returns_count_visible_frames(start, visible_count, count):
    frames = draw_mostly_black_clip(100, start, min(visible_count, 100 - start))
    sample = sample_visible_frames(open_media(frames), count, 16)
    assert len(sample.indices) == count
    assert not any(map(is_blank, sample.frames))


@pytest.mark.parametrize(("name", "codec"), [("a.mp4", "libx264"), ("a.avi", "rawvideo")])
@pytest.mark.parametrize("start", [1, 1234, 1999])
def test_one_visible_frame_is_found_within_frame_budget(monkeypatch, name, codec, start):
    monkeypatch.setattr("video2text.media.video._PROBE_FRAME_COUNT_RANGE", (200, 200))
    frames = draw_mostly_black_clip(2000, start, 1).repeat(2, axis=1).repeat(2, axis=2)
    source = open_media(write_video(name, frames, codec=codec, g="50"))
    assert not is_blank(sample_visible_frames(source, 4, 32).frames[0])
    assert sum(1 for _ in source.iter_probe_frames()) < 300


def test_short_visible_part_is_sampled_evenly():
    source = open_media(write_video("a.mp4", draw_mostly_black_clip(500, 490, 10)))
    assert sample_visible_frames(source, 4, 32).indices.tolist() == [0, 1, 2, 3]
    assert source.duration == pytest.approx(50)


@pytest.mark.parametrize("frame_count", [1, 50])
def test_blank_clip_gives_none(frame_count):
    assert sample_visible_frames(open_media(np.zeros((frame_count, 8, 8, 3), np.uint8)), 4, 8) is None
