"""BLEU (Papineni et al., 2002), computed from statistics that can be summed over clips."""

from collections.abc import Sequence

import numpy as np

from video2text.text.ngrams import NGRAM_ORDERS, Tokens, count_ngrams

BLEU_METRICS = tuple(f"bleu{order}" for order in NGRAM_ORDERS)

# The smoothing constants of pycocoevalcap.
_NUMERATOR_EPSILON, _DENOMINATOR_EPSILON = 1e-15, 1e-9


def compute_bleu_statistics(hypothesis: Tokens, references: Sequence[Tokens]) -> list[int]:
    """Compute one clip's sufficient statistics.

    Returns:
        Ten integers: the hypothesis length, the closest reference length, the clipped n-gram match count of each
        order, and the hypothesis n-gram count of each order.
    """
    length = len(hypothesis)
    reference_length = min(map(len, references), key=lambda size: (abs(size - length), size))
    match_counts, ngram_counts = [], []
    for order in NGRAM_ORDERS:
        counts = count_ngrams(hypothesis, order)
        reference_counts = [count_ngrams(reference, order) for reference in references] if counts else []
        match_counts.append(
            sum(min(count, max(other.get(ngram, 0) for other in reference_counts)) for ngram, count in counts.items())
        )
        ngram_counts.append(counts.total())
    return [length, reference_length, *match_counts, *ngram_counts]


def compute_bleu(statistics: np.ndarray) -> np.ndarray:
    """Compute corpus BLEU-1 to BLEU-4.

    Args:
        statistics: Sums of `compute_bleu_statistics` over clips, of shape (..., 10).

    Returns:
        Scores of shape (..., 4).
    """
    length, reference_length, match_counts, ngram_counts = np.split(statistics, [1, 2, 2 + len(NGRAM_ORDERS)], axis=-1)
    brevity_penalty = np.exp(np.minimum(0, 1 - reference_length / np.maximum(length, _DENOMINATOR_EPSILON)))
    precisions = (match_counts + _NUMERATOR_EPSILON) / (ngram_counts + _DENOMINATOR_EPSILON)
    return 100 * brevity_penalty * np.cumprod(precisions, axis=-1) ** (1 / np.array(NGRAM_ORDERS))
