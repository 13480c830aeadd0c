"""Rerank finished hypotheses by minimum Bayes risk."""

from collections.abc import Sequence

import numpy as np

from video2text.runtime.tensors import l2_normalize
from video2text.text.lexicon import FUNCTION_WORDS
from video2text.text.ngrams import NGRAM_ORDERS, count_ngrams

_FUNCTION_WORD_WEIGHT = 0.25


def rank_by_minimum_bayes_risk(captions: Sequence[str], log_scores: np.ndarray) -> np.ndarray:
    """Return the indices of `captions` by descending n-gram agreement with the others, weighted by exp(log_scores)."""
    return np.argsort(-compute_ngram_agreement(captions) @ np.exp(log_scores - log_scores.max()), kind="stable")


def compute_ngram_agreement(captions: Sequence[str]) -> np.ndarray:
    """Return the pairwise sum of the cosine similarities of 1- to 4-grams, with function words weighted down."""
    token_lists, agreement = [caption.split() for caption in captions], np.zeros((len(captions),) * 2)
    for order in NGRAM_ORDERS:
        counts = [count_ngrams(tokens, order) for tokens in token_lists]
        weights = {
            ngram: sum(_FUNCTION_WORD_WEIGHT if word in FUNCTION_WORDS else 1 for word in ngram)
            for ngram in sorted(set().union(*counts))
        }
        vectors = [[weight * (ngram in ngrams) for ngram, weight in weights.items()] for ngrams in counts]
        unit_vectors = l2_normalize(np.array(vectors, float))
        agreement += unit_vectors @ unit_vectors.T
    return agreement
