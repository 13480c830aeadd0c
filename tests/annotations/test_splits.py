import json
from collections import Counter
from pathlib import Path

import pytest

from video2text.annotations.splits import add_msvd_splits, select_split
from video2text.errors import LabelError, UsageError


@pytest.fixture(scope="module")
def msvd_ids(data):
    """MSVD's ids, in the order of their official numbers vid1 to vid1970."""
    pairs = [line.split() for line in (data / "msvd/youtube_mapping.txt").read_text().splitlines()]
    return [clip_id for clip_id, _ in sorted(pairs, key=lambda pair: int(pair[1].removeprefix("vid")))]


def format_lines(clip_ids):
    return "".join(f"{clip_id} a dog runs\n" for clip_id in clip_ids)


def test_select_split_accepts_names_and_aliases(parse_text):
    videos = [{"video_id": "v1", "split": "train"}, {"video_id": "v2", "split": "validate"}]
    sentences = [{"video_id": video_id, "caption": "x"} for video_id in ("v1", "v2")]
    labels = parse_text(json.dumps({"videos": videos, "sentences": sentences}))
    assert [select_split(labels, split) for split in ("train", "val", "all", "dev,train")] == [
        ["v1"],
        ["v2"],
        ["v1", "v2"],
        ["v1", "v2"],
    ]
    with pytest.raises(UsageError, match=r"--validation-split test: .* has the splits train, validate"):
        select_split(labels, "test", flag="--validation-split")
    assert parse_text("file,caption,split\na,x y,Dev").splits == {"a": "validate"}


def test_select_split_reads_flickr_lists(parse_text):
    Path("Flickr_8k.trainImages.txt").write_text("a.avi\n")
    Path("Flickr_8k.devImages.txt").write_text("b.avi\n")
    labels = parse_text("a.avi#0\tA dog runs\nb.avi#0\tA cat sits\n")
    assert (select_split(labels, "train"), select_split(labels, "Flickr_8k.devImages.txt")) == (["a.avi"], ["b.avi"])


def test_select_split_selects_all_segments_of_listed_file(parse_text):
    labels = parse_text("file,start,end,caption\na.avi,0,1,A dog\na.avi,1,2,A cat\nb.avi,0,1,A cow")
    Path("list.txt").write_text("a\n")
    assert select_split(labels, "list.txt") == ["a.avi#t=0,1", "a.avi#t=1,2"]
    Path("list.txt").write_text("c\n")
    with pytest.raises(LabelError, match="names no clip"):
        select_split(labels, "list.txt")


@pytest.mark.parametrize("template", ["{}", "YouTubeClips/{}.avi"])
def test_add_standard_splits_follows_msvd_numbering(parse_text, msvd_ids, template):
    clip_ids = list(map(template.format, msvd_ids))
    labels = parse_text(format_lines(reversed(clip_ids)))
    assert labels.is_msvd
    assert [labels.splits[clip_id] for clip_id in clip_ids] == ["train"] * 1200 + ["validate"] * 100 + ["test"] * 670
    assert set(select_split(labels, "msvd")) == set(clip_ids[:1200])
    assert set(select_split(labels, "MSVD", msvd_split="test")) == set(clip_ids[1300:])


def test_add_standard_splits_accepts_numbered_msvd_ids(parse_text):
    labels = parse_text(format_lines(f"vid{number}" for number in range(1, 1971)))
    assert select_split(labels, "validate") == [f"vid{number}" for number in range(1201, 1301)]


def test_add_msvd_splits_ignores_labels_without_clip(parse_text, msvd_ids):
    labels = parse_text(format_lines([*msvd_ids, "--deleted--_1_2"]))
    assert not labels.splits
    add_msvd_splits(labels, msvd_ids)
    assert Counter(labels.splits.values()) == {"train": 1200, "validate": 100, "test": 670}


@pytest.mark.parametrize("clip_count", [3, 1970])
def test_select_split_rejects_msvd_for_other_ids(parse_text, clip_count):
    labels = parse_text(format_lines(f"{number:011}_1_5" for number in range(clip_count)))
    assert not labels.splits
    with pytest.raises(UsageError, match=f"requires exactly MSVD's 1,970 clip ids.* the {clip_count:,} ids"):
        select_split(labels, "msvd")


def test_select_split_names_listed_clips_without_caption(parse_text, caplog):
    labels = parse_text("a.avi A dog runs\nb.avi A cat sits\n")
    Path("list.csv").write_text('\ufeff"a.avi",\r\n\r\nc.avi,\r\n', "utf-8")
    assert select_split(labels, "list.csv") == ["a.avi"]
    assert "1 names have no caption in labels.txt: c.avi" in caplog.text
