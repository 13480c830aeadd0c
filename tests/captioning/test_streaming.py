"""Live captions."""

import threading
import time

import numpy as np
import pytest

import video2text
from footage import read_sample_frames, write_video
from stub_captioner import StubCaptioner, draw_color_frame
from video2text.captioning.streaming import _select_current_frames, stream_captions
from video2text.runtime.files import SAMPLE_VIDEO


def test_stream_captions_drops_frames_to_bound_latency():
    captioner, updates = video2text.load(), []
    for update in stream_captions(captioner, captioner.open(SAMPLE_VIDEO)):
        updates.append(update)
        time.sleep(1)  # a slow consumer
    assert len(updates) <= 7
    assert updates[-1].time > 4.5
    assert np.median([update.age for update in updates]) < 1


def test_live_reads_camera_until_it_stops(run_command, monkeypatch):
    frames = iter(read_sample_frames()[:12, ..., ::-1])

    class Camera:
        def grab(self):
            time.sleep(0.05)
            self.frame = next(frames, None)
            return self.frame is not None

        def retrieve(self):
            return True, np.ascontiguousarray(self.frame)

        def release(self):
            pass

    def open_camera(_index):
        assert threading.current_thread() is threading.main_thread()  # or macOS does not ask for permission
        return Camera()

    monkeypatch.setattr("cv2.VideoCapture", open_camera)
    status, stdout, stderr = run_command("live", 0)
    assert (status, "camera 0: it stopped" in stderr) == (1, True)
    assert {"bird", "parrot", "cockatoo"} & set(stdout.split())


@pytest.mark.parametrize(("visible_count", "expected"), [(3, "a red dog"), (0, "nothing to describe")])
def test_stream_captions_skips_blank_start(visible_count, expected):
    frames = [np.zeros((48, 64, 3), np.uint8)] * 5 + [draw_color_frame("red")] * visible_count
    captioner = StubCaptioner()
    updates = stream_captions(captioner, captioner.open(write_video("clip.mp4", frames)))
    assert {update.caption.text for update in updates} == {expected}


def test_select_current_frames_starts_at_last_cut():
    frames = [draw_color_frame(color) for color in ("red", "blue", "blue")]
    assert np.array_equal(_select_current_frames(list(zip((0, 0.2, 0.4), frames, strict=True))), frames[1:])
