"""Distribute timed text over the consecutive segments of a timeline."""

from collections import deque
from collections.abc import Iterator

from video2text.transcription.timed_text import TimedText
from video2text.transcription.transcriber import Transcript

_BOUNDARY_TOLERANCE_SECONDS = 0.01  # on-screen text starts at a shot boundary, apart from rounding


class TranscriptCursor:
    """Hands out each item of a transcript once: speech by its midpoint, and on-screen text by its start."""

    def __init__(self, transcript: Transcript) -> None:
        self._speech, self._on_screen_text = deque(transcript.speech), deque(transcript.on_screen_text)

    def pop_speech(self, end: float) -> tuple[TimedText, ...]:
        """Return the remaining speech that is mostly before `end`."""
        return tuple(_pop_items(self._speech, end, 0.5))

    def pop_on_screen_text(self, end: float) -> tuple[TimedText, ...]:
        """Return the remaining on-screen text that appears before `end`."""
        return tuple(_pop_items(self._on_screen_text, end - _BOUNDARY_TOLERANCE_SECONDS, 0))


def _pop_items(items: deque[TimedText], end: float, duration_fraction: float) -> Iterator[TimedText]:
    while items and items[0].start + duration_fraction * (items[0].end - items[0].start) < end:
        yield items.popleft()
