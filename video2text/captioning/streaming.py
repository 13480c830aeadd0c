"""Caption a camera, or a file at playback speed, always from the newest frames."""

import math
import threading
import time
from collections import deque
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from video2text.captioning.caption import Caption
from video2text.captioning.captioner import Captioner
from video2text.errors import MediaError
from video2text.media.source import FrameSample, MediaSource, is_blank

if TYPE_CHECKING:
    import cv2

_FRAME_INTERVAL_SECONDS = 0.2  # between the frames that are kept
_MAX_LAG_SECONDS = 0.4  # a file that decodes slower than real time skips ahead at this lag
_WINDOW_FRAME_COUNT = 3
_WINDOW_SECONDS = 1.0
_JOIN_TIMEOUT_SECONDS = 1.0
_CAMERA_START_SECONDS = 2.0
_MIN_CUT_DIFFERENCE = 40  # the mean absolute difference of consecutive kept frames, in levels of 255

type TimedFrame = tuple[float, np.ndarray]
"""A frame's presentation time on the `time.monotonic` clock, and the frame."""


@dataclass(frozen=True)
class CaptionUpdate:
    """A caption of the most recent frames.

    Attributes:
        time: The presentation time of the newest of those frames, in seconds since the start.
        age: The seconds that have elapsed since then.
    """

    time: float
    age: float
    caption: Caption


def stream_captions(captioner: Captioner, feed: int | MediaSource) -> Iterator[CaptionUpdate]:
    """Yield captions until `feed`, a camera index or an open file, ends. Frames are dropped to bound the latency.

    The blank frames with which a file fades in or a camera starts get no caption, unless there are no others.
    A camera is opened in the calling thread: macOS asks for permission only if that is the main thread.
    """
    size = captioner.extractor.get_backbone().image_size
    captioner.warm_up()
    recent_frames: deque[TimedFrame] = deque(maxlen=_WINDOW_FRAME_COUNT)
    has_new_frame, stop, errors = threading.Event(), threading.Event(), list[Exception]()
    if isinstance(feed, int):
        frames = _read_camera(_open_camera(feed), feed, size)
        start_time = time.monotonic()
        frames = _skip_leading_blank_frames(frames, start_time + _CAMERA_START_SECONDS, stop)
    else:
        start_time = time.monotonic()
        frames = _skip_leading_blank_frames(_play_file(feed, size, start_time, stop), math.inf, stop)

    def read_frames() -> None:
        try:
            for timed_frame in frames:
                if stop.is_set():
                    return
                recent_frames.append(timed_frame)
                has_new_frame.set()
        except Exception as error:  # raised again in the caller's thread
            errors.append(error)
        finally:
            frames.close()
            stop.set()
            has_new_frame.set()

    reader = threading.Thread(target=read_frames, daemon=True)
    reader.start()
    newest_time, has_ended = None, False
    try:
        while not has_ended:
            has_new_frame.wait()
            has_new_frame.clear()
            has_ended, window = stop.is_set(), list(recent_frames.copy())
            if window and window[-1][0] != newest_time:
                newest_time = window[-1][0]
                sample = FrameSample.from_frames(_select_current_frames(window))
                caption = captioner.generate_caption(captioner.extractor.extract_features(sample))
                yield CaptionUpdate(newest_time - start_time, time.monotonic() - newest_time, caption)
        if errors:
            raise errors[0]
    finally:
        stop.set()
        reader.join(_JOIN_TIMEOUT_SECONDS)


def _select_current_frames(window: list[TimedFrame]) -> list[np.ndarray]:
    """Return the frames since the last cut, so that a caption never describes the previous shot."""
    newest_time, newest_frame = window[-1]
    frames = [newest_frame]
    for frame_time, frame in reversed(window[:-1]):
        difference = np.abs(frame[::8, ::8].astype(np.int16) - frames[0][::8, ::8]).mean()
        if newest_time - frame_time >= _WINDOW_SECONDS or difference > _MIN_CUT_DIFFERENCE:
            break
        frames.insert(0, frame)
    return frames


def _skip_leading_blank_frames(
    frames: Generator[TimedFrame], deadline: float, stop: threading.Event
) -> Generator[TimedFrame]:
    """Skip blank frames until one is visible or is presented after `deadline`. If all are skipped, yield the last."""
    with closing(frames):
        timed_frame = None
        for timed_frame in frames:
            if stop.is_set() or timed_frame[0] > deadline or not is_blank(timed_frame[1]):
                break
        if timed_frame:
            yield timed_frame
        yield from frames


def _play_file(source: MediaSource, size: int, start_time: float, stop: threading.Event) -> Generator[TimedFrame]:
    last_kept_time = -np.inf

    def get_earliest_needed_time() -> float:
        return time.monotonic() - start_time - _MAX_LAG_SECONDS if last_kept_time >= 0 else 0

    for frame in source.iter_frames(get_earliest_needed_time):
        if frame.time - last_kept_time >= _FRAME_INTERVAL_SECONDS - 1e-3:
            last_kept_time, image = frame.time, frame.to_rgb(size, size)
            stop.wait(start_time + frame.time - time.monotonic())
            yield start_time + frame.time, image


def _open_camera(camera_index: int) -> cv2.VideoCapture:
    import cv2

    log_level = cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
    try:
        return cv2.VideoCapture(camera_index)
    finally:
        cv2.utils.logging.setLogLevel(log_level)


def _read_camera(camera: cv2.VideoCapture, camera_index: int, size: int) -> Generator[TimedFrame]:
    import cv2

    last_kept_time = -np.inf
    try:
        while camera.grab():  # grab every frame, or the driver queues them and the latency grows
            now = time.monotonic()
            if now - last_kept_time >= _FRAME_INTERVAL_SECONDS and (frame := camera.retrieve()[1]) is not None:
                last_kept_time = now
                frame = cv2.resize(frame, (size, size), interpolation=cv2.INTER_AREA)
                yield now, cv2.cvtColor(frame, cv2.COLOR_BGR2RGB)
    finally:
        camera.release()
    if last_kept_time > 0:
        raise MediaError(f"camera {camera_index}: it stopped sending frames")
    raise MediaError(f"camera {camera_index}: there is no such camera, it is in use, or access is denied")
