import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocoevalcap.cider.cider import Cider

from video2text.evaluation.cider import CiderScorer

TOKEN_IDS = st.lists(st.integers(0, 5), min_size=1, max_size=8)


def format_tokens(token_ids):
    return " ".join(map(str, token_ids))


@given(st.lists(st.tuples(TOKEN_IDS, st.lists(TOKEN_IDS, min_size=1, max_size=3)), min_size=2, max_size=5))
def test_cider_scorer_matches_pycocoevalcap_in_any_order(clips):
    hypotheses, references = zip(*clips, strict=True)
    _, expected = Cider().compute_score(
        {index: list(map(format_tokens, captions)) for index, captions in enumerate(references)},
        {index: [format_tokens(caption)] for index, caption in enumerate(hypotheses)},
    )
    indices = [*reversed(range(len(clips))), 0]
    scores = CiderScorer(references).score_captions(indices, [hypotheses[index] for index in indices])
    assert scores == pytest.approx(100 * expected[indices])


def test_cider_scorer_spans_zero_to_one_thousand():
    scorer = CiderScorer([[[1, 2, 3, 4]], [[5, 6]]])
    assert scorer.score_captions([0, 0, 1], [[1, 2, 3, 4], [], [1, 2]]) == pytest.approx([1000, 0, 0])
