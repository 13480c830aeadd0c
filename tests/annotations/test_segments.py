import math

import pytest

from video2text.annotations.labels import ClipSegment
from video2text.annotations.parse_error import ParseError
from video2text.annotations.segments import create_clip, parse_time


@pytest.mark.parametrize(
    "text",
    ["1210.5", "1210,5", "1,210.5", "1.210,5", "1\xa0210,5", "20:10.5", "00:20:10,500", "1.2105E+03", "1210500 ms"],
)
def test_parse_time_accepts_common_notations(text):
    assert parse_time(text) == 1210.5


@pytest.mark.parametrize("text", ["1,210", "-1", "inf", "about 3", "2026-01-02", "00:00:01:12", "1:75", "9" * 400])
def test_parse_time_rejects_ambiguous_or_invalid_value(text):
    with pytest.raises(ParseError, match="time"):
        parse_time(text)


def test_create_clip_returns_file_for_whole_or_already_cut_range():
    assert create_clip("a.jpg", 0, 0) == "a.jpg"
    assert create_clip("a.avi", 0, math.inf) == "a.avi"
    assert create_clip("x_000005_000015.mp4", 5, 15) == "x_000005_000015.mp4"
    assert create_clip("x_5_15", 1, 4) == ClipSegment("x_5_15", 1, 4)


def test_create_clip_rejects_reversed_range():
    with pytest.raises(ParseError, match="end must be greater than start=4 s, got 2 s"):
        create_clip("a.avi", 4, 2)
