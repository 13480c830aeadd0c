from pathlib import Path

import numpy as np
import pytest

from video2text.media.audio import SAMPLE_RATE, AudioSource

VIDEO = "-f", "lavfi", "-i", "testsrc=size=64x48:rate=10:duration=4"
BEEP_AT_ONE_SECOND = "-f", "lavfi", "-i", "aevalsrc='between(t,1,1.2)*sin(2*PI*440*t)/2':duration=4"


def find_beep_times(path):
    times = []
    for block in AudioSource(Path(path)).iter_blocks():
        times += ((block.start + np.flatnonzero(block.samples > 0.2)) / SAMPLE_RATE).tolist()
    return [time for time, previous in zip(times, [-1, *times], strict=False) if time - previous > 0.5]


@pytest.mark.parametrize("name", ["clip.mp4", "clip.mkv", "clip.ts"])
def test_late_audio_stream_keeps_its_offset(ffmpeg, name):
    ffmpeg(*VIDEO, "-itsoffset", 1.5, *BEEP_AT_ONE_SECOND, "-c:a", "aac", name)
    assert find_beep_times(name) == pytest.approx([2.5], abs=0.1)


def test_clock_jump_and_format_change_are_removed(ffmpeg):
    ffmpeg(*VIDEO, *BEEP_AT_ONE_SECOND, "-ac", 1, "1.ts")
    ffmpeg(*VIDEO, *BEEP_AT_ONE_SECOND, "-ac", 2, "-ar", 48000, "-output_ts_offset", 9000, "2.ts")
    Path("joined.ts").write_bytes(Path("1.ts").read_bytes() + Path("2.ts").read_bytes())
    assert find_beep_times("joined.ts") == pytest.approx([1, 5], abs=0.15)


def test_edit_list_removes_leading_audio(ffmpeg):
    ffmpeg(*VIDEO, *BEEP_AT_ONE_SECOND, "whole.mp4")
    ffmpeg("-ss", 0.6, "-i", "whole.mp4", "-c", "copy", "cut.mp4")
    assert find_beep_times("cut.mp4") == pytest.approx([0.4], abs=0.1)
