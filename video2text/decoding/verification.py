"""Steer beam search away from the words that a `WordVerifier` expects to be false."""

from typing import Any

import numpy as np

from video2text.decoding.logit_filters import LogitFilter, SearchStep
from video2text.models.word_verifier import WordVerifier
from video2text.runtime.tensors import Tensor
from video2text.text.vocabulary import EOS

_FEATURE_COUNT = 4
_MIN_LOGPROB = -30.0  # subnormal probabilities are slow
# Without this penalty, the search replaces a doubtful word with a safe one that does not fit the sentence.
_MAX_PLAUSIBLE_LOGPROB_GAP, _IMPLAUSIBILITY_WEIGHT = 1.5, 4.0


def compute_word_features(xp: Any, logprobs: Tensor, token_evidence: Tensor) -> tuple[Tensor, ...]:
    """Return the entropy, and each token's evidence, log-probability and probability.

    `logprobs` has the shape (..., vocabulary_size), to which each result broadcasts.
    """
    logprobs = xp.maximum(logprobs, _MIN_LOGPROB)
    probabilities = xp.exp(logprobs)
    return -xp.sum(probabilities * logprobs, axis=-1, keepdims=True), token_evidence, logprobs, probabilities


def compute_implausibility_penalties(xp: Any, logprobs: Tensor) -> Tensor:
    """Return the penalty of each of the (row_count, vocabulary_size) `logprobs` for its gap to the row's best."""
    gaps = xp.max(logprobs, axis=1, keepdims=True) - logprobs
    return _IMPLAUSIBILITY_WEIGHT * xp.maximum(gaps - _MAX_PLAUSIBLE_LOGPROB_GAP, 0.0)


def compute_truth_scores(xp: Any, log_odds: Tensor, is_word: np.ndarray, weight: float, word_bonus: float) -> Tensor:
    """Return the weighted log-probability of being true, plus the word bonus, from the `log_odds` of being false."""
    return np.float32(word_bonus) * is_word - weight * xp.log(1 + xp.exp(log_odds))


class VerifierPenalty(LogitFilter):
    """Adds each token's weighted log-probability of being true, and penalizes those far below the most likely token.

    The last context tensor must be the token evidence.

    Raises:
        ValueError: `verifier` does not fit `vocabulary_size`.
    """

    def __init__(self, verifier: WordVerifier, vocabulary_size: int) -> None:
        sizes = len(verifier.token_biases), len(verifier.previous_token_biases), len(verifier.coefficients)
        if sizes != (expected_sizes := (vocabulary_size, vocabulary_size, _FEATURE_COUNT)):
            raise ValueError(f"verifier must have biases and coefficients of lengths {expected_sizes}, got {sizes}")
        self._verifier = verifier
        self._token_biases = np.array(verifier.token_biases, np.float32)
        self._previous_token_biases = np.array(verifier.previous_token_biases, np.float32)
        self._is_word = np.arange(vocabulary_size) != EOS

    def compute_mask(self, xp: Any, step: SearchStep, state: None) -> tuple[Tensor, None]:
        features = compute_word_features(xp, step.logprobs, xp.cast(step.context[-1], "float32"))
        log_odds = xp.take(self._previous_token_biases, step.last_tokens)[:, None] + self._token_biases
        for coefficient, feature in zip(self._verifier.coefficients, features, strict=True):
            log_odds += coefficient * feature
        scores = compute_truth_scores(xp, log_odds, self._is_word, self._verifier.weight, self._verifier.word_bonus)
        return scores - compute_implausibility_penalties(xp, step.logprobs), None
