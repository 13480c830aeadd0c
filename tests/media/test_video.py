"""Video decoding: the pixels and times are FFmpeg's."""

import json
import subprocess
import threading
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

from ffmpeg_reference import H264, SIZE, TEST_PATTERN, assert_matches_ffmpeg, decode_with_ffmpeg, sample_near_keyframes
from footage import compute_mean_error, draw_panning_scene, write_video
from video2text import MediaError
from video2text.media import container, packet_selection, video
from video2text.media.reader import open_media
from video2text.media.sampling import get_uniform_positions
from video2text.runtime.cancellation import JobCancelled, create_job_context

ENCODING_OPTIONS = {
    "plain.mp4": H264,
    "open-gop.mkv": f"{H264} -x264-params open-gop=1:bframes=3:b-adapt=0:scenecut=0",
    "b-frames.avi": f"{H264} -bf 2",
    "xvid.avi": "-c:v mpeg4 -q:v 2 -bf 2",
    "raw.h264": H264,
    "broadcast.ts": H264,
    "dvd.mpg": "-c:v mpeg2video -q:v 2 -r 25 -bf 2",
    "hevc.mov": "-c:v libx265 -preset ultrafast -x265-params keyint=10:log-level=none",
    "vp9.webm": "-c:v libvpx-vp9 -deadline realtime",
    "fragmented.mp4": f"{H264} -movflags frag_keyframe+empty_moov",
    "no-duration.mkv": f"{H264} -live 1",
    "late-start.mkv": f"{H264} -output_ts_offset 7",
    "variable-rate.mp4": f"-vf setpts=N*N/200/TB+N/10/TB -fps_mode vfr {H264}",
    "one-frame.mp4": f"-frames:v 1 {H264}",
    "wide-pixels.mp4": f"-vf setsar=2 {H264}",
    "full-range.mp4": f"-vf scale=out_range=pc -color_range pc {H264}",
    "full-range.webm": "-vf scale=out_range=pc -color_range pc -c:v libvpx-vp9 -deadline realtime",
    "bt709.mp4": f"-vf scale=out_color_matrix=bt709 -colorspace bt709 {H264}",
    "ten-bit.mkv": "-c:v libx264 -pix_fmt yuv422p10le",
    "grey.mkv": "-c:v ffv1 -pix_fmt gray",
    "two-tracks.mkv": "-f lavfi -i smptebars=size=64x36:duration=3 -map 1 -map 0 "
    f"-disposition:v 0 -disposition:v:1 default {H264}",
    "palette.avi": "-vf split[a][b];[a]palettegen=reserve_transparent=0[p];[b][p]paletteuse -c:v rawvideo",
    "palette.mov": "-vf split[a][b];[a]palettegen=reserve_transparent=0[p];[b][p]paletteuse -c:v rawvideo",
    "grey-palette.avi": "-c:v rawvideo -pix_fmt gray",
    "animation.mov": "-c:v qtrle -pix_fmt gray",
    "animated.gif": "",
}
REAL_FILES = (
    "av1.mp4 flash.flv late-start.mp4 no-duration.webm phone.3gp portrait.mp4 rotated.mp4 sintel.mp4 "
    "tutorial-85s.m4v two-video-tracks.mp4 variable-rate.mp4 windows.wmv"
).split()


@pytest.mark.parametrize("name", ENCODING_OPTIONS)
def test_generated_video_matches_ffmpeg(ffmpeg, tmp_path, name):
    ffmpeg(*TEST_PATTERN, *ENCODING_OPTIONS[name].split(), tmp_path / name)
    assert_matches_ffmpeg(tmp_path / name)


@pytest.mark.parametrize("name", REAL_FILES)
def test_real_video_matches_ffmpeg(ffmpeg, data, name):
    assert_matches_ffmpeg(data / "media" / name)


@pytest.mark.parametrize("header_frame_count", [3, 100_000])
def test_sample_ignores_wrong_header_frame_count(tmp_path, header_frame_count):
    good = write_video(tmp_path / "good.avi", draw_panning_scene(1, 30), codec="libx264", bf="0")
    content = bytearray(good.read_bytes())
    for offset in (content.index(b"avih") + 24, content.index(b"strh") + 40):
        content[offset : offset + 4] = header_frame_count.to_bytes(4, "little")
    (tmp_path / "bad.avi").write_bytes(content)
    bad, expected = (open_media(path).sample(get_uniform_positions(10), SIZE).frames for path in ("bad.avi", good))
    assert np.array_equal(bad, expected)


