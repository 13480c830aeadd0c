"""Fit the built-in model's word verifier, and calibrate its confidence as the probability that a caption is true.

The judged captions are scored by teacher forcing, so a rebuilt model needs no new verdicts.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import NamedTuple

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GroupKFold

from builtin.feature_store import FeatureStore
from builtin.verdicts import Verdict
from video2text.decoding.numpy_ops import NumpyOps
from video2text.decoding.openvino_engine import OpenVinoEngine
from video2text.decoding.verification import (
    compute_implausibility_penalties,
    compute_truth_scores,
    compute_word_features,
)
from video2text.features.stacking import stack_features
from video2text.models.trained_model import TrainedModel
from video2text.models.word_verifier import WordVerifier
from video2text.text.vocabulary import EOS, PAD
from video2text.training.scoring import fit_log_odds

_RIDGE_ALPHA = 3.0
_LOGPROB_COLUMN = 2  # of `compute_word_features`
_STORED_DECIMALS = 3


@dataclass(frozen=True)
class JudgedTokens:
    """The tokens of all the judged captions, their end tokens included. Each array has one row per token."""

    token_ids: np.ndarray
    previous_token_ids: np.ndarray
    features: np.ndarray
    implausibility_penalties: np.ndarray
    is_false: np.ndarray
    caption_indices: np.ndarray
    frame_indices: np.ndarray

    def sum_by_caption(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.caption_indices, values)

    def select(self, rows: np.ndarray) -> JudgedTokens:
        return JudgedTokens(*(array[rows] for array in vars(self).values()))


class WordRegression(NamedTuple):
    """A logistic regression for the probability that a token is false."""

    token_biases: np.ndarray
    previous_token_biases: np.ndarray
    coefficients: np.ndarray

    @classmethod
    def fit(cls, tokens: JudgedTokens, vocabulary_size: int) -> WordRegression:
        one_hot, scales = sparse.eye_array(vocabulary_size, format="csr"), tokens.features.std(axis=0)
        inputs = [one_hot[tokens.token_ids], one_hot[tokens.previous_token_ids], tokens.features / scales]
        regression = LogisticRegression(alpha=_RIDGE_ALPHA, max_iter=500).fit(sparse.hstack(inputs), tokens.is_false)
        biases, previous_biases, coefficients = np.split(regression.coef_[0], [vocabulary_size, 2 * vocabulary_size])
        return cls(biases + regression.intercept_, previous_biases, coefficients / scales)

    def predict(self, token_ids: np.ndarray, previous_token_ids: np.ndarray, features: np.ndarray) -> np.ndarray:
        """Return the log-odds. `features` has one more axis than the token ids."""
        biases = self.token_biases[token_ids] + self.previous_token_biases[previous_token_ids]
        return np.asarray(biases + features @ self.coefficients)


def read_judged_tokens(model: TrainedModel, verdicts: Sequence[Verdict], store: FeatureStore) -> JudgedTokens:
    engine, features, frame_indices = OpenVinoEngine(model), [], []
    captions = [model.vocabulary.encode(verdict.words) for verdict in verdicts]
    frames = groupby(range(len(verdicts)), lambda index: (verdicts[index].file, verdicts[index].frame_index))
    for frame_index, ((file, row), indices) in enumerate(frames):
        inputs = stack_features([{"features": store.read_features(file)[[row]]}], ["features"], model.config.frames)
        features.append(_compute_token_features(engine, inputs.values(), [captions[index] for index in indices]))
        frame_indices += [frame_index] * len(features[-1])
    columns = np.concatenate(features)
    return JudgedTokens(
        np.concatenate([caption[1:] for caption in captions]),
        np.concatenate([caption[:-1] for caption in captions]),
        columns[:, :-1],
        columns[:, -1],
        np.concatenate([verdict.mark_false_tokens() for verdict in verdicts]),
        np.repeat(np.arange(len(captions)), [len(caption) - 1 for caption in captions]),
        np.array(frame_indices),
    )


def add_verifier(model: TrainedModel, tokens: JudgedTokens, weight: float, word_bonus: float) -> TrainedModel:
    """Return `model` with a `WordVerifier` of this `weight` and `word_bonus`, and with both calibrations."""
    size, log_odds = len(model.vocabulary), np.zeros(len(tokens.token_ids))
    for training_rows, test_rows in GroupKFold().split(tokens.token_ids, groups=tokens.frame_indices):
        regression = WordRegression.fit(tokens.select(training_rows), size)
        held_out = tokens.select(test_rows)
        log_odds[test_rows] = regression.predict(held_out.token_ids, held_out.previous_token_ids, held_out.features)
    parameters = WordRegression.fit(tokens, size)
    logprobs = tokens.features[:, _LOGPROB_COLUMN]
    truth_scores = compute_truth_scores(np, log_odds, tokens.token_ids != EOS, weight, word_bonus)
    scores = logprobs + truth_scores - tokens.implausibility_penalties
    verifier = WordVerifier(
        *(array.astype(float).round(_STORED_DECIMALS).tolist() for array in parameters),
        weight,
        word_bonus,
        _fit_calibration(tokens, scores, model.decoding_config.word_bonus),
    )
    calibration = _fit_calibration(tokens, logprobs, model.decoding_config.word_bonus)
    return replace(model, verifier=verifier, calibration=calibration)


def _compute_token_features(
    engine: OpenVinoEngine, inputs: Iterable[np.ndarray], captions: Sequence[list[int]]
) -> np.ndarray:
    """Decode one frame's captions together. Return a row for each token after <bos>: its features, then its penalty."""
    length, rows = max(map(len, captions)), np.arange(len(captions))
    token_ids = np.array([caption + [PAD] * (length - len(caption)) for caption in captions], np.int32)
    tensors, steps = [tensor.repeat(len(rows), axis=0) for tensor in engine.run_encoder(list(inputs))], []
    for position in range(1, length):
        logits, *tensors[: engine.state_count] = engine.run_decoder([token_ids[:, [position - 1]], *tensors])
        logprobs = NumpyOps.log_softmax(logits)
        features = np.broadcast_arrays(
            *compute_word_features(np, logprobs, tensors[-1]), compute_implausibility_penalties(np, logprobs)
        )
        steps.append([feature[rows, token_ids[:, position]] for feature in features])
    return np.transpose(steps, (2, 0, 1))[token_ids[:, 1:] != PAD]


def _fit_calibration(tokens: JudgedTokens, token_scores: np.ndarray, word_bonus: float) -> tuple[float, float]:
    """Fit Platt scaling on the caption of each frame that beam search would prefer."""
    lengths, scores = np.bincount(tokens.caption_indices), tokens.sum_by_caption(token_scores)
    order = np.argsort(-scores - word_bonus * lengths)
    best = order[np.unique(tokens.frame_indices[lengths.cumsum() - 1][order], return_index=True)[1]]
    mean_scores, is_true = (scores / lengths)[best], tokens.sum_by_caption(tokens.is_false)[best] == 0
    print(f"{is_true.mean():.1%} of {len(best)} captions are true; ROC AUC {roc_auc_score(is_true, mean_scores):.2f}")
    return fit_log_odds(mean_scores, is_true)
