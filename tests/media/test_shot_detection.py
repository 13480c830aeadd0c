"""Cuts, fades and dissolves."""

import numpy as np
import pytest

from footage import draw_panning_scene, write_video
from video2text.media.reader import open_media
from video2text.media.shot_detection import ShotDetectionOptions, detect_shots

FIRST, SECOND = draw_panning_scene(1, 75), draw_panning_scene(2, 75)  # three seconds each
RAMP = np.linspace(0, 1, 20)[:, None, None, None]


def detect_boundaries(*clips, options=None):
    frames = open_media(np.concatenate(clips).astype(np.uint8)).iter_frames()
    return [frame.time for frame in detect_shots(frames, 8, options) if frame.begins_shot][1:]


@pytest.mark.parametrize("gain", [1, 0.12])
def test_cut_begins_one_shot(gain):
    assert detect_boundaries(FIRST * gain, SECOND * gain) == pytest.approx([3.0])


def test_dissolve_begins_one_shot():
    dissolve = FIRST[55:] * (1 - RAMP) + SECOND[:20] * RAMP
    assert detect_boundaries(FIRST[:55], dissolve, SECOND[20:]) == pytest.approx([2.6], abs=0.4)


def test_fade_through_black_begins_one_shot():
    fades = FIRST[55:] * (1 - RAMP), SECOND[:20] * RAMP
    assert detect_boundaries(FIRST[:55], *fades, SECOND[20:]) == pytest.approx([3], abs=0.4)


def test_flash_begins_no_shot():
    flashes = FIRST[30:32] * 0.1 + 229, FIRST[50:51] * 0 + 255
    assert detect_boundaries(FIRST[:30], flashes[0], FIRST[32:50], flashes[1], FIRST[51:]) == []


def test_camera_shake_begins_no_shot():
    shifts = np.random.default_rng(0).integers(-7, 8, (75, 2))
    shaken = [np.roll(frame, shift, (0, 1)) for frame, shift in zip(FIRST[30:], shifts, strict=False)]
    assert detect_boundaries(FIRST[:30], shaken) == []


def test_options_set_thresholds():
    assert detect_boundaries(FIRST, SECOND, options=ShotDetectionOptions(min_shot_seconds=10)) == []


def test_cut_is_found_in_sparsely_decoded_video():
    frames = [*draw_panning_scene(1, 30, (1280, 720)), *draw_panning_scene(2, 30, (1280, 720))]
    path = write_video("large.mp4", frames, rate=25, bf="3")
    statistics = list(detect_shots(open_media(path).iter_frames(sparse=True), 8))
    assert len(statistics) < 50
    assert [frame.time for frame in statistics if frame.begins_shot] == pytest.approx([0, 1.2], abs=0.09)
    assert statistics[-1].end == pytest.approx(2.4)