def test_sample_skips_damaged_packets(tmp_path):
    path = write_video(tmp_path / "a.mp4", draw_panning_scene(1, 60), g="10")
    content = bytearray(path.read_bytes())
    content[len(content) // 2 : len(content) // 2 + 600] = bytes(600)
    path.write_bytes(content)
    source = open_media(path)
    assert len(source.sample(get_uniform_positions(60), SIZE).frames) > 40
    assert source.damage


def test_sample_measures_duration_missing_from_header(ffmpeg, data):
    path = data / "media/no-duration.webm"
    probe = subprocess.run(["ffprobe", "-show_format", "-of", "json", path], capture_output=True, check=True)
    assert "duration" not in json.loads(probe.stdout)["format"]
    source = open_media(path)
    source.sample([0.5], SIZE)
    assert source.duration == pytest.approx(decode_with_ffmpeg(path)[1][-1], abs=0.1)


def test_undecodable_video_names_decoder_error():
    content = bytearray(write_video("bad.mp4", draw_panning_scene(1, 5)).read_bytes())
    start, end = content.index(b"mdat") + 4, content.rindex(b"moov") - 4
    content[start:end] = b"\x7f" * (end - start)
    Path("bad.mp4").write_bytes(content)
    with pytest.raises(MediaError, match=r"bad\.mp4: no frame can be decoded.*h264: Invalid data"):
        open_media("bad.mp4").sample([0.5], SIZE)


def test_sample_after_sparse_iteration_matches_fresh_source():
    path = write_video("large.mp4", draw_panning_scene(1, 8, (1280, 720), speed=9), rate=25, bf="3")
    source, positions = open_media(path), get_uniform_positions(8)
    assert len(list(source.iter_frames(sparse=True))) < 8
    assert np.array_equal(source.sample(positions, 16).frames, open_media(path).sample(positions, 16).frames)


@pytest.mark.parametrize(("frame_seconds", "is_deblocked"), [(0.5, False), (3, True)])
def test_sparse_4k_frames_skip_deblocking_only_with_short_gops(frame_seconds, is_deblocked):
    frames = draw_panning_scene(1, 3, (384, 216), speed=3).repeat(10, axis=1).repeat(10, axis=2)
    path = write_video("4k.mp4", frames, times=np.arange(3) * frame_seconds, preset="superfast", crf="35", bf="0")
    *_, sparse = open_media(path).iter_frames(sparse=True)
    *_, exact = open_media(path).iter_frames()
    assert np.array_equal(sparse.av_frame.to_ndarray(), exact.av_frame.to_ndarray()) == is_deblocked
    assert compute_mean_error(sparse.to_rgb(224, 224), exact.to_rgb(224, 224)) < 1.5


def test_sample_of_short_video_is_independent_of_keyframes():
    frames, positions = draw_panning_scene(1, 40), get_uniform_positions(8)
    paths = write_video("a.mp4", frames, qp="0", g="7"), write_video("b.mkv", frames, qp="0", g="30")
    samples = [open_media(path).sample(positions, 16, slack=1 / 16).frames for path in paths]
    assert np.array_equal(*samples)
    assert not np.array_equal(*(sample_near_keyframes(open_media(path), 8, 16).frames for path in paths))


@pytest.mark.parametrize("gop_length", ["2", "30"])
def test_sample_opens_short_video_once(monkeypatch, gop_length):
    path, opened_paths = write_video("a.mp4", draw_panning_scene(1, 40), g=gop_length), []
    open_input = container.open_input
    monkeypatch.setattr(container, "open_input", lambda path: opened_paths.append(path) or open_input(path))
    assert len(sample_near_keyframes(open_media(path), 8).indices) == 8
    assert opened_paths == [path]


@pytest.mark.parametrize("limit_name", ["_MAX_RETAINED_FILE_BYTES", "_MAX_RETAINED_PACKET_COUNT"])
def test_long_video_matches_ffmpeg_without_retained_packets(ffmpeg, monkeypatch, limit_name):
    monkeypatch.setattr(packet_selection, limit_name, 5)
    ffmpeg(*TEST_PATTERN, *H264.split(), "a.mp4")
    assert_matches_ffmpeg("a.mp4")


@pytest.mark.parametrize("name", ["plain.mp4", "open-gop.mkv", "b-frames.avi", "xvid.avi", "palette.mov"])
def test_sample_with_two_decoders_equals_sample_with_one(ffmpeg, monkeypatch, name):
    ffmpeg(*TEST_PATTERN, *ENCODING_OPTIONS[name].split(), name)
    expected, opened_paths = open_media(name).sample(get_uniform_positions(8), 32), []
    open_input = container.open_input
    monkeypatch.setattr(container, "open_input", lambda path: opened_paths.append(path) or open_input(path))
    monkeypatch.setattr(video, "_MIN_PIXELS_PER_THREAD", 1)
    assert np.array_equal(open_media(name).sample(get_uniform_positions(8), 32).frames, expected.frames)
    assert len(opened_paths) == 2


@pytest.mark.parametrize(
    ("size", "options", "is_recorded"),
    [
        ((160, 90), {"bf": "3"}, True),
        ((160, 90), {"g": "6", "x264-params": "intra-refresh=1"}, False),
        ((1280, 1800), {"bf": "3", "preset": "superfast"}, True),  # skips frames and rows
        ((2880, 1800), {"bf": "0", "preset": "superfast", "crf": "35"}, True),  # would skip deblocking
    ],
)
def test_recorded_sample_equals_decoded_sample(size, options, is_recorded):
    frames = draw_panning_scene(1, 24 if size[0] < 1000 else 6, (160, 90), speed=3)
    frames = frames.repeat(size[1] // 90, axis=1).repeat(size[0] // 160, axis=2)
    path, positions = write_video("a.mp4", frames, rate=25, **options), get_uniform_positions(4)
    source = open_media(path)
    source.record_sample(positions, 32)
    list(source.iter_frames(sparse=True))
    with mock.patch.object(container, "open_input", wraps=container.open_input) as open_input:
        actual = source.sample(positions, 32)
    assert open_input.called != is_recorded
    assert np.array_equal(actual.frames, open_media(path).sample(positions, 32).frames)
    assert source.sample(positions, 16).frames.shape[1] == 16


def test_decoding_stops_when_job_is_cancelled():
    frames = open_media(write_video("clip.mp4", draw_panning_scene(1, 20))).iter_frames()
    context = create_job_context(cancel_event := threading.Event())
    context.run(next, frames)
    cancel_event.set()
    with pytest.raises(JobCancelled):
        context.run(next, frames)
