"""Transcoding for browsers."""

from pathlib import Path

import av
import numpy as np
import pytest

from ffmpeg_reference import TEST_PATTERN, decode_with_ffmpeg
from footage import compute_mean_error, draw_panning_scene, write_video
from video2text import MediaError
from video2text.media.preview import write_preview
from video2text.media.reader import open_media


@pytest.mark.parametrize(("time_range", "frame_count", "audio_count"), [((), 30, 1), ((1, 2), 10, 0)])
def test_write_preview_copies_range_and_audio_of_whole_video(ffmpeg, time_range, frame_count, audio_count):
    ffmpeg(*TEST_PATTERN, "-f", "lavfi", "-i", "sine=duration=3", "-q:v", "2", "-c:a", "pcm_s16le", "input.avi")
    write_preview(Path("input.avi"), Path("preview.mp4"), *time_range)
    images, times = decode_with_ffmpeg("preview.mp4")
    assert times == pytest.approx(np.arange(frame_count) / 10)
    assert compute_mean_error(images[0], decode_with_ffmpeg("input.avi")[0][10 if time_range else 0]) < 6
    with av.open("preview.mp4") as preview:
        assert len(preview.streams.audio) == audio_count


def test_write_preview_rejects_start_after_end_of_video():
    with pytest.raises(MediaError, match=r"no frames from 9\.0 s"):
        write_preview(write_video("a.mp4", draw_panning_scene(1, 3)), Path("preview.mp4"), 9)


def test_write_preview_limits_size_and_frame_rate():
    write_preview(write_video("a.mp4", draw_panning_scene(1, 12, (800, 100)), rate=60), Path("preview.mp4"))
    frames = list(open_media("preview.mp4").iter_frames())
    assert frames[0].shape == (640, 80)
    assert [frame.time for frame in frames] == pytest.approx(np.arange(6) / 30, abs=0.001)
