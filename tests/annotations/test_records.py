import json
import math

import pytest

from video2text.annotations.labels import ClipSegment
from video2text.errors import LabelError

MSVD_HEADER = "VideoID,Start,End,WorkerID,Source,AnnotationTime,Language,Description\n"


@pytest.mark.parametrize(
    "text",
    [
        "file,start,end,caption\na.avi,1.5,4,A dog runs",
        "Video;Start time (s);End time (s);Caption\na.avi;1,5;4;A dog runs",
        "file,start_ms,end_ms,caption\na.avi,1500,4000,A dog runs",
        "file,In,Out,caption\na.avi,0:01.5,0:04,A dog runs",
        "file,start,duration,caption\na.avi,1.5,2.5,A dog runs",
        "file,time,caption\na.avi,0:01.5 - 0:04,A dog runs",
        "file,caption,source,start,end\na.avi,A dog runs,crowd,1.5,4",
        '{"file": "a.avi", "start": 1.5, "end": 4, "caption": "A dog runs"}',
        '[{"video": "a.avi", "timestamp": [1.5, 4], "caption": "A dog runs"}]',
        '[{"video": "a.avi", "duration": 9, "events": [{"start": 1.5, "end": 4, "text": "A dog runs"}]}]',
        '[{"video": "a.avi", "timestamps": [[1.5, 4]], "sentences": ["A dog runs"]}]',
        '{"a.avi": [{"start": 1.5, "end": 4, "caption": "A dog runs"}]}',
        '{"database": {"a.avi": {"annotations": [{"segment": [1.5, 4], "id": 0, "sentence": "A dog runs"}]}}}',
    ],
)
def test_add_record_creates_segment(parse_text, text):
    labels = parse_text(text)
    assert labels.captions == {"a.avi#t=1.5,4": ["A dog runs"]}
    assert labels.segments == {"a.avi#t=1.5,4": ClipSegment("a.avi", 1.5, 4)}
    assert parse_text(text, ignore_times=True).captions == {"a.avi": ["A dog runs"]}


def test_add_record_treats_empty_time_as_file_boundary(parse_text):
    labels = parse_text("file,start,end,caption\na.avi,,,A dog\na.avi,2,,A cat\na.avi,,2,A cow")
    assert list(labels.captions) == ["a.avi", "a.avi#t=2", "a.avi#t=0,2"]
    assert labels.segments["a.avi#t=2"].end == math.inf


@pytest.mark.parametrize(("file_id", "expected"), [("video0", "video0"), ("abcdefghijk", "abcdefghijk#t=137,149")])
def test_add_record_ignores_times_of_another_video(parse_text, file_id, expected):
    record = {"video_id": file_id, "url": "https://example.com/watch?v=abcdefghijk", "start time": 137, "end time": 149}
    assert list(parse_text(json.dumps([record | {"caption": "A dog"}])).captions) == [expected]


def test_add_record_reads_english_rows_of_original_msvd_csv(parse_text):
    rows = "-x_1,5,15,7,clean,9,English,A bird bathes.\n\n-x_1,5,15,8,clean,9,German,Ein Vogel badet.\n"
    assert parse_text(MSVD_HEADER + rows).captions == {"-x_1_5_15": ["A bird bathes."]}
    assert list(parse_text(MSVD_HEADER + rows.replace(",5,15,", ",5.0,15.0,")).captions) == ["-x_1_5_15"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("file,caption\na.avi,a dog\n,a cat\n", "line 3: a caption with no file"),
        ("VideoID,Start,End,Language,Description\nx,,15,English,A bird.\n", "line 2: Start and End"),
        ("file,start,end,caption\na.avi,soon,4,A dog\nb.avi,1,4,A cat", "line 2: the time 'soon'.*--ignore-times"),
        ("file,caption,split\na.avi,A dog,train\na.avi,A cat,test", "line 3: a.avi is in two splits"),
    ],
)
def test_add_record_names_line_and_cause(parse_text, text, message):
    with pytest.raises(LabelError, match=message):
        parse_text(text)


@pytest.mark.parametrize("first_content_id", ["", "1111"])
def test_add_record_keeps_last_prediction_of_changed_file(parse_text, caplog, first_content_id):
    labels = parse_text(f"path,caption,confidence,content_id\na.avi,a dog,0.5,{first_content_id}\na.avi,a cat,0.5,2222")
    assert (labels.captions, labels.predicted) == ({"a.avi": ["a cat"]}, True)
    assert "using the last" in caplog.text
