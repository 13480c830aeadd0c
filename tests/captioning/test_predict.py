"""The `predict` command, with the built-in model."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import video2text
from footage import draw_moving_shape, draw_text_page, write_video
from processes import run_python
from video2text.annotations.reader import read_labels
from video2text.captioning.caption import BLANK_CAPTION
from video2text.runtime.files import SAMPLE_VIDEO

BIRDS = {"bird", "parrot", "cockatoo"}


def test_predict_sample_clip_names_bird(run_command):
    status, stdout, stderr = run_command("predict", SAMPLE_VIDEO, "--json", "--top", 3)
    record = json.loads(stdout)
    note = f"{SAMPLE_VIDEO}: the caption is doubtful (confidence {int(100 * record['confidence'])}%)\n"
    expected_stderr = "Using the built-in model\n" + (note if record["confidence"] < 0.5 else "")
    assert (status, record["path"], stderr) == (0, str(SAMPLE_VIDEO), expected_stderr)
    assert BIRDS & set(record["caption"].split())
    assert 0 < record["confidence"] < 1
    assert len({record["caption"], *(other["caption"] for other in record["alternatives"])}) == 3


@pytest.mark.parametrize(
    "source",
    ["color=black", "color=0x3060a0", "smptebars", "testsrc", "testsrc2", "color=gray,noise=alls=100:allf=t+u"],
)
def test_predict_blank_noise_and_test_patterns_get_blank_caption(ffmpeg, run_command, source):
    ffmpeg("-f", "lavfi", "-i", source, "-t", 2, "-s", "480x270", "-pix_fmt", "yuv420p", "clip.mp4")
    assert run_command("predict", "clip.mp4")[:2] == (0, f"{BLANK_CAPTION}\n")


@pytest.mark.parametrize("name", ["out.csv", "out.jsonl"])
def test_predict_out_resumes_after_truncated_row(run_command, name):
    for file in "=1+1.mp4", "b, c.mp4", "d.mp4":
        write_video(file, draw_moving_shape())
    assert run_command("predict", ".", "--out", name)[0] == 0
    expected = Path(name).read_bytes()
    Path(name).write_bytes(expected[:-30])
    status, stdout, stderr = run_command("predict", ".", "--out", name)
    assert (status, stdout.count("\n"), "2 files are already" in stderr) == (0, 1, True)
    assert Path(name).read_bytes() == expected
    assert list(read_labels(Path(name)).captions) == ["=1+1.mp4", "b, c.mp4", "d.mp4"]
    if name.endswith("csv"):
        assert list(csv.reader(expected.decode().splitlines()))[1][0] == "'=1+1.mp4"


def test_predict_out_refuses_unrelated_file(run_command):
    Path("labels.csv").write_text("file,caption\na,mine\n")
    assert run_command("predict", SAMPLE_VIDEO, "--out", "labels.csv")[0] == 2
    assert Path("labels.csv").read_text() == "file,caption\na,mine\n"


def test_predict_suggests_timeline_and_continues_after_bad_file(run_command):
    write_video("videos/long.mp4", draw_moving_shape(), times=np.arange(16) * 10.0)
    Path("videos/bad.mp4").write_text("words")
    status, stdout, stderr = run_command("predict", "videos")
    assert (status, stdout.startswith("videos/long.mp4: "), stdout.count("\n")) == (1, True, 1)
    assert "video2text timeline" in stderr
    assert "bad.mp4: not a video" in stderr


def test_predict_uses_no_tensorflow_extra_or_network():
    video2text.load().warm_up()
    shutil.copy(SAMPLE_VIDEO, "clip.mp4")
    script = """
import sys
sys.addaudithook(lambda event, args: event in ("socket.connect", "socket.getaddrinfo") and print("NETWORK", args))
from video2text import predict
predict.main(["clip.mp4"])
extras = {"ctranslate2", "faster_whisper", "onnxruntime", "openai", "rapidocr"}
print(sorted({"tensorflow", "keras", "httpx2", *extras} & set(sys.modules)))
"""
    stdout = run_python(script, VIDEO2TEXT_ENGINE="cpu")
    assert (stdout.splitlines()[1:], "NETWORK" in stdout) == (["[]"], False)


@pytest.mark.parametrize(
    "arguments", [("predict",), ("predict", "--out", "out.csv"), ("timeline",), ("extract", "--backbone", "siglip")]
)
def test_final_line_counts_skipped_files(run_command, ffmpeg, arguments):
    write_video("videos/clip.mp4", draw_moving_shape(count=1))
    ffmpeg("-f", "lavfi", "-i", "sine=d=0.1", "videos/voice.mp4")
    Path("videos/song.mp3").touch()
    Path("videos/app.ts").write_text("export const a = 1;")
    status, _, stderr = run_command(arguments[0], "videos", *arguments[1:])
    assert (status, stderr.endswith("0 failed, 3 skipped (2 audio)\n")) == (0, True)


def test_predict_out_prints_reused_caption_under_new_name(run_command):
    Image.fromarray(draw_text_page()).save("a.png")
    expected = json.loads(run_command("predict", "a.png", "--out", "out.jsonl", "--json", "--top", 2)[1])
    Path("a.png").rename("b.png")
    status, stdout, stderr = run_command("predict", "b.png", "--out", "out.jsonl", "--json", "--top", 2)
    assert (status, json.loads(stdout)) == (0, expected | {"path": "b.png"})
    assert "0 captioned, 1 already" in stderr


def test_predict_out_appends_to_results_of_previous_builtin_model(run_command):
    released_row = {"path": "old.mp4", "caption": "a dog runs", "confidence": 0.5, "model": "recall-cb008738"}
    Path("out.jsonl").write_text(json.dumps(released_row) + "\n")
    assert run_command("predict", SAMPLE_VIDEO, "--out", "out.jsonl")[0] == 0
    old_row, new_row = map(json.loads, Path("out.jsonl").read_text().splitlines())
    assert (released_row.items() <= old_row.items(), new_row["path"]) == (True, str(SAMPLE_VIDEO))
    assert new_row["model"] != old_row["model"]


def test_sample_clip_gets_one_caption_from_predict_timeline_and_index():
    captioner = video2text.load("builtin")
    with video2text.Library("index", create=True) as library:
        library.add(SAMPLE_VIDEO, "builtin")
        indexed_captions = [hit.shot.caption for hit in library.search("a bird")]
    timeline_captions = [segment.caption for segment in video2text.describe_parts(captioner, SAMPLE_VIDEO)]
    assert indexed_captions == timeline_captions == [captioner.caption(SAMPLE_VIDEO).text]
