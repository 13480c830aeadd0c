import pytest

from video2text.annotations.columns import create_columns


@pytest.mark.parametrize(
    ("header", "expected"),
    [("Caption 2", "caption"), ("enCap", "caption"), ("COMMENTS", "comment"), ("caption_id", None), ("", None)],
)
def test_column_detects_caption_kind(header, expected):
    assert create_columns([header], [])[0].caption_kind == expected


def test_column_classifies_values_without_missing_ones():
    rows = [["my clip.MP4", "一只狗在跑", "dev"], ["", "n/a", ""], ["", "NaN"]]
    assert [(c.has_files, c.has_sentences, c.has_splits) for c in create_columns([""] * 3, rows)] == [
        (True, False, False),
        (False, True, False),
        (False, False, True),
    ]
