"""Read a video's on-screen text, from one frame of each shot or slide."""

from collections.abc import Iterator

import numpy as np

from video2text.media.seeking import iter_frames_at
from video2text.media.segmentation import segment_video
from video2text.media.shot_detection import detect_shots
from video2text.media.source import MediaSource, compute_scaled_size
from video2text.transcription.ocr import read_text_lines
from video2text.transcription.text_tracking import ShotText, TextLine, track_text
from video2text.transcription.timed_text import TimedText

_SHOT_DETECTION_IMAGE_SIZE = 224  # as for captions, so that both have the same shot boundaries
_COMPARISON_MAX_SIDE = 960
_MAX_UNCHANGED_DIFFERENCE = 24  # of any pixel, in levels of 255; compression noise is below it


def read_on_screen_text(source: MediaSource) -> tuple[TimedText, ...]:
    """Return blocks of text with the time range of the shots that show them. A long shot is read every 20 seconds."""
    return track_text(list(_read_shots(source)))


def _read_shots(source: MediaSource) -> Iterator[ShotText]:
    time_ranges = [(0.0, 0.0)]
    if not source.is_still:
        statistics = detect_shots(source.iter_frames(sparse=True), _SHOT_DETECTION_IMAGE_SIZE)
        time_ranges = [(segment.start, segment.end) for segment in segment_video(statistics, min_frame_count=1)]
    frames = iter_frames_at(source, [(start + end) / 2 for start, end in time_ranges])
    lines: list[TextLine] = []
    last_read_image = None
    for (start, end), frame in zip(time_ranges, frames, strict=False):
        image = frame.to_rgb(*compute_scaled_size(frame.shape, _COMPARISON_MAX_SIDE)).astype(np.int16)
        if last_read_image is None or _has_changed(last_read_image, image):
            lines, last_read_image = read_text_lines(frame), image
        yield ShotText(round(start, 3), round(end, 3), lines)


def _has_changed(first: np.ndarray, second: np.ndarray) -> bool:
    return first.shape != second.shape or bool(np.abs(first - second).max() > _MAX_UNCHANGED_DIFFERENCE)
