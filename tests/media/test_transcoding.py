"""The encoder of previews and exported hits."""

import math
from pathlib import Path

import av
import numpy as np
import pytest

from ffmpeg_reference import H264, TEST_PATTERN
from video2text.media.audio import SAMPLE_RATE, AudioSource
from video2text.media.preview import write_preview
from video2text.media.reader import open_media
from video2text.media.transcoding import EncodingOptions, transcode_range

OPTIONS = EncodingOptions({"preset": "ultrafast"})


def find_dominant_frequency(path):
    samples = np.concatenate([block.samples for block in AudioSource(Path(path)).iter_blocks()])
    return np.abs(np.fft.rfft(samples)).argmax() * SAMPLE_RATE / len(samples)


@pytest.mark.parametrize(("default_index", "frequency"), [(0, 300), (1, 900)])
def test_write_preview_copies_default_audio_stream(ffmpeg, default_index, frequency):
    tones = "-f lavfi -i sine=300:d=3 -f lavfi -i sine=900:d=3 -map 0 -map 1 -map 2 -c:a flac -disposition:a 0".split()
    ffmpeg(*TEST_PATTERN, *tones, f"-disposition:a:{default_index}", "default", *H264.split(), "dubbed.mkv")
    write_preview(Path("dubbed.mkv"), Path("preview.mp4"))
    assert find_dominant_frequency("preview.mp4") == pytest.approx(frequency, abs=2)


@pytest.mark.parametrize(("start", "end", "frequency"), [(0.5, 2.5, 300), (3.5, 5.5, 900)])
def test_transcode_range_follows_clock_restart_and_layout_change(ffmpeg, start, end, frequency):
    for name, tone, channel_count in ("first.ts", 300, 1), ("second.ts", 900, 2):
        ffmpeg(*TEST_PATTERN, "-f", "lavfi", "-i", f"sine={tone}:d=3", "-ac", channel_count, *H264.split(), name)
    (path := Path("joined.ts")).write_bytes(Path("first.ts").read_bytes() + Path("second.ts").read_bytes())
    transcode_range(path, open_media(path), Path("cut.mp4"), start, end, OPTIONS)
    assert find_dominant_frequency("cut.mp4") == pytest.approx(frequency, abs=2)


@pytest.mark.parametrize(("start", "end", "seconds"), [(0, math.inf, 6), (4, 5, 1)])
def test_transcode_range_cuts_audio_file(ffmpeg, start, end, seconds):
    ffmpeg("-f", "lavfi", "-i", "sine=d=6", "tone.flac")
    transcode_range(Path("tone.flac"), None, Path("cut.m4a"), start, end, OPTIONS)
    with av.open("cut.m4a") as cut:
        assert (len(cut.streams.video), cut.duration / av.time_base) == (0, pytest.approx(seconds, abs=0.05))
