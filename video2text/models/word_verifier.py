"""A logistic regression for the probability that a caption's next word is false."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np


@dataclass(frozen=True)
class WordVerifier:
    """The parameters of `decoding.verification.VerifierPenalty`. The constructor raises `ValueError` if one is invalid.

    Attributes:
        token_biases: The log-odds term of each token.
        previous_token_biases: That of each preceding token.
        coefficients: One for each result of `decoding.verification.compute_word_features`.
        weight: The factor of a word's log-probability of being true, in beam search's score.
        word_bonus: Added to the score of each word. A word that is too likely to be false does not earn it back.
        calibration: Replaces `TrainedModel.calibration`, which is for scores without these terms.
    """

    token_biases: Sequence[float] = field(repr=False)
    previous_token_biases: Sequence[float] = field(repr=False)
    coefficients: Sequence[float]
    weight: float
    word_bonus: float
    calibration: Sequence[float]

    def __post_init__(self) -> None:
        values = [*self.token_biases, *self.previous_token_biases, *self.coefficients, self.weight, self.word_bonus]
        if len(self.calibration) != 2 or not np.isfinite([*values, *self.calibration]).all():
            raise ValueError("verifier must hold finite numbers only, two of them in calibration")
