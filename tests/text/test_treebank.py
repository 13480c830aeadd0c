import pytest

from video2text.text.treebank import tokenize_treebank


@pytest.mark.parametrize(
    ("caption", "expected"),
    [
        ("A man’s dog can't swim!", "a man 's dog ca n't swim"),
        ("Mr. Lee waves a U.S. flag, 3.5 m away.", "mr. lee waves a u.s. flag 3.5 m away"),
        ("一只狗。", "一 只 狗"),
    ],
)
def test_tokenize_treebank_splits_clitics_and_keeps_abbreviations(caption, expected):
    assert tokenize_treebank(caption) == expected.split()
