from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

from tiny_models import VOCABULARY, RandomClip, create_random_model
from video2text.decoding.caption_decoder import CaptionDecoder
from video2text.decoding.logit_filters import SearchStep
from video2text.decoding.numpy_ops import NumpyOps
from video2text.decoding.verification import VerifierPenalty
from video2text.models.configs import DecodingConfig
from video2text.models.serialization import load_model, save_model
from video2text.models.word_verifier import WordVerifier
from video2text.text.vocabulary import EOS

SIZE = len(VOCABULARY)


def create_verifier(seed=0, **changes):
    token_biases, previous_token_biases = np.random.default_rng(seed).normal(-2, 1, (2, SIZE)).tolist()
    return replace(
        WordVerifier(token_biases, previous_token_biases, [0.3, -0.2, -0.25, -1], 10, 0.5, [2, 1]), **changes
    )


@pytest.fixture
def model():
    _, model = create_random_model("recall")
    config = replace(model.config, max_tokens=5)
    return replace(model, config=config, decoding_config=DecodingConfig(beam=3, length_penalty=0, word_bonus=5))


def generate_best(model, engine=None):
    return CaptionDecoder(model, engine).generate([RandomClip(0).arrays])[0][0]


@given(st.integers(0, 10_000))
def test_penalty_is_weighted_log_probability_of_true_word(seed):
    random, verifier = np.random.default_rng(seed), create_verifier(seed)
    logprobs, evidence = NumpyOps.log_softmax(random.normal(0, 2, (1, SIZE))), random.normal(size=(1, SIZE))
    step = SearchStep(np.array([4]), 1, 5, logprobs, [np.zeros((1, 3)), evidence])
    [mask], _ = VerifierPenalty(verifier, SIZE).compute_mask(NumpyOps(), step, None)
    entropy = -(np.exp(logprobs) * logprobs).sum()
    for token, logprob in enumerate(logprobs[0]):
        log_odds = verifier.token_biases[token] + verifier.previous_token_biases[4]
        log_odds += 0.3 * entropy - 0.2 * evidence[0, token] - 0.25 * logprob - np.exp(logprob)
        expected = 10 * np.log(expit(-log_odds)) + 0.5 * (token != EOS) - 4 * max(0, logprobs.max() - logprob - 1.5)
        assert mask[token] == pytest.approx(expected, abs=1e-3)


def test_penalty_prefers_likely_doubtful_word_to_implausible_safe_word():
    doubtful, implausible = SIZE - 2, SIZE - 1
    logprobs = np.where(np.arange(SIZE) == doubtful, 0.0, -4.0)[None]
    token_biases = np.where(np.arange(SIZE) == doubtful, 0.0, -20.0).tolist()
    verifier = create_verifier(token_biases=token_biases, previous_token_biases=[0] * SIZE, coefficients=[0] * 4)
    step = SearchStep(np.array([4]), 1, 5, logprobs, [np.zeros((1, SIZE))])
    [scores] = logprobs + VerifierPenalty(verifier, SIZE).compute_mask(NumpyOps(), step, None)[0]
    assert scores[doubtful] > scores[implausible]


def test_search_avoids_word_that_verifier_expects_to_be_false(model):
    token = generate_best(model).tokens[0]
    verifier = create_verifier(token_biases=np.where(np.arange(SIZE) == token, 20.0, -20.0).tolist())
    assert token not in generate_best(replace(model, verifier=verifier)).tokens


def test_confidence_uses_calibration_of_verifier(model):
    hypothesis = generate_best(replace(model, verifier=create_verifier(calibration=[0.1, 1]), calibration=(5, -5)))
    assert hypothesis.confidence == pytest.approx(expit(0.1 * hypothesis.mean_logprob + 1))


def test_compiled_search_with_verifier_matches_openvino(model):
    network, _ = create_random_model("recall")
    from video2text.decoding.keras_engine import KerasEngine

    model = replace(model, verifier=create_verifier())
    actual, expected = generate_best(model, KerasEngine(network)), generate_best(model)
    assert (actual.text, actual.mean_logprob) == (expected.text, pytest.approx(expected.mean_logprob, abs=1e-3))


def test_saved_model_keeps_verifier(model):
    save_model(replace(model, verifier=create_verifier()), Path("model"))
    assert load_model(Path("model")).verifier == create_verifier()


@pytest.mark.parametrize(
    ("changes", "cause"),
    [({"token_biases": [0.0]}, "lengths"), ({"weight": np.nan}, "finite"), ({"calibration": [1]}, "two of them")],
)
def test_invalid_verifier_is_rejected(changes, cause):
    with pytest.raises(ValueError, match=cause):
        VerifierPenalty(create_verifier(**changes), SIZE)
