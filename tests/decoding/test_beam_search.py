import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tiny_models import VOCABULARY
from video2text.decoding.beam_search import SearchOptions, run_beam_search
from video2text.decoding.logit_filters import ArticleConstraint, create_caption_filters
from video2text.decoding.numpy_ops import NumpyOps
from video2text.decoding.reranking import compute_ngram_agreement, rank_by_minimum_bayes_risk
from video2text.text.vocabulary import BOS, EOS, PAD, SPECIAL_TOKENS, UNKNOWN, Vocabulary


def search_trigram_model(table, vocabulary, beam_size, max_steps, length_penalty=1.0, tidy=False, filters=()):
    """Search a model whose logits are table[clip, second last token, last token]."""

    def run_step(tokens, state):
        clip_indices, previous_tokens = state
        return table[clip_indices, previous_tokens, tokens], [clip_indices, tokens]

    state = [np.repeat(np.arange(len(table)), beam_size), np.full(len(table) * beam_size, BOS)]
    options = SearchOptions(beam_size, max_steps, [*create_caption_filters(vocabulary, tidy), *filters], length_penalty)
    return run_beam_search(NumpyOps(), run_step, state, len(table), options)


def create_random_table(seed, vocabulary_size):
    return np.random.default_rng(seed).normal(0, 2, (2, *[vocabulary_size] * 3)).astype(np.float32)


@given(st.integers(0, 10_000), st.sampled_from([0.0, 0.6, 1.0]))
def test_wide_beam_equals_exhaustive_search(seed, length_penalty):
    vocabulary, table = Vocabulary([*SPECIAL_TOKENS, "x", "y", "z"]), create_random_table(seed, 7)
    beams = search_trigram_model(table, vocabulary, 39, 4, length_penalty)
    for clip_index, logprobs in enumerate(NumpyOps.log_softmax(table)):

        def compute_score(words, logprobs=logprobs):
            tokens, length = [BOS, BOS, *words, EOS], len(words) + 1
            return sum(logprobs[tuple(tokens[index : index + 3])] for index in range(length)) / length**length_penalty

        sequences = [words for length in (1, 2, 3) for words in itertools.product((4, 5, 6), repeat=length)]
        actual = [tuple(token for token in tokens if token > EOS) for tokens in beams.tokens[clip_index].tolist()]
        assert actual[:5] == sorted(sequences, key=compute_score, reverse=True)[:5]


@given(st.integers(0, 10_000))
def test_beam_size_one_is_greedy(seed):
    table, tokens = create_random_table(seed, len(VOCABULARY)), [BOS, BOS]
    while tokens[-1] != EOS:
        allowed = [EOS] if len(tokens) == 7 else [*range(4, len(VOCABULARY)), *([EOS] if len(tokens) > 2 else [])]
        tokens.append(max(allowed, key=lambda token: table[0, tokens[-2], tokens[-1], token]))
    actual = search_trigram_model(table, VOCABULARY, 1, 6).tokens[0, 0].tolist()
    assert [token for token in actual if token != PAD] == tokens[2:]


@given(st.integers(0, 10_000), st.integers(1, 5))
def test_tidy_filters_suppress_special_tokens_repeats_and_final_function_words(seed, beam_size):
    table = create_random_table(seed, len(VOCABULARY))
    table[..., [PAD, BOS, UNKNOWN]] += 20
    for tokens in search_trigram_model(table, VOCABULARY, beam_size, 4, tidy=True).tokens[:, 0].tolist():
        words = [VOCABULARY.tokens[token] for token in tokens[: tokens.index(EOS)]]
        assert words[-1] not in ("a", "with", "another")
        assert not set(words) & set(SPECIAL_TOKENS)
        unlicensed = [word for previous, word in itertools.pairwise(["", *words]) if previous != "another"]
        assert all(unlicensed.count(word) <= 1 for word in ("dog", "cat", "runs"))


@given(st.integers(1, 3000), st.integers(1, 12), st.integers(0, 99))
def test_top_k_matches_stable_sort(width, k, seed):
    scores = np.random.default_rng(seed).integers(500, size=(2, max(width, k))).astype(np.float32)
    assert np.array_equal(NumpyOps.top_k(scores, k)[1], np.argsort(-scores, kind="stable")[:, :k])


def test_repetition_constraint_suppresses_synonyms():
    vocabulary = Vocabulary([*SPECIAL_TOKENS, "parrot", "bird", "sits"])
    table = np.tile(np.float32([0, 0, 0, 0, 9, 8, 7]), (1, 7, 7, 1))
    assert vocabulary.decode(search_trigram_model(table, vocabulary, 1, 5, tidy=True).tokens[0, 0, :2]) == "parrot sits"


@pytest.mark.parametrize(("noun", "expected"), [("office", "an office"), ("european", "a european"), ("cat", "a cat")])
def test_article_constraint_suppresses_a_before_vowel(noun, expected):
    vocabulary, table = Vocabulary([*SPECIAL_TOKENS, "a", "an", noun]), np.zeros((1, 7, 7, 7), np.float32)
    table[:, :, BOS, 4:6], table[:, :, 4:6, 6], table[:, :, 6, EOS] = (9, 8), 9, 9
    beams = search_trigram_model(table, vocabulary, 3, 4, filters=[ArticleConstraint(vocabulary)])
    assert vocabulary.decode(beams.tokens[0, 0, :2]) == expected


def test_minimum_bayes_risk_prefers_consensus():
    captions = "a man is dancing", "a dog is running", "a dog is running on grass", "the dog is running"
    assert rank_by_minimum_bayes_risk(captions, np.zeros(4))[0] == 1
    assert compute_ngram_agreement(["cats", "dogs"]).tolist() == [[1, 0], [0, 1]]
