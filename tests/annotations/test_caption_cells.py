import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from video2text.annotations.caption_cells import split_cell
from video2text.annotations.parse_error import ParseError
from video2text.errors import LabelError

CAPTIONS = ["A dog runs", "A cat sits"]


@pytest.mark.parametrize(
    "cell",
    [
        "('A dog runs', 'A cat sits')",
        "'A dog runs', 'A cat sits'",
        '{"A dog runs","A cat sits"}',
        'c("A dog runs", "A cat sits")',
        "['A dog runs'\n 'A cat sits']",
        "['A dog runs', None, 'A cat sits']",
        "A dog runs\r\n\r\nA cat sits",
        "- A dog runs\n- A cat sits",
        "1. A dog runs\n2. A cat sits",
        "1) A dog runs 2) A cat sits",
    ],
)
def test_split_cell_splits_list(cell):
    assert split_cell(cell) == CAPTIONS


@given(st.lists(st.text(st.characters(exclude_categories=["Cs", "Cc"]) | st.sampled_from("'\"\\],")), max_size=4))
def test_split_cell_inverts_python_json_and_numpy_formatting(captions):
    for cell in str(captions), json.dumps(captions), str(np.array(captions, object)):
        assert split_cell(cell) == captions


@pytest.mark.parametrize(
    "cell",
    [
        "[music] A dog runs [barking]",
        "[unclear]",
        "(A dog runs, barking)",
        "A dog runs into\nthe sea",
        "a dog runs\ninto the sea",
        "A man walks in\nNew York City",
    ],
)
def test_split_cell_keeps_single_caption(cell):
    assert split_cell(cell) == [cell]


@pytest.mark.parametrize(
    "cell",
    [
        "a man throws\na red ball",
        "A man is cooking\nman cooks some food",
        "dog\ncat",
        "[A dog runs, A cat sits]",
        "['A dog runs', ...]",
        "['A dog runs', 'A cat si",
        "[{'raw': 'A dog runs'}]",
    ],
)
def test_split_cell_rejects_ambiguous_cell(cell):
    with pytest.raises(ParseError, match="--caption-separator"):
        split_cell(cell)


def test_split_cell_obeys_separator():
    assert split_cell("dog\ncat", "newline") == ["dog", "cat"]
    assert split_cell("[dog,\ncat]", "none") == ["[dog,\ncat]"]


@pytest.mark.parametrize("separator", ["|", " | ", ";", "; ", " / "])
def test_check_inline_separators_rejects_joined_sentences(parse_text, separator):
    text = "file,caption\n" + "".join(f"{name}.avi,{separator.join(CAPTIONS)}\n" for name in "ab")
    with pytest.raises(LabelError, match=f"--caption-separator '\\{separator.strip()}'"):
        parse_text(text)
    assert parse_text(text, caption_separator=separator.strip()).captions == {"a.avi": CAPTIONS, "b.avi": CAPTIONS}


def test_check_inline_separators_accepts_semicolon_in_sentence(parse_text):
    labels = parse_text("file,caption\na.avi,A dog runs; it is wet\nb.avi,A cat sits\n")
    assert labels.captions["a.avi"] == ["A dog runs; it is wet"]
