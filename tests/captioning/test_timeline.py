"""The `timeline` command and `describe_parts`."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

import video2text
from footage import draw_moving_shape, draw_text_page, read_sample_frames, write_video
from video2text.backbones.runner import get_runner
from video2text.captioning.caption import BLANK_CAPTION
from video2text.captioning.captioner import Captioner
from video2text.captioning.segments import caption_shots
from video2text.errors import UsageError
from video2text.features import extraction
from video2text.runtime.files import SAMPLE_VIDEO


@pytest.fixture(scope="module")
def edited_video(tmp_path_factory):
    """A bird for 2 s, a slide until 5 s and black until 8 s, at a variable frame rate, with a start time of 10 s."""
    page = draw_text_page((320, 136))
    frames = [*read_sample_frames()[:40], *[page] * 6, *[page * 0] * 30]
    times = [*np.arange(40) / 20, *(2 + np.arange(6) / 2), *(5 + np.arange(30) / 10)]
    return write_video(tmp_path_factory.mktemp("video") / "film.mkv", frames, times=np.add(times, 10))


def test_timeline_times_with_variable_rate_and_start_offset(run_command, edited_video):
    status, stdout, _ = run_command("timeline", edited_video, "--format", "json", "--summary")
    *segments, summary = map(json.loads, stdout.splitlines())
    assert status == 0
    assert [time for segment in segments for time in (segment["start"], segment["end"])] == pytest.approx(
        [0, 2, 2, 5, 5, 8], abs=0.11
    )
    assert segments[2]["caption"] == BLANK_CAPTION
    assert summary["summary"].lower() == f"{segments[0]['caption']}. {segments[1]['caption']}."
    steps = video2text.describe_parts(video2text.load(), edited_video, every=3)
    assert [segment.start for segment in steps] == [0, 3, 6]


def test_equal_neighbors_merge_in_timeline_but_not_in_shots():
    captioner, bird = video2text.load(), read_sample_frames()[:30]
    frames = np.concatenate([bird, bird[:, :, ::-1]])
    assert len(list(video2text.describe_parts(captioner, frames))) == 1
    assert [shot.start for shot in caption_shots(captioner, captioner.open(frames))] == pytest.approx([0, 1.2])


@pytest.mark.parametrize(("frame_count", "blank_count"), [(40, 0), (20, 30), (210, 0)])
def test_single_shot_has_same_caption_and_confidence_everywhere(frame_count, blank_count):
    image = read_sample_frames()[0]
    frames = [np.roll(image, index // 8, axis=1) for index in range(frame_count)]
    captioner, path = video2text.load(), write_video("clip.mp4", [*[frames[0] * 0] * blank_count, *frames], g="7")
    expected = captioner.caption(path)
    for segments in video2text.describe_parts(captioner, path), caption_shots(captioner, captioner.open(path)):
        *blank_segments, shot = segments
        assert (shot.caption, shot.confidence) == (expected.text, expected.confidence)
        assert len(blank_segments) == bool(blank_count)


@pytest.mark.parametrize("every", [None, 16])
@pytest.mark.parametrize(("seconds", "expected_name"), [(28, "siglip"), (32, "siglip_merging")])
def test_only_segments_of_long_video_merge_tokens(monkeypatch, seconds, expected_name, every):
    names = set()
    monkeypatch.setattr(extraction, "get_runner", lambda network: names.add(network.name) or get_runner(network))
    frames = np.repeat([read_sample_frames()[0], draw_text_page((320, 136))], seconds // 2, axis=0)
    path = write_video("film.mp4", frames, rate=1)
    bird, slide = video2text.describe_parts(video2text.load(device="cpu"), path, every=every)
    assert names == {expected_name}
    assert {"bird", "parrot"} & set(bird.caption.split())
    assert {"slide", "text"} & set(slide.caption.split())


def test_long_single_shot_has_the_caption_and_confidence_of_predict():
    captioner, path = video2text.load(), write_video("clip.mp4", [read_sample_frames()[0]] * 45, rate=1)
    [shot], expected = video2text.describe_parts(captioner, path), captioner.caption(path)
    assert (shot.caption, shot.confidence) == (expected.text, expected.confidence)


@pytest.mark.parametrize("every", [-1, 0, 1e-9, float("nan")])
def test_describe_parts_rejects_interval_at_call(every):
    with pytest.raises(UsageError, match="every must be"):
        video2text.describe_parts(video2text.load(), SAMPLE_VIDEO, every=every)


@pytest.mark.parametrize("file_format", ["vtt", "srt"])
def test_timeline_write_creates_valid_subtitles_and_keeps_existing(run_command, ffmpeg, edited_video, file_format):
    for name in "a.mkv", "b.mkv":
        shutil.copy(edited_video, name)
    Path(f"b.{file_format}").write_text("mine")
    assert run_command("timeline", ".", "--write", "--format", file_format)[0] == 0
    assert Path(f"b.{file_format}").read_text() == "mine"
    assert ffmpeg("-i", f"a.{file_format}", "-f", "srt", "-").decode().count("\n00:00:02,000 --> 00:00:05,000") == 1


def test_timeline_replaces_older_subtitles_only_with_overwrite(run_command):
    write_video("a.mp4", draw_moving_shape(count=2))
    Path("a.vtt").write_text("edited")
    os.utime("a.vtt", (1, 1))
    status, _, stderr = run_command("timeline", "a.mp4", "--write")
    assert (status, Path("a.vtt").read_text()) == (0, "edited")
    assert "a.vtt is older than a.mp4 and was kept; --overwrite" in stderr
    assert run_command("timeline", "a.mp4", "--overwrite")[0] == 2
    assert run_command("timeline", "a.mp4", "--write", "--overwrite")[0] == 0
    assert Path("a.vtt").read_text().startswith("WEBVTT")


def test_timeline_continues_after_unexpected_decoder_error(run_command, monkeypatch):
    for name in "ab":
        write_video(f"{name}.mp4", draw_moving_shape(count=2))
    open_media = Captioner.open
    monkeypatch.setattr(Captioner, "open", lambda self, path: 1 / 0 if path.stem == "a" else open_media(self, path))
    status, stdout, stderr = run_command("timeline", ".", "--write")
    assert (status, stdout, "error: a.mp4" in stderr) == (1, "b.vtt\n", True)
