"""Parse the start and end times of a label."""

import math
import re
import unicodedata

from video2text.annotations.labels import ClipSegment
from video2text.annotations.parse_error import ParseError

_TIME_ADVICE = "or use --ignore-times to apply each caption to its whole file"
_CLOCK_TIME = re.compile(r"(?:(\d{1,4}):)?(\d{1,4}):([0-5]\d(?:[.,]\d+)?)", re.ASCII)
_NUMBER = re.compile(r"((?:\d{1,15}(?:[.,]\d*)?|\.\d+)(?:e[-+]?\d{1,2})?) ?(ms|s|secs?|seconds?)?", re.ASCII)
_GROUPED_NUMBER = re.compile(r"[1-9]\d{0,2}(?P<separator>[,. ])\d{3}(?:(?!(?P=separator))[.,]\d+|(?<= \d{3}))")
_AMBIGUOUS_NUMBER = re.compile(r"[1-9]\d{0,2},\d{3}")
_TIME_RANGE = re.compile(r"[\[(]?\s*([^\s\])]+?)\s*(?:-->|[-–;]|,\s|\sto\s)\s*([^\s\])]+)\s*[\])]?")


def parse_time(text: str, unit_seconds: float = 1.0) -> float:
    """Convert `[H:]MM:SS[.fff]`, or a number of `unit_seconds`, to seconds."""
    text = unicodedata.normalize("NFKC", text)
    if match := _GROUPED_NUMBER.fullmatch(text):
        text = text.replace(match["separator"], "")
    if match := _CLOCK_TIME.fullmatch(text):
        return 3600 * int(match[1] or 0) + 60 * int(match[2]) + float(match[3].replace(",", "."))
    if not (match := _NUMBER.fullmatch(text.lower())):
        raise ParseError(f"the time {text[:40]!r} is neither a number of seconds nor H:MM:SS; fix it, {_TIME_ADVICE}")
    if _AMBIGUOUS_NUMBER.fullmatch(match[1]):
        raise ParseError(f"the comma in the time {text!r} may be decimal or group digits; write it without a comma")
    if match[2]:
        unit_seconds = 1e-3 if match[2] == "ms" else 1.0
    return float(match[1].replace(",", ".")) * unit_seconds


def split_time_range(text: str) -> tuple[str, str] | None:
    """Split `1.5-4`, `0:01 --> 0:04` or `[1.5, 4]` into its two times. Return None for any other text."""
    match = _TIME_RANGE.fullmatch(text) if len(text) < 80 else None
    is_range = match and all(_CLOCK_TIME.fullmatch(time) or _NUMBER.fullmatch(time) for time in match.groups())
    return (match[1], match[2]) if match and is_range else None


def create_clip(file_id: str, start: float, end: float) -> str | ClipSegment:
    """Return a segment of `file_id`, or `file_id` itself if the range is the whole file."""
    if start == 0 and end in (0, math.inf):
        return file_id
    if end <= start:
        raise ParseError(f"end must be greater than start={start:g} s, got {end:g} s; fix it, {_TIME_ADVICE}")
    # The ids of MSVD and VATEX end with the times at which the clip was cut from a longer video.
    cut_times = re.search(r"_(\d{1,9})_(\d{1,9})(?:\.\w+)?$", file_id)
    if cut_times and start > 0 and (int(cut_times[1]), int(cut_times[2])) == (start, end):
        return file_id
    return ClipSegment(file_id, start, end)
