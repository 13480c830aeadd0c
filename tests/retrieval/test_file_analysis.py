"""`index --speech`, `--ocr` and `--endpoint`, with stub recognizers, and `Library.add`'s progress and cancellation."""

import json
import math
import shutil
import threading
import wave
from pathlib import Path

import pytest

from indexes import write_image
from mock_endpoint import serve_mock_endpoint
from video2text import Library
from video2text.retrieval import file_analysis
from video2text.transcription import transcriber
from video2text.transcription.timed_text import TimedText


@pytest.fixture
def analyses(monkeypatch):
    """The names of the recognizers that have run."""
    names = []

    def transcribe_media(_, options):
        names.extend(options.get_identities())
        speech, text = (TimedText(0, 1, "Maria Okafor"),), (TimedText(0, 0, "Total 4817"),)
        return transcriber.Transcript(speech if options.speech else (), "en", text if options.ocr else ())

    monkeypatch.setattr(transcriber, "require_extra", lambda *_: None)
    monkeypatch.setattr(file_analysis, "transcribe_media", transcribe_media)
    return names


def test_index_computes_only_missing_analyses(run_command, analyses, computed_names):
    write_image("media/a.png")
    assert "1 indexed" in run_command("index", "media", "--ocr")[2]
    shutil.move("media/a.png", "media/b.png")
    assert "1 indexed, 0 unchanged, 0 removed" in run_command("index", "media", "--ocr", "--speech")[2]
    for flags in ["--ocr", "--speech"], []:
        assert "0 indexed, 1 unchanged" in run_command("index", "media", *flags)[2]
    run_command("index", "media", "--speech", "--language", "de")
    assert (analyses, computed_names) == (["ocr", "speech", "speech"], ["a.png"])
    with Library() as library:
        transcript = library.read_transcript("media/b.png")
    assert [item.text for item in transcript.speech + transcript.on_screen_text] == ["Maria Okafor", "Total 4817"]


def test_index_accepts_audio_file_with_speech(run_command, analyses):
    Path("media").mkdir()
    with wave.open("media/radio.wav", "wb") as audio:
        audio.setparams((1, 2, 8000, 0, "NONE", ""))
        audio.writeframes(bytes(32000))
    assert "1 indexed" in run_command("index", "media", "--speech")[2]
    assert "0 removed" in run_command("index", "media")[2]
    hit = json.loads(run_command("search", "okafor", "--json", "--export", "cuts")[1])
    assert (Path(hit["path"]).name, hit["match"], Path(hit["export"]).suffix) == ("radio.wav", "speech", ".m4a")


def test_index_adds_endpoint_captions_on_dask(run_command, computed_names):
    distributed = pytest.importorskip("distributed")
    pytest.importorskip("openai")
    write_image("media/a.png")
    run_command("index", "media")
    write_image("media/b.png", "blue")
    options = {"n_workers": 1, "processes": False, "host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None}
    with serve_mock_endpoint() as server, distributed.LocalCluster(**options) as cluster:
        server.responses += ["ein Quadrat"] * 2
        flags = "--endpoint", server.url, "--model", "large", "--scheduler", cluster.scheduler_address
        assert "2 indexed" in run_command("index", "media", *flags)[2]
        assert "2 unchanged" in run_command("index", "media", *flags)[2]
    assert "2 unchanged" in run_command("index", "media")[2]
    assert (len(server.requests), computed_names) == (2, ["a.png", "b.png"])
    with Library() as library:
        hits = library.search("Quadrat")
    assert [(hit.match.snippet, hit.is_weak, math.isnan(hit.shot.confidence)) for hit in hits] == [
        ("ein Quadrat", False, True)
    ] * 2


def test_add_reports_progress_and_stops_when_cancelled():
    write_image("media/b.png")
    write_image("media/c.png", "blue")
    Path("media/a.png").write_text("not an image")
    cancel_event, events = threading.Event(), []

    def record_progress(progress):
        events.append((progress.done_count, progress.total_count, bool(progress.error)))
        if progress.done_count == 2:
            cancel_event.set()

    with Library(create=True) as library:
        errors = library.add("media", on_progress=record_progress, cancel_event=cancel_event)
        assert [shot.path.name for shot in library.list_shots()] == ["b.png"]
    assert (events, len(errors)) == ([(0, 3, False), (1, 3, True), (2, 3, False)], 1)


def test_index_stores_keywords(library):
    with Library(library / "index") as opened_library:
        shot = next(shot for shot in opened_library.list_shots() if shot.path.name == "bird.mp4")
    assert {"bird", "parrot"} & set(shot.keywords)
