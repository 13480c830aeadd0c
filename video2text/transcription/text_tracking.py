"""Follow lines of text across shots, so that text that stays on screen, or is a watermark, is reported once."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher

from video2text.transcription.timed_text import TimedText

_MIN_BOX_OVERLAP = 0.5  # intersection over union
_MIN_WATERMARK_SHOT_COUNT = 3
_MIN_WATERMARK_SHOT_FRACTION = 0.5
_MIN_MISREADING_SIMILARITY = 0.75

type Box = tuple[float, float, float, float]
"""Left, top, right and bottom, as fractions of the frame's size."""


@dataclass(frozen=True)
class TextLine:
    """One line that was read in a frame."""

    text: str
    box: Box

    @property
    def key(self) -> str:
        """The text without the case, spacing and punctuation that differ between readings of one line."""
        return "".join(filter(str.isalnum, self.text.casefold()))


@dataclass(frozen=True)
class ShotText:
    """The lines of one shot, in reading order."""

    start: float
    end: float
    lines: Sequence[TextLine]


@dataclass
class _Track:
    line: TextLine
    start: float
    end: float


def track_text(shots: Sequence[ShotText]) -> tuple[TimedText, ...]:
    """Return blocks of the lines that appear and disappear together, ordered by start and then by end.

    A line continues while consecutive shots have it at the same position. A watermark is a line that at least half
    of the shots have, at any position; it continues through the shots in which it was missed or misread.
    """
    watermarks = _find_watermarks(shots)
    tracks: list[_Track] = []
    watermark_tracks: dict[str, _Track] = {}
    open_tracks: dict[str, list[_Track]] = {}
    for shot in shots:
        previous_tracks, open_tracks = open_tracks, defaultdict(list)
        for line in shot.lines:
            if watermark := _match_watermark(line, watermarks):
                line, track = watermark, watermark_tracks.get(watermark.key)
            else:
                candidates = previous_tracks.get(line.key, ())
                track = next((item for item in candidates if _is_same_position(item.line, line)), None)
            if track is None:
                tracks.append(track := _Track(line, shot.start, shot.end))
            track.end = shot.end
            open_tracks[line.key].append(track)
            if watermark:
                watermark_tracks[watermark.key] = track
    blocks: dict[tuple[float, float], list[str]] = defaultdict(list)
    for track in tracks:
        blocks[track.start, track.end].append(track.line.text)
    return tuple(TimedText(start, end, "\n".join(texts)) for (start, end), texts in sorted(blocks.items()))


def _find_watermarks(shots: Sequence[ShotText]) -> dict[str, TextLine]:
    """Return the watermarks by key. Text that occurs twice in a frame, such as a table's cell, is not one."""
    shot_counts = Counter(key for shot in shots for key in {line.key for line in shot.lines})
    lines = [line for shot in shots for line in shot.lines]
    line_counts = Counter(line.key for line in lines)
    min_count = max(_MIN_WATERMARK_SHOT_COUNT, _MIN_WATERMARK_SHOT_FRACTION * len(shots))
    return {line.key: line for line in reversed(lines) if line_counts[line.key] == shot_counts[line.key] >= min_count}


def _match_watermark(line: TextLine, watermarks: dict[str, TextLine]) -> TextLine | None:
    return watermarks.get(line.key) or next((item for item in watermarks.values() if _is_misreading(line, item)), None)


def _is_misreading(line: TextLine, watermark: TextLine) -> bool:
    """Return whether `line` is nearly the watermark, at its position. A different number is different text."""
    return (
        _is_same_position(line, watermark)
        and re.findall(r"\d+", line.key) == re.findall(r"\d+", watermark.key)
        and SequenceMatcher(None, line.key, watermark.key).ratio() >= _MIN_MISREADING_SIMILARITY
    )


def _is_same_position(first: TextLine, second: TextLine) -> bool:
    a, b = first.box, second.box
    intersection = _compute_area((max(a[0], b[0]), max(a[1], b[1]), min(a[2], b[2]), min(a[3], b[3])))
    return intersection >= _MIN_BOX_OVERLAP * (_compute_area(a) + _compute_area(b) - intersection)


def _compute_area(box: Box) -> float:
    return max(0.0, box[2] - box[0]) * max(0.0, box[3] - box[1])
