"""Speech, on-screen text, keywords, endpoints and their outputs, through the commands."""

import csv
import json
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import pytest

import video2text
from footage import draw_moving_shape, write_video
from mock_endpoint import create_error, serve_mock_endpoint
from narration import synthesize_speech, write_talk
from video2text.annotations.reader import read_labels
from video2text.captioning.caption import Caption
from video2text.captioning.captioner import Captioner
from video2text.runtime.files import SAMPLE_VIDEO

SENTENCE = "Thank you very much for listening."
SLIDE_TEXTS = ["Harbour Report\nMaria Okafor", "Budget 2031\nTotal 4817\nQuestions"]


@pytest.fixture(scope="module")
def talk(tmp_path_factory):
    pytest.importorskip("rapidocr")
    return write_talk(tmp_path_factory.mktemp("talk") / "talk.mp4")


@pytest.fixture
def server():
    pytest.importorskip("openai")
    with serve_mock_endpoint() as server:
        server.flags = "--endpoint", server.url, "--model", "vlm"
        yield server


@pytest.fixture(scope="module")
def scheduler():
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 1, "processes": False, "host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None}
    with distributed.LocalCluster(**options) as cluster:
        yield cluster.scheduler_address


def read_csv(path):
    return list(csv.DictReader(Path(path).read_text("utf-8-sig").splitlines()))


def test_predict_adds_requested_keys_on_dask(run_command, talk, server, scheduler):
    flags = "--speech", "--ocr", "--keywords", 3, "--json", "--scheduler", scheduler, *server.flags
    status, stdout, _ = run_command("predict", talk, *flags)
    record = json.loads(stdout)
    assert (status, record["caption"], record["confidence"], record["language"]) == (0, "answer 1", None, "en")
    assert [item["text"] for item in record["text"]] == SLIDE_TEXTS
    assert record["speech"] == [
        {"start": pytest.approx(3.2, abs=0.4), "end": pytest.approx(5.2, abs=0.6), "text": SENTENCE}
    ]
    assert len(record["keywords"]) <= 3


def test_timeline_csv_has_row_for_each_slide_on_dask(run_command, talk, server, scheduler):
    shutil.copy(talk, "talk.mp4")
    flags = "--speech", "--ocr", "--format", "csv", "--write", "--summary", "--scheduler", scheduler, *server.flags
    assert run_command("timeline", "talk.mp4", *flags)[0] == 0
    assert [(row["caption"], row["text"], row["speech"]) for row in read_csv("talk.csv")] == [
        ("answer 1", "Harbour Report / Maria Okafor", ""),
        ("answer 2", "Budget 2031 / Total 4817 / Questions", SENTENCE),
    ]
    assert Path("talk.summary.txt").read_text().startswith("Answer 1.")
    assert read_labels(Path("talk.csv")).captions == {"talk.mp4#t=0,3": ["answer 1"], "talk.mp4#t=3,6": ["answer 2"]}


def test_audio_file_in_directory_gets_speech_subtitles(run_command):
    Path("audio").mkdir()
    synthesize_speech("audio/memo.wav", SENTENCE)
    assert run_command("timeline", "audio", "--speech", "--write", "--format", "srt")[0] == 0
    assert Path("audio/memo.srt").read_text().splitlines()[2:] == [SENTENCE, ""]


def test_summary_is_added_beside_kept_subtitles(run_command):
    write_video("clip.mp4", draw_moving_shape())
    Path("clip.vtt").write_text("edited")
    assert run_command("timeline", "clip.mp4", "--write", "--summary")[0] == 0
    assert Path("clip.vtt").read_text() == "edited"
    assert Path("clip.summary.txt").read_text().endswith(".\n")


@pytest.mark.parametrize("results", ["labels.csv", "labels.jsonl"])
def test_failed_request_is_recorded_counted_as_missing_and_retried(run_command, server, results):
    write_video("clips/a.mp4", draw_moving_shape("red"))
    assert run_command("predict", "clips", "--out", results, *server.flags)[0] == 0
    write_video("clips/b.mp4", draw_moving_shape("blue"))
    server.responses = [create_error(400, "no capacity")]
    assert run_command("predict", "clips", "--out", results, *server.flags)[0] == 1
    assert "no capacity" in Path(results).read_text()
    Path("references.csv").write_text("file,caption\na.mp4,a red square\nb.mp4,a blue square\n")
    assert json.loads(run_command("evaluate", results, "--captions", "references.csv", "--json")[1])["missing"] == 1

    assert run_command("predict", "clips", "--out", results, *server.flags)[:2] == (0, "clips/b.mp4: answer 3\n")
    lines = Path(results).read_text().splitlines()
    first, second = read_csv(results) if results.endswith(".csv") else map(json.loads, lines)
    assert (first["caption"], second["caption"]) == ("answer 1", "answer 3")
    assert (float(second["duration"]), int(second["size"])) == (1.6, Path("clips/b.mp4").stat().st_size)
    assert second["date"].startswith("20")
    assert run_command("predict", "clips", "--out", results, "--prompt", "Who?", *server.flags)[0] == 2


def test_sidecar_has_caption_and_keywords_of_stored_row(run_command):
    shutil.copy(SAMPLE_VIDEO, "bird.mp4")
    record = json.loads(run_command("predict", "bird.mp4", "--keywords", 10, "--json", "--out", "all.csv")[1])
    assert any(word in keyword for keyword in record["keywords"] for word in ("bird", "parrot", "cockatoo"))
    assert run_command("predict", "bird.mp4", "--sidecar", "xmp", "--out", "all.csv")[:2] == (0, "")
    sidecar = Path("bird.mp4.xmp").read_text()
    assert all(f">{text}<" in sidecar for text in (record["caption"], *record["keywords"]))


@pytest.mark.parametrize(
    ("confidence", "calibration", "is_noted"), [(0.2, (1, 0), True), (0.6, (1, 0), False), (0.2, None, False)]
)
def test_doubtful_caption_is_noted_if_calibrated(run_command, monkeypatch, confidence, calibration, is_noted):
    captioner = video2text.load("builtin")
    monkeypatch.setattr(captioner, "model", replace(captioner.model, calibration=calibration))
    monkeypatch.setattr(Captioner, "caption", lambda *_, **__: Caption("a cat", confidence))
    status, stdout, stderr = run_command("predict", SAMPLE_VIDEO)
    assert (status, stdout, "doubtful (confidence 20%)" in stderr) == (0, "a cat\n", is_noted)


@pytest.mark.parametrize(
    ("module", "flags", "extra"),
    [
        ("faster_whisper", ["--speech"], "speech"),
        ("rapidocr", ["--ocr"], "ocr"),
        ("openai", ["--endpoint", "http://127.0.0.1", "--model", "vlm"], "endpoint"),
    ],
)
def test_missing_extra_gives_install_command(run_command, monkeypatch, module, flags, extra):
    monkeypatch.setitem(sys.modules, module, None)
    status, _, stderr = run_command("predict", "missing.mp4", *flags)
    assert (status, f'pip install ".[{extra}]"' in stderr) == (2, True)


@pytest.mark.parametrize(
    "arguments",
    [
        ("predict", "--endpoint", "http://127.0.0.1"),
        ("predict", "--prompt", "Who?"),
        ("predict", "--language", "de"),
        ("predict", "--overwrite"),
        ("timeline", "--format", "srt", "--subtitles", "speech"),
    ],
)
def test_flag_without_its_requirement_is_usage_error(run_command, arguments):
    status, _, stderr = run_command(*arguments, "missing.mp4")
    assert (status, " requires --" in stderr) == (2, True)
