"""Slide changes, and overlays that are not."""

import time

import cv2
import numpy as np
import pytest

from footage import draw_panning_scene, draw_text, write_video
from video2text.media.reader import open_media
from video2text.media.shot_detection import detect_shots

RATE = 10
WIDTH, HEIGHT = 480, 270
TEXTS = [
    ("Annual report", "Visitors rose by a tenth this year"),
    ("Budget", "The roof repair cost 42,000 pounds"),
    ("Next steps", "Digitise the remaining negatives"),
]
WHITE = np.full((HEIGHT, WIDTH, 3), 255, np.uint8)
BACKGROUNDS = {
    "plain": WHITE,
    "banner": np.concatenate([WHITE[:20] // (8, 4, 2), WHITE[20:]]).astype(np.uint8),
    "gradient": (WHITE * np.linspace(0.6, 1, HEIGHT)[:, None, None]).astype(np.uint8),
    "photo": draw_panning_scene(5, 1, (WIDTH, HEIGHT))[0] // 2 + 127,
}


def draw_slide(title, body, background="plain"):
    return draw_text(draw_text(BACKGROUNDS[background], title, 0.07, 0.2, scale=1.2), body, 0.07, 0.45, scale=0.7)


def repeat_slides(slides, seconds=3):
    return [slide for slide in slides for _ in range(seconds * RATE)]


def detect_boundaries(frames, **options):
    path = write_video("slides.mkv", frames, rate=RATE, preset="ultrafast", g="25", **options)
    return [frame.time for frame in detect_shots(open_media(path).iter_frames(), 224) if frame.begins_shot][1:]


def add_subtitle(frame, index):
    text = ["Good morning, and welcome to our meeting", "", "Let us begin with the figures for the year"][
        index // 20 % 3
    ]
    frame = frame.copy()
    if text:
        frame[round(0.8 * HEIGHT) : round(0.95 * HEIGHT), WIDTH // 10 : -WIDTH // 10] = 0
    return draw_text(frame, text, 0.15, 0.9, scale=0.7, color=(255, 255, 255))


def add_clock(frame, index):
    return draw_text(frame, time.strftime("%H:%M:%S", time.gmtime(35_996 + index // RATE)), 0.75, 0.12, scale=1)


def add_cursor(frame, index):
    x, y = np.random.default_rng(index // 15).integers(20, 180, 2).tolist()
    return cv2.fillPoly(frame.copy(), [np.array([(2 * x, y), (2 * x, y + 14), (2 * x + 9, y + 10)])], (0, 0, 0))


def add_presenter(frame, index):
    frame = frame.copy()
    frame[10:100, -130:-10] = np.roll(draw_panning_scene(2, 1, (120, 90))[0], round(20 * np.sin(index / 5)), axis=1)
    return frame


def add_flash(frame, index):
    return frame // 4 + 190 if index in (15, 16, 45) else frame


def add_shake(frame, index):
    shift = np.random.default_rng((index + 15) // 30).integers(-6, 7, 2)
    return cv2.warpAffine(frame, np.column_stack([np.eye(2), shift]), (WIDTH, HEIGHT), borderMode=cv2.BORDER_REPLICATE)


@pytest.mark.parametrize("background", BACKGROUNDS)
def test_slides_with_shared_template_begin_shots(background):
    assert detect_boundaries(repeat_slides(draw_slide(*text, background) for text in TEXTS)) == pytest.approx([3, 6])


def test_slides_with_shared_title_begin_shots():
    slides = (draw_slide("Agenda", body, "banner") for _, body in TEXTS)
    assert detect_boundaries(repeat_slides(slides)) == pytest.approx([3, 6])


def test_slides_stored_as_one_frame_each_begin_shots():
    slides = [draw_slide(*text, "banner") for text in TEXTS]
    assert detect_boundaries([*slides, slides[-1]], times=[0, 8, 16, 24]) == pytest.approx([8, 16])


def test_sparse_4k_slides_with_thin_text_begin_shots():
    page = np.full((2160, 3840, 3), 255, np.uint8)
    slides = [cv2.putText(page.copy(), body, (270, 970), cv2.FONT_HERSHEY_SIMPLEX, 4, 0, 4) for _, body in TEXTS]
    path = write_video("4k.mp4", slides, times=[0, 2, 4], preset="superfast")
    statistics = detect_shots(open_media(path).iter_frames(sparse=True), 224)
    assert [frame.time for frame in statistics if frame.begins_shot][:2] == pytest.approx([0, 2])


@pytest.mark.parametrize("transition", ["dissolve", "wipe"])
def test_gradual_slide_change_begins_one_shot(transition):
    first, second = (draw_slide(*text, "banner") for text in TEXTS[:2])
    weights = np.linspace(0, 1, RATE)[:, None, None, None]
    if transition == "wipe":
        weights = weights > np.linspace(0, 1, WIDTH)[:, None]
    frames = [*repeat_slides([first]), *(first * (1 - weights) + second * weights).astype(np.uint8)]
    assert detect_boundaries(frames + repeat_slides([second])) == pytest.approx([3.5], abs=0.5)


@pytest.mark.parametrize("background", ["plain", "photo"])
@pytest.mark.parametrize("add_overlay", [add_subtitle, add_clock, add_cursor, add_presenter, add_flash, add_shake])
def test_overlay_neither_begins_nor_hides_shot(add_overlay, background):
    frames = repeat_slides(draw_slide(*text, background) for text in TEXTS[:2])
    frames += frames[-RATE:]
    assert detect_boundaries([add_overlay(frame, index) for index, frame in enumerate(frames)]) == pytest.approx([3])


def test_moving_object_in_time_lapse_begins_no_shot():
    frames = [cv2.circle(BACKGROUNDS["photo"].copy(), (x, 120), 30, (90, 90, 90), -1) for x in range(60, 420, 70)]
    assert detect_boundaries(frames, times=np.arange(len(frames)) * 2.0) == []


@pytest.mark.parametrize("background", ["plain", "photo"])
def test_camera_jolts_on_slide_begin_no_shot(background):
    frames = repeat_slides([draw_slide(*TEXTS[1], background)], seconds=20)
    assert detect_boundaries([add_shake(frame, index) for index, frame in enumerate(frames)]) == []
