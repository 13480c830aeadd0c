"""Timestamps of edit lists and of streams whose clock jumps."""

import struct
from pathlib import Path

import numpy as np
import pytest

from ffmpeg_reference import H264, SIZE, TEST_PATTERN, assert_matches_ffmpeg, decode_with_ffmpeg, sample_near_keyframes
from footage import draw_panning_scene, write_video
from video2text.media.reader import open_media
from video2text.media.sampling import get_uniform_positions


def test_stream_copy_cut_starts_at_cut_point(ffmpeg, tmp_path):
    ffmpeg(*TEST_PATTERN, *H264.split(), "whole.mp4")
    ffmpeg("-ss", "1.2", "-i", "whole.mp4", "-c", "copy", "cut.mp4")
    assert_matches_ffmpeg(tmp_path / "cut.mp4")


def test_clock_restart_with_new_resolution_is_continuous(ffmpeg, tmp_path):
    for name, color, size in ("a.ts", "red", "320x180"), ("b.ts", "blue", "128x128"):
        ffmpeg("-f", "lavfi", "-i", f"color={color}:size={size}:rate=10:duration=2", *H264.split(), name)
    (tmp_path / "joined.ts").write_bytes((tmp_path / "a.ts").read_bytes() + (tmp_path / "b.ts").read_bytes())
    source = open_media("joined.ts")
    sample = source.sample(get_uniform_positions(4), SIZE)
    assert sample.frames[sample.indices].mean(axis=(1, 2)).argmax(axis=1).tolist() == [0, 0, 2, 2]
    assert [frame.time for frame in source.iter_frames()] == pytest.approx(np.arange(40) / 10)


def write_edit_list(path, edits):
    """Write 6 s of video with an edit list of (start, duration) pairs, in seconds."""
    content = bytearray(write_video(path, draw_panning_scene(1, 60, speed=4), g="20", bf="0").read_bytes())
    movie_scale, media_scale = (int.from_bytes(content[content.rindex(box) + 16 :][:4]) for box in (b"mvhd", b"mdhd"))
    entries = [struct.pack(">III", round(d * movie_scale), round(s * media_scale), 1 << 16) for s, d in edits]
    table = content.rindex(b"elst") + 8
    content[table : table + 16] = len(edits).to_bytes(4) + b"".join(entries)
    for box in (b"moov", b"trak", b"edts", b"elst"):
        offset = content.rindex(box) - 4
        content[offset : offset + 4] = (int.from_bytes(content[offset : offset + 4]) + 12 * len(edits) - 12).to_bytes(4)
    Path(path).write_bytes(content)


@pytest.mark.parametrize(
    "edits",
    [[(0, 1.5), (4.5, 1.5)], [(0, 2), (4, 2)], [(3, 2), (0.5, 1)], [(0, 1), (1.3, 1), (2.7, 1)], [(1, 2), (1, 2)]],
    ids=["cut", "cut-at-keyframes", "reordered", "two-cuts", "repeated"],
)
def test_edit_list_matches_ffmpeg(ffmpeg, edits):
    write_edit_list("edited.mp4", edits)
    assert_matches_ffmpeg("edited.mp4")
    source = open_media("edited.mp4")
    source.sample([0.5], SIZE)
    assert source.duration == pytest.approx(sum(duration for _, duration in edits), abs=0.01)


@pytest.mark.parametrize("offsets", [(5000, 0), (0, 5000), (0, 6), (20, 0, 90_000), (95_441, 95_443)], ids=str)
@pytest.mark.parametrize(
    ("suffix", "options"),
    [
        ("ts", f"{H264} -bf 0"),
        ("ts", f"-f lavfi -i sine=duration=2 {H264} -bf 2 -c:a mp2"),
        ("mpg", "-c:v mpeg2video -q:v 2 -bf 2"),
    ],
    ids=["ts", "ts-with-audio", "ps"],
)
def test_clock_jump_matches_ffmpeg(ffmpeg, suffix, options, offsets):
    parts = []
    for index, offset in enumerate(offsets):
        pattern = f"testsrc2=size=160x90:rate=25:duration=2,hue=h={index * 90}"
        ffmpeg("-f", "lavfi", "-i", pattern, *options.split(), "-output_ts_offset", offset, f"part.{suffix}")
        parts.append(Path(f"part.{suffix}").read_bytes())
    Path(f"joined.{suffix}").write_bytes(b"".join(parts))
    expected_times = decode_with_ffmpeg(f"joined.{suffix}")[1]
    source = open_media(f"joined.{suffix}")
    times = np.array([frame.time for frame in source.iter_frames()])
    assert times - times[0] == pytest.approx(expected_times - expected_times[0], abs=0.1)
    assert times[0] < 0.1
    assert (np.diff(times) > 0).all()
    duration = source.duration
    assert len(sample_near_keyframes(source, 4).frames) >= 3
    assert source.duration == pytest.approx(duration, abs=0.05)


def test_gap_in_matroska_is_kept():
    path = write_video("gap.mkv", draw_panning_scene(1, 4), times=[0, 0.1, 500, 500.1])
    assert [frame.time for frame in open_media(path).iter_frames()] == pytest.approx([0, 0.1, 500, 500.1])
