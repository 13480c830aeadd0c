"""Decide which column holds the files, the captions, the split and the times."""

import logging
import re
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from video2text.annotations.columns import (
    CAPTION_KINDS,
    FILE_COLUMN_NAMES,
    WEAK_CAPTION_KINDS,
    Column,
    is_file_name,
    normalize_column_name,
)
from video2text.annotations.options import LabelOptions
from video2text.annotations.parse_error import ParseError
from video2text.annotations.segments import split_time_range

log = logging.getLogger(__name__)

_CORRECTIONS_NAMES = {"file", "caption", "source", "start", "end"}
_PREDICTIONS_NAMES = {"path", "caption", "confidence"}
_MSVD_NAMES = {"videoid", "start", "end", "language"}
_REMARK_NAME = re.compile(r"(?:note|remark|comment|title|tag|keyword)s?")
_TIME_UNIT = r"(?:time|timestamp|timecode|at)?(?:in)?(s|secs?|seconds?|ms|millis(?:econds)?|frames?|mins?|minutes?)?"
_TIME_SUFFIX = re.compile(rf".*?{_TIME_UNIT}(?:hh?)?(?:mmss)?")
_START_NAME, _END_NAME, _DURATION_NAME = (
    re.compile(rf"(?:segment|clip|time|t)?(?:{words}){_TIME_UNIT}(?:hh?)?(?:mmss)?")
    for words in ("start|begin|from|in", "end|stop|finish|to|out", "duration|length")
)
_RANGE_NAME = re.compile(r"(?:timestamp|segment|time|timerange|range|interval)s?")


@dataclass(frozen=True)
class TimeColumn:
    """A column of times, and the seconds in one unit of a plain number."""

    index: int
    unit_seconds: float


@dataclass(frozen=True)
class Layout:
    """The 0-based column index of each role, or None if no column has it."""

    file: int
    captions: list[int]
    split: int | None = None
    content_id: int | None = None
    start: TimeColumn | None = None
    end: TimeColumn | None = None
    duration: TimeColumn | None = None
    time_range: int | None = None
    origins: tuple[int, ...] = ()
    """Columns that may name the video that the file was cut from, to which the times then refer."""
    msvd_language: int | None = None
    """Set for MSVD's original CSV, in which the times are part of the clip id."""
    is_predicted: bool = False
    is_corrections: bool = False
    """Whether this is the corrections export, in which `file` is already cut and the times refer to `source`."""
    is_verbatim: bool = False
    """Whether video2text wrote the file, so that each caption cell is exactly one caption."""


def resolve_layout(columns: list[Column], options: LabelOptions, path: Path) -> Layout:
    """Assign roles to `columns` by `options`, then by name, then by content. Raise `ParseError` if ambiguous."""
    indices = {column.name: column.index for column in reversed(columns)}
    is_corrections = indices.keys() >= _CORRECTIONS_NAMES and columns[indices["source"]].has_mostly(_is_path)
    is_verbatim = is_corrections or indices.keys() >= _PREDICTIONS_NAMES
    captions = [_find_column(columns, key, "--caption-column") for key in dict.fromkeys(options.caption_columns)]
    if options.file_column:
        file = _find_column(columns, options.file_column, "--file-column")
    else:
        file = _detect_file_column([column for column in columns if column not in captions])
    if file in captions:
        raise ParseError(f"--file-column and --caption-column are both column {file.label}")
    others = [column for column in columns if column is not file and column not in captions]
    if options.split_column:
        split: Column | None = _find_column(columns, options.split_column, "--split-column")
    else:
        split = _detect_split_column(others)
    others = [column for column in others if column is not split]
    captions = captions or _detect_caption_columns(others, path, is_verbatim)
    others = [column for column in others if column not in captions]

    is_msvd = indices.keys() >= _MSVD_NAMES and file.name == "videoid" and not options.start_column
    start = end = duration = time_range = None
    if is_msvd or not (options.ignore_times or is_corrections):
        start = _find_time_column(others, options.start_column, "--start-column", _START_NAME)
        end = _find_time_column(others, options.end_column, "--end-column", _END_NAME)
        if start and not end:
            duration = _find_time_column(others, None, "", _DURATION_NAME)
        if bool(start) != bool(end or duration):
            raise ParseError(
                f"there is {'a start' if start else 'an end'} time column but no {'end' if start else 'start'}; "
                "name both with --start-column and --end-column, or use --ignore-times"
            )
        if not start:
            time_range = _detect_time_range_column(others)
    origins = [column.index for column in others if re.search(r"^source|url$", column.name)]
    return Layout(
        file=file.index,
        captions=[column.index for column in captions],
        split=split.index if split else None,
        content_id=indices.get("contentid") if "confidence" in indices else None,
        start=start,
        end=end,
        duration=duration,
        time_range=time_range,
        origins=() if options.start_column or "confidence" in indices else tuple(origins),
        msvd_language=indices["language"] if is_msvd else None,
        is_predicted="confidence" in indices,
        is_corrections=is_corrections,
        is_verbatim=is_verbatim,
    )


