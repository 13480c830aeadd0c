"""Format caption segments for `timeline`. Each formatter yields text as segments arrive."""

import html
import json
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from video2text.text.spreadsheet import format_csv_row
from video2text.transcription.timed_text import TimedText
from video2text.writers.records import KEYS_BY_OPTION, build_segment_record

if TYPE_CHECKING:
    from video2text.captioning.segments import CaptionSegment

SUBTITLE_CONTENTS = "speech", "descriptions", "both"

# SRT has no escapes, and players interpret <b>, {\an8} and \N.
_SRT_REPLACEMENTS = str.maketrans("<>{}\\", "‹›()/")
_MIN_CUE_SECONDS = 0.001
_CSV_COLUMNS = "path", "start", "end", "caption", "confidence"


@dataclass(frozen=True)
class FormatOptions:
    """What a formatter includes.

    Attributes:
        requested: The keys of `AnalysisOptions.get_identities`.
        subtitles: One of `SUBTITLE_CONTENTS`. Descriptions are the captions and the on-screen text.
        has_csv_header: False for the second and later videos of one table.
    """

    requested: Collection[str] = ()
    subtitles: str = "descriptions"
    has_csv_header: bool = True


_DEFAULTS = FormatOptions()


def format_timestamp(seconds: float, decimal_marker: str = ".") -> str:
    """Return `HH:MM:SS.mmm`."""
    total_seconds, milliseconds = divmod(round(seconds * 1000), 1000)
    hours, minutes = divmod(total_seconds // 60, 60)
    return f"{hours:02}:{minutes:02}:{total_seconds % 60:02}{decimal_marker}{milliseconds:03}"


def format_timed_line(start: float, end: float, text: str) -> str:
    """Return `HH:MM:SS.mmm - HH:MM:SS.mmm  text`, without a line ending."""
    return f"{format_timestamp(start)} - {format_timestamp(end)}  {collapse_whitespace(text)}"


def join_lines(text: str) -> str:
    """Put the lines of an on-screen text block on one line."""
    return text.replace("\n", " / ")


def collapse_whitespace(text: str) -> str:
    """Replace each run of whitespace and control characters by one space."""
    return re.sub(r"[\s\x00-\x1f\x7f-\x9f]+", " ", text).strip()


def format_text(segments: Iterable[CaptionSegment], path: str, options: FormatOptions = _DEFAULTS) -> Iterator[str]:
    for segment in segments:
        if not segment.is_audio_only:
            yield f"{format_timed_line(segment.start, segment.end, segment.caption)}\n"
        for label, items in ("text", segment.on_screen_text), ("speech", segment.speech):
            for item in items:
                yield f"{format_timed_line(item.start, item.end, f'{label}: {join_lines(item.text)}')}\n"


def format_vtt(segments: Iterable[CaptionSegment], path: str, options: FormatOptions = _DEFAULTS) -> Iterator[str]:
    yield "WEBVTT\n\n"
    for cue in _iter_cues(segments, options.subtitles):
        yield f"{format_timestamp(cue.start)} --> {format_timestamp(cue.end)}\n{html.escape(cue.text, quote=False)}\n\n"


def format_srt(segments: Iterable[CaptionSegment], path: str, options: FormatOptions = _DEFAULTS) -> Iterator[str]:
    for cue_number, cue in enumerate(_iter_cues(segments, options.subtitles), start=1):
        time_range = f"{format_timestamp(cue.start, ',')} --> {format_timestamp(cue.end, ',')}"
        yield f"{cue_number}\n{time_range}\n{cue.text.translate(_SRT_REPLACEMENTS)}\n\n"


def format_json_lines(
    segments: Iterable[CaptionSegment], path: str, options: FormatOptions = _DEFAULTS
) -> Iterator[str]:
    for segment in segments:
        yield json.dumps(build_segment_record(path, segment, options.requested)) + "\n"


def format_csv(segments: Iterable[CaptionSegment], path: str, options: FormatOptions = _DEFAULTS) -> Iterator[str]:
    columns = [*_CSV_COLUMNS, *(key for option in options.requested for key in KEYS_BY_OPTION[option])]
    if options.has_csv_header:
        yield format_csv_row(columns)
    for segment in segments:
        cells = build_segment_record(path, segment, options.requested) | {
            "caption": collapse_whitespace(segment.caption),
            "speech": collapse_whitespace(" ".join(item.text for item in segment.speech)),
            "text": collapse_whitespace(join_lines("\n".join(item.text for item in segment.on_screen_text))),
        }
        yield format_csv_row("" if cells[column] is None else cells[column] for column in columns)


def format_chapters(segments: Iterable[CaptionSegment], path: str, options: FormatOptions = _DEFAULTS) -> Iterator[str]:
    """Format FFmpeg's metadata file, with a chapter for each segment."""
    yield ";FFMETADATA1\n"
    for segment in segments:
        start = round(segment.start * 1000)
        end = max(round(segment.end * 1000), start + 1)
        title = re.sub(r"[=;#\\]", r"\\\g<0>", collapse_whitespace(_create_chapter_title(segment)))
        padding = " " if title.endswith("\\") else ""  # FFmpeg takes even an escaped backslash to continue the line
        yield f"[CHAPTER]\nTIMEBASE=1/1000\nSTART={start}\nEND={end}\ntitle={title}{padding}\n"


def _create_chapter_title(segment: CaptionSegment) -> str:
    if segment.is_audio_only and segment.speech:
        return segment.speech[0].text
    heading = segment.on_screen_text[0].text.partition("\n")[0] if segment.on_screen_text else None
    return f"{heading}: {segment.caption}" if heading else segment.caption


def _iter_cues(segments: Iterable[CaptionSegment], contents: str) -> Iterator[TimedText]:
    cues: Iterable[TimedText] = (cue for segment in segments for cue in _create_cues(segment, contents))
    if contents == "both":  # speech can start before the segment that holds most of it
        cues = sorted(cues, key=lambda cue: cue.start)
    for cue in cues:
        # A cue needs a positive duration, which a still image's segment lacks.
        yield TimedText(cue.start, max(cue.end, cue.start + _MIN_CUE_SECONDS), collapse_whitespace(cue.text))


def _create_cues(segment: CaptionSegment, contents: str) -> Iterator[TimedText]:
    """Yield a segment's cues. Beside speech, a description is in brackets, as is usual for what is not dialogue."""
    if contents != "speech" and not segment.is_audio_only:
        template = "[{}]" if contents == "both" else "{}"
        yield TimedText(segment.start, segment.end, template.format(segment.caption))
        for block in segment.on_screen_text:
            # A watermark lasts for the whole video, but its cue must not.
            end = min(block.end, segment.end)
            yield TimedText(max(block.start, segment.start), end, template.format(f"Text: {join_lines(block.text)}"))
    if contents != "descriptions":
        yield from segment.speech


SEGMENT_FORMATTERS: dict[str, Callable[..., Iterator[str]]] = {
    "txt": format_text,
    "vtt": format_vtt,
    "srt": format_srt,
    "json": format_json_lines,
    "csv": format_csv,
    "chapters": format_chapters,
}
"""By `--format` name. Each takes the segments, the video's path and, optionally, `FormatOptions`."""
