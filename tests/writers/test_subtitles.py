"""Subtitle formats."""

import csv
import json
import math
import subprocess
from pathlib import Path

import pytest

from video2text.captioning.segments import CaptionSegment
from video2text.transcription.timed_text import TimedText
from video2text.writers import subtitles


@pytest.mark.parametrize("file_format", ["vtt", "srt"])
def test_subtitles_escape_markup_in_caption(ffmpeg, file_format):
    caption = "<b>bold</b> {\\an8}\n\n00:00:07.000 --> 00:00:09.000\nmore"
    Path(f"a.{file_format}").write_text(
        "".join(subtitles.SEGMENT_FORMATTERS[file_format]([CaptionSegment(0, 1, caption, 1)], ""))
    )
    [line] = [
        line for line in ffmpeg("-i", f"a.{file_format}", "-f", "ass", "-").decode().splitlines() if "Dialogue" in line
    ]
    assert "more" in line
    assert "{\\b1}" not in line
    assert "{\\an8}" not in line


def test_ffmpeg_imports_chapter_titles_as_text(ffmpeg):
    titles = ["a=b; #c\n[CHAPTER]", "path\\", "犬が走る"]
    segments = [CaptionSegment(index, index + 1, title, 1) for index, title in enumerate(titles)]
    Path("a.ffmeta").write_text("".join(subtitles.format_chapters(segments, "")), "utf-8")
    ffmpeg("-i", "a.ffmeta", "-f", "lavfi", "-i", "testsrc=size=32x32:duration=3", "-map_chapters", 0, "a.mkv")
    probe = subprocess.check_output(["ffprobe", "-v", "error", "-show_chapters", "-of", "json", "a.mkv"])
    chapters = [(float(item["end_time"]), item["tags"]["title"].strip()) for item in json.loads(probe)["chapters"]]
    assert chapters == [(1, "a=b; #c [CHAPTER]"), (2, "path\\"), (3, "犬が走る")]


@pytest.mark.parametrize(
    ("contents", "expected"),
    [
        ("speech", ["Hello."]),
        ("descriptions", ["a cat", "a slide", "Text: A / B"]),
        ("both", ["[a cat]", "Hello.", "[a slide]", "[Text: A / B]"]),
    ],
)
def test_subtitles_hold_selected_contents_in_order(contents, expected):
    transcript = {"speech": (TimedText(1.5, 4, "Hello."),), "on_screen_text": (TimedText(2, 5, "A\nB"),)}
    segments = [CaptionSegment(0, 2, "a cat", 1), CaptionSegment(2, 5, "a slide", 1, **transcript)]
    cues = subtitles.format_srt(segments, "", subtitles.FormatOptions(subtitles=contents))
    assert [cue.splitlines()[2] for cue in cues] == expected


def test_csv_escapes_formulas():
    segments = [CaptionSegment(0, 1.5, "=1+1", math.nan, speech=(TimedText(0, 1, "@home"),), language="en")]
    assert list(csv.reader(subtitles.format_csv(segments, "-a.mp4", subtitles.FormatOptions(["speech"])))) == [
        ["path", "start", "end", "caption", "confidence", "language", "speech"],
        ["'-a.mp4", "0", "1.5", "'=1+1", "", "en", "'@home"],
    ]