def _is_path(value: str) -> bool:
    return is_file_name(value) or value.startswith("/") or "\\" in value


def _format_labels(columns: list[Column]) -> str:
    return ", ".join(column.label for column in columns[:20])


def _find_column(columns: list[Column], key: str, flag: str) -> Column:
    """Return the column with the header or the 1-based number `key`."""
    name = normalize_column_name(key)
    matches = (
        [column for column in columns if column.header == key]
        or [column for column in columns if name and column.name == name]
        or [column for column in columns if str(column.index + 1) == key]
    )
    if len(matches) != 1:
        cause = "several columns have this name, so give a number" if matches else "no such column"
        raise ParseError(f"{flag} {key}: {cause}; the columns are {_format_labels(columns)}")
    return matches[0]


def _detect_file_column(columns: list[Column]) -> Column:
    with_files = [column for column in columns if column.has_files and not column.is_metadata]
    name = next((name for name in FILE_COLUMN_NAMES if any(column.name == name for column in columns)), None)
    if name is None:
        candidates = (
            with_files
            or [column for column in columns if column.has_files]
            or [column for column in columns if column.values and not (column.has_sentences or column.has_splits)]
        )
        if len(candidates) == 1:
            return candidates[0]
        if len(columns) == 2 and not with_files:
            return columns[0]
        raise ParseError(
            f"cannot tell which of the columns {_format_labels(columns)} has the files; name it `file` in a header "
            "row, or choose it with --file-column"
        )
    column, *duplicates = [column for column in columns if column.name == name]
    if duplicates:
        raise ParseError(f"two columns are named {column.label}; choose one by its number with --file-column")
    if column.has_files:
        return column
    if name in ("path", "filepath"):  # a directory, if another column has the file names
        named = [other for other in columns if other.name == "filename"]
        return next(iter(named + [other for other in with_files if other.name in FILE_COLUMN_NAMES]), column)
    if with_files and (name in ("id", "name") or column.has_sentences):
        raise ParseError(
            f"cannot tell whether column {column.label} or {with_files[0].label} identifies the files; "
            "choose with --file-column"
        )
    return column


def _detect_split_column(columns: list[Column]) -> Column | None:
    candidates = [column for column in columns if column.name in ("split", "subset")] or [
        column for column in columns if column.has_splits and not column.caption_kind and column.name != "category"
    ]
    return next((column for column in candidates if column.name == "split"), next(iter(candidates), None))


