import json

import pytest

from video2text.annotations.labels import ClipSegment
from video2text.errors import LabelError

VATEX = [{"videoID": "abcdefghijk_000004_000014", "enCap": ["A dog runs.", "A dog swims."], "chCap": ["一只狗在跑。"]}]
ACTIVITYNET = {
    "v_abcdefghijk": {
        "duration": 82.73,
        "timestamps": [[0.83, 19.86], [17.37, 60.81], [61.29, 60.71]],
        "sentences": ["A dog runs.", " It swims.", " It sleeps."],
    }
}


def test_parse_json_reads_vatex(parse_text):
    labels = parse_text(json.dumps(VATEX), "vatex_training_v1.0.json")
    assert labels.captions == {"abcdefghijk_000004_000014": ["A dog runs.", "A dog swims."]}
    assert (list(labels.splits.values()), labels.segments) == (["train"], {})
    assert list(parse_text(json.dumps(VATEX), caption_columns=["chCap"]).captions.values()) == [["一只狗在跑。"]]


def test_parse_json_reads_activitynet_segments(parse_text, caplog):
    labels = parse_text(json.dumps(ACTIVITYNET), "val_1.json")
    assert [(labels.segments[clip_id], captions) for clip_id, captions in labels.captions.items()] == [
        (ClipSegment("v_abcdefghijk", 0.83, 19.86), ["A dog runs."]),
        (ClipSegment("v_abcdefghijk", 17.37, 60.81), ["It swims."]),
    ]
    assert set(labels.splits.values()) == {"validate"}
    assert "skipping 1 captions whose end is not after their start: v_abcdefghijk [61.29, 60.71]" in caplog.text


def test_parse_json_reads_coco_split_from_file_name(parse_text):
    coco = {"images": [{"id": 9, "file_name": "09.jpg"}], "annotations": [{"image_id": 9, "caption": "x"}]}
    assert parse_text(json.dumps(coco), "captions_val2017.json").splits == {"09.jpg": "validate"}


def test_parse_json_reads_karpathy_splits(parse_text):
    sentences = [{"tokens": ["a", "dog"], "raw": "A dog.", "sentid": 1}]
    image = {"filepath": "val2014", "sentids": [1, 2], "filename": "9.jpg", "split": "restval", "sentences": sentences}
    labels = parse_text(json.dumps({"images": [image], "dataset": "coco"}))
    assert (labels.captions, labels.splits) == ({"9.jpg": ["A dog."]}, {"9.jpg": "train"})


@pytest.mark.parametrize(
    "document",
    [
        {"train": [{"id": "a", "caption": "A dog"}], "val": [{"id": "b", "caption": "A cat"}]},
        {"train": {"a": ["A dog"]}, "val": {"b": ["A cat"]}},
    ],
)
def test_parse_json_reads_split_from_section_name(parse_text, document):
    assert parse_text(json.dumps(document)).splits == {"a": "train", "b": "validate"}


def test_parse_json_skips_null_caption(parse_text):
    annotations = '[{"image_id": 1, "caption": null}, {"image_id": 1, "caption": "a dog"}]'
    assert parse_text(f'{{"images": [], "annotations": {annotations}}}').captions == {"1": ["a dog"]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[{"id": "a",\n "caption": }]', "line 2: not valid JSON"),
        ('[{"id": "a"}]', 'record 1 has no "caption"'),
        ('{"a.avi": "A dog", "a.avi": "A cat"}', "the key 'a.avi' occurs 2 times"),
        ('[{"id": "a", "summary": "A dog runs", "label": "dog"}]', "record 1: cannot tell which"),
        ('{"v": {"timestamps": [[0, 1]], "sentences": ["A dog", "A cat"]}}', r"one \[start, end\]"),
        (
            '[{"id": "a", "caption": "A dog"}, {"id": "b", "comment": "too dark"}]',
            "record 2: .* differ in their caption",
        ),
        ('[{"id": "a", "caption": 5}]', "a caption must be a string, got 5"),
    ],
)
def test_parse_json_names_cause_of_failure(parse_text, text, message):
    with pytest.raises(LabelError, match=message):
        parse_text(text)
