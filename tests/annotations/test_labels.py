import math
from pathlib import Path

from video2text.annotations.labels import ClipSegment, Labels


def test_add_captions_normalizes_whitespace_and_drops_empty_captions():
    labels = Labels(Path("labels.csv"))
    labels.add_captions(" a ", ["A\tdog\n runs\0", " ", ""], "Dev")
    assert (labels.captions, labels.splits) == ({"a": ["A dog runs"]}, {"a": "validate"})


def test_get_file_id_returns_file_of_segment():
    labels = Labels(Path("labels.csv"))
    labels.add_captions(ClipSegment("a.avi", 0, 100), ["A dog"])
    labels.add_captions(ClipSegment("a.avi", 1.25, math.inf), ["A cat"])
    assert {clip_id: labels.get_file_id(clip_id) for clip_id in labels.captions} == {
        "a.avi#t=0,100": "a.avi",
        "a.avi#t=1.25": "a.avi",
    }
