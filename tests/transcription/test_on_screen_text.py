import socket

import cv2
import numpy as np
import pytest

from footage import read_sample_frames, write_video
from narration import draw_slide, write_slides
from video2text.transcription.transcriber import TranscriptionOptions, transcribe_media

ocr = pytest.importorskip("video2text.transcription.ocr")


def read_blocks(media):
    blocks = transcribe_media(media, TranscriptionOptions(ocr=True)).on_screen_text
    return [(round(block.start, 1), round(block.end, 1), block.text) for block in blocks]


@pytest.fixture
def passes(monkeypatch):
    """The settings of each detection pass."""
    calls, detect_boxes = [], ocr._detect_boxes
    monkeypatch.setattr(ocr, "_detect_boxes", lambda *call: calls.append(call[1]) or detect_boxes(*call))
    return calls


def test_slides_are_read_once_each_offline(monkeypatch):
    monkeypatch.setattr(socket, "getaddrinfo", lambda host, *_, **__: pytest.fail(f"resolved {host}"))
    contents = [("Harbour Report", "Zoe Okafor"), ("Budget 2031",), ("Questions", "Room 4817")]
    video = write_slides("talk.mp4", [draw_slide(*lines, watermark="ACME Television") for lines in contents])
    assert read_blocks(video) == [
        (0, 3, "Harbour Report\nZoe Okafor"),
        (0, 9, "ACME Television"),
        (3, 6, "Budget 2031"),
        (6, 9, "Questions\nRoom 4817"),
    ]


def test_small_text_is_read_at_full_resolution():
    image = np.full((1080, 1920, 3), 250, np.uint8)
    cv2.putText(image, "Serial 48213", (1500, 1000), cv2.FONT_HERSHEY_SIMPLEX, 0.6, 0, 1, cv2.LINE_AA)
    assert read_blocks(image) == [(0, 0, "Serial 48213")]


def test_frame_without_text_gets_only_probe_pass(passes):
    assert read_blocks(read_sample_frames()[10]) == []
    assert passes == [ocr._PROBE_PASS]


def test_unchanged_slide_is_not_read_again(passes):
    assert read_blocks(write_video("long.mp4", [draw_slide("Lunch break")] * 50, rate=1)) == [(0, 50, "Lunch break")]
    assert passes == [ocr._PROBE_PASS, ocr._FULL_PASS]


@pytest.mark.parametrize("shape", [(1, 1, 3), (2, 5000, 3), (5000, 9, 3)])
def test_extreme_shapes_have_no_text(shape):
    assert read_blocks(np.zeros(shape, np.uint8)) == []
