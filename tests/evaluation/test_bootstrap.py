from itertools import product

import numpy as np
import pytest

from video2text.evaluation.bootstrap import compute_interval, compute_paired_p_values, resample_means


def compute_p_values(first, second, **options):
    return compute_paired_p_values(first, second, lambda sums: sums, **options)


def test_compute_interval_matches_normal_approximation():
    values = np.random.default_rng(0).normal(50, 10, (400, 1))
    margin = 1.96 * values.std() / np.sqrt(len(values))
    interval = compute_interval(resample_means(values))[:, 0]
    assert interval == pytest.approx([values.mean() - margin, values.mean() + margin], abs=0.05 * margin)


def test_resample_means_is_deterministic():
    values = np.arange(20.0).reshape(10, 2)
    assert np.array_equal(resample_means(values, 50), resample_means(values, 50))


def test_compute_paired_p_values_matches_exact_enumeration():
    differences = np.array([3.0, 1, -2, 4, 2, 0.5, 1, -1])
    sums = np.array(list(product([-1, 1], repeat=len(differences)))) @ differences
    first = np.arange(8.0)[:, None] * 100
    expected = np.mean(np.abs(sums) >= differences.sum())
    assert compute_p_values(first, first + differences[:, None]) == pytest.approx([expected], abs=0.015)
    assert compute_p_values(first, first) == [1]


def test_compute_paired_p_values_keeps_false_positive_rate():
    first, second = np.random.default_rng(0).exponential(size=(2, 15, 1000))
    assert np.mean(compute_p_values(first, second, resample_count=999) <= 0.05) == pytest.approx(0.05, abs=0.02)
