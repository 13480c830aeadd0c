import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocoevalcap.rouge.rouge import Rouge

from video2text.evaluation.rouge import compute_rouge_l

TOKENS = st.lists(st.sampled_from("abcd"), min_size=1, max_size=80)


@given(TOKENS, st.lists(TOKENS, min_size=1, max_size=3))
def test_compute_rouge_l_matches_pycocoevalcap(hypothesis, references):
    expected = Rouge().calc_score([" ".join(hypothesis)], list(map(" ".join, references)))
    assert compute_rouge_l(hypothesis, references) == pytest.approx(100 * expected)


def test_compute_rouge_l_is_zero_for_empty_hypothesis():
    assert compute_rouge_l([], [["dog"], []]) == 0
