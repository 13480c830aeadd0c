import pytest

from video2text.evaluation.meteor import compute_meteor


def test_compute_meteor_matches_stems():
    scores = compute_meteor([["dogs", "running"], []], [[["dog", "runs"]], [["cat"]]])
    assert scores == pytest.approx([100 * (1 - 0.5 * 0.5**3), 0])
