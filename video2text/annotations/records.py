"""Convert a table row or a JSON record to a labelled clip."""

import logging
import math
import re
from collections.abc import Sequence
from contextlib import suppress

from video2text.annotations.caption_cells import MISSING_VALUES
from video2text.annotations.columns import is_file_name, parse_file_id
from video2text.annotations.labels import ClipSegment, Labels
from video2text.annotations.layout import Layout, TimeColumn
from video2text.annotations.matching import get_file_stem
from video2text.annotations.parse_error import ParseError
from video2text.annotations.segments import create_clip, parse_time, split_time_range

log = logging.getLogger(__name__)


def add_record(labels: Labels, layout: Layout, cells: Sequence[str], captions: list[str], split: str = "") -> None:
    """Add `captions` to the clip that `cells` identify. `split` applies if the record has none of its own."""
    file_id = parse_file_id(cells[layout.file])
    if not file_id:
        if any(map(str.strip, captions)):
            raise ParseError("a caption with no file; name the file on every row")
        return
    clip: str | ClipSegment = file_id
    if layout.msvd_language is not None:
        if cells[layout.msvd_language].strip().casefold() != "english":
            return
        clip = _format_msvd_id(file_id, layout, cells)
    elif (layout.start or layout.time_range is not None) and not _is_cut_from_origin(file_id, layout, cells):
        clip = create_clip(file_id, *_parse_times(layout, cells))
    if layout.content_id is not None and (content_id := cells[layout.content_id].strip()):
        _replace_outdated_prediction(labels, clip if isinstance(clip, str) else clip.clip_id, content_id)
    labels.predicted |= layout.is_predicted
    labels.add_captions(clip, captions, (cells[layout.split] if layout.split is not None else "") or split)


def _format_msvd_id(video_id: str, layout: Layout, cells: Sequence[str]) -> str:
    times = [cells[column.index].strip() if column else "" for column in (layout.start, layout.end)]
    with suppress(ParseError):
        start, end = map(parse_time, times)
        if start.is_integer() and end.is_integer():
            return f"{video_id}_{start:.0f}_{end:.0f}"
    raise ParseError(f"Start and End must be integer seconds, got {times[0]!r} and {times[1]!r}")


def _is_cut_from_origin(file_id: str, layout: Layout, cells: Sequence[str]) -> bool:
    """Return True if the record names another video as the file's origin, as MSR-VTT's `url` does."""
    for origin in (cells[index].strip() for index in layout.origins):
        names = {get_file_stem(origin), *re.split(r"[/?&=]", origin)}
        if (is_file_name(origin) or "://" in origin) and get_file_stem(file_id).removeprefix("v_") not in names:
            return True
    return False


def _parse_times(layout: Layout, cells: Sequence[str]) -> tuple[float, float]:
    def parse_cell(column: TimeColumn | None, default: float) -> float:
        if column is None or (text := cells[column.index].strip()).lower() in MISSING_VALUES:
            return default
        return parse_time(text, column.unit_seconds)

    if layout.time_range is not None and (text := cells[layout.time_range].strip()).lower() not in MISSING_VALUES:
        if not (times := split_time_range(text)):
            raise ParseError(f"{text[:40]!r} is not a time range such as 1.5-4; fix it, or use --ignore-times")
        return parse_time(times[0]), parse_time(times[1])
    start = parse_cell(layout.start, 0.0)
    return start, parse_cell(layout.end, start + parse_cell(layout.duration, math.inf))


def _replace_outdated_prediction(labels: Labels, clip_id: str, content_id: str) -> None:
    """Drop the earlier prediction for a path whose content has changed since, as `predict --out` only appends."""
    if clip_id in labels.captions and labels.content_ids.get(clip_id) != content_id:
        del labels.captions[clip_id]
        log.warning("%s: %s has a row for each version of its content; using the last", labels.path, clip_id)
    labels.content_ids[clip_id] = content_id