def _detect_caption_columns(columns: list[Column], path: Path, is_verbatim: bool) -> list[Column]:
    kinds = {column.caption_kind for column in columns}
    kind = next((kind for kind in CAPTION_KINDS + WEAK_CAPTION_KINDS if kind in kinds), None)
    selected = [column for column in columns if kind and column.caption_kind == kind]
    if is_verbatim and selected:
        return selected
    others = [column for column in columns if column not in selected and not column.is_metadata]
    if not selected:
        selected = [column for column in others if column.has_sentences] or [c for c in others if c.has_words]
        if not selected:
            raise ParseError("there is no caption column; name it `caption`, or choose it with --caption-column")
        selected, competing = selected[:1], selected[1:]
        for column in others:
            # Without a header, a word after only some captions may be the end of a caption with an unquoted comma.
            is_ragged = not column.name and len(column.values) < len(selected[0].values)
            if (
                column.has_words
                and not column.has_sentences
                and (is_ragged or _REMARK_NAME.fullmatch(selected[0].name))
            ):
                competing.append(column)
    else:
        competing = [column for column in others if _may_hold_captions(column, selected)]
        if len({bool(re.search(r"en\d*$", column.name)) for column in selected}) > 1:
            selected, competing = selected[:1], selected[1:]  # `caption` and `caption_en` differ in language
    if competing := [column for column in competing if column not in selected]:
        raise ParseError(
            f"cannot tell which of the columns {_format_labels(sorted(selected + competing, key=lambda c: c.index))} "
            "has the captions; choose with --caption-column, once for each column to read"
        )
    for column in others:
        is_plausible = re.search("|".join(CAPTION_KINDS), column.name) or (
            kind != CAPTION_KINDS[0] and not _REMARK_NAME.fullmatch(column.name)
        )
        if column not in selected and column.has_sentences and is_plausible:
            log.warning(
                "%s: reading column %s and not %s; choose with --caption-column",
                path,
                _format_labels(selected),
                column.label,
            )
    return selected


def _may_hold_captions(column: Column, selected: list[Column]) -> bool:
    """Return True if `column` is as plausible a caption column as those `selected` by name."""
    has_sentences = any(other.has_sentences for other in selected)
    if selected[0].caption_kind in WEAK_CAPTION_KINDS:
        return column.has_sentences or (column.has_words and not (has_sentences and column.caption_kind))
    if not column.has_sentences:
        return False
    if not column.name:
        return True
    has_captions = selected[0].caption_kind == CAPTION_KINDS[0] and any(other.has_words for other in selected)
    return not (has_sentences or has_captions or _REMARK_NAME.fullmatch(column.name))


def _find_time_column(columns: list[Column], key: str | None, flag: str, pattern: re.Pattern[str]) -> TimeColumn | None:
    if key:
        column = _find_column(columns, key, flag)
    else:
        candidates = [
            column
            for column in columns
            if pattern.fullmatch(column.name) and (not column.values or column.has_mostly(lambda v: not v[0].isalpha()))
        ]
        if not candidates:
            return None
        column = min(candidates, key=lambda candidate: "frame" in candidate.name)
    unit = (match[1] or "") if (match := _TIME_SUFFIX.fullmatch(column.name)) else ""
    if unit.startswith("frame"):
        raise ParseError(f"column {column.label} counts frames; convert it to seconds, or use --ignore-times")
    return TimeColumn(column.index, 1e-3 if unit.startswith(("ms", "milli")) else 60 if unit.startswith("min") else 1)


def _detect_time_range_column(columns: list[Column]) -> int | None:
    """Return the column of `start-end` ranges. Raise `ParseError` if two unnamed columns look like times."""
    for column in columns:
        if _RANGE_NAME.fullmatch(column.name) and column.has_mostly(split_time_range):
            return column.index
    numeric = [c for c in columns if not c.name and c.has_mostly(lambda value: re.fullmatch(r"[\d:.]+", value))]
    for first, second in pairwise(numeric):
        if second.index == first.index + 1:
            raise ParseError(
                f"columns {first.label} and {second.label} have no header and may be times; use --start-column "
                f"{first.label} --end-column {second.label}, or --ignore-times"
            )
    return None
