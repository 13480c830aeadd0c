import math

import numpy as np
import pytest

from video2text.evaluation.bleu import compute_bleu, compute_bleu_statistics


def test_compute_bleu_statistics_clips_counts_and_takes_shorter_closest_reference():
    references = ["a dog".split(), "the dog runs fast".split()]
    assert compute_bleu_statistics("a dog dog".split(), references) == [3, 2, 2, 1, 0, 0, 3, 2, 1, 0]


def test_compute_bleu_applies_brevity_penalty_to_each_row():
    statistics = np.array([[4, 4, 4, 3, 2, 1, 4, 3, 2, 1], [4, 8, 4, 3, 2, 1, 4, 3, 2, 1]])
    assert compute_bleu(statistics) == pytest.approx(np.array([[100] * 4, [100 / math.e] * 4]))
