"""Features of time ranges."""

import math
import shutil
from pathlib import Path

import numpy as np
import pytest

from footage import write_video
from video2text.backbones import BACKBONES
from video2text.errors import MediaError
from video2text.features.cache import FeatureCache
from video2text.features.cache_builder import CacheBuilder
from video2text.features.segment_cache import extract_segments

BACKBONE = "efficientnet_b0"


def extract_clips():
    list(CacheBuilder("clips", BACKBONES[BACKBONE], Path("cache")).run())
    return FeatureCache(Path("cache"), BACKBONE).list_entries()


@pytest.fixture
def entry(backbone_calls):
    """A video of 4 s whose grey level is 50 times the time in seconds."""
    write_video("clips/ramp.mp4", [np.full((32, 32, 3), 5 * index, np.uint8) for index in range(40)], crf="0")
    return extract_clips()[0]


def test_extract_segments_samples_each_time_range(entry):
    *segments, late = extract_segments(BACKBONE, [(entry, 3, math.inf), (entry, 1, 2), (entry, 0, 1.5), (entry, 5, 6)])
    levels = np.array([segment.read(["features"])["features"][[0, -1], 0] for segment in segments])
    assert levels == pytest.approx(np.array([[150, 195], [50, 95], [0, 70]]), abs=3)
    assert "starts at 5 s, but the video ends at 4 s" in str(late)


def test_segments_survive_rename_and_absent_video(entry, backbone_calls):
    extract_segments(BACKBONE, [(entry, 1, 2)])
    call_count = len(backbone_calls)
    Path("clips/ramp.mp4").rename("clips/renamed.mp4")
    [entry] = extract_clips()
    shutil.rmtree("clips")
    cached, missing = extract_segments(BACKBONE, [(entry, 1, 2), (entry, 2, 3)])
    assert (cached.origin, len(backbone_calls)) == (entry.origin, call_count)
    assert isinstance(missing, MediaError)


def test_segments_are_deleted_with_their_video_entry(entry):
    [segment] = extract_segments(BACKBONE, [(entry, 1, 2)])
    entry.path.unlink()
    Path("clips/ramp.mp4").unlink()
    extract_clips()
    assert not segment.path.exists()
