"""Bootstrap confidence intervals and a paired significance test, both over clips."""

from collections.abc import Callable, Iterator

import numpy as np

RESAMPLE_COUNT = 10_000
CONFIDENCE_LEVEL = 0.95

_SEED = 0
_MAX_CHUNK_ELEMENTS = 2**21
_TIE_TOLERANCE = 1e-9


def resample_means(values: np.ndarray, resample_count: int = RESAMPLE_COUNT) -> np.ndarray:
    """Draw clips with replacement, with a fixed seed.

    Args:
        values: Per-clip statistics, of shape (clip_count, statistic_count).
        resample_count: The number of bootstrap samples.

    Returns:
        The mean of each statistic in each sample, of shape (resample_count, statistic_count).
    """
    generator, clip_count = np.random.default_rng(_SEED), len(values)
    means = []
    for size in _iter_chunk_sizes(resample_count, clip_count):
        draws = generator.integers(clip_count, size=(size, clip_count))
        counts = np.array([np.bincount(sample, minlength=clip_count) for sample in draws], np.float64)
        means.append(counts @ values / clip_count)
    return np.concatenate(means)


def compute_interval(samples: np.ndarray) -> np.ndarray:
    """Compute the 95% percentile interval, of shape (2, ...), from `samples` of shape (resample_count, ...)."""
    tail = (1 - CONFIDENCE_LEVEL) / 2
    return np.quantile(samples, [tail, 1 - tail], axis=0)


def compute_paired_p_values(
    first: np.ndarray,
    second: np.ndarray,
    compute_metrics: Callable[[np.ndarray], np.ndarray],
    resample_count: int = RESAMPLE_COUNT,
) -> np.ndarray:
    """Run a two-sided paired permutation test (approximate randomization), with a fixed seed.

    Each trial swaps the two systems' captions of each clip with probability 0.5. Unlike a bootstrap test, this keeps
    its nominal false positive rate on few clips.

    Args:
        first: One system's per-clip statistics, of shape (clip_count, statistic_count).
        second: The other system's, for the same clips.
        compute_metrics: Maps summed statistics (..., statistic_count) to metrics (..., metric_count).
        resample_count: The number of trials.

    Returns:
        P-values of shape (metric_count,), in [1 / (resample_count + 1), 1].
    """
    first_sum, second_sum, differences = first.sum(axis=0), second.sum(axis=0), second - first
    observed = np.abs(compute_metrics(second_sum) - compute_metrics(first_sum))
    generator, extreme_counts = np.random.default_rng(_SEED), np.zeros(len(observed))
    for size in _iter_chunk_sizes(resample_count, len(first)):
        shift = generator.integers(2, size=(size, len(first)), dtype=bool).astype(np.float64) @ differences
        permuted = np.abs(compute_metrics(second_sum - shift) - compute_metrics(first_sum + shift))
        extreme_counts += (permuted >= observed - _TIE_TOLERANCE).sum(axis=0)
    return (extreme_counts + 1) / (resample_count + 1)


def _iter_chunk_sizes(resample_count: int, clip_count: int) -> Iterator[int]:
    """Split the resamples so that memory does not grow with `resample_count * clip_count`."""
    chunk_size = max(1, _MAX_CHUNK_ELEMENTS // clip_count)
    for start in range(0, resample_count, chunk_size):
        yield min(chunk_size, resample_count - start)
