"""Estimate whether a sampled caption is true, from its clip's reference captions as well as the decoder's scores.

The product's verifier has only the scores. The references are known in training, and make the estimate more accurate.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from builtin.verifier_fitting import JudgedTokens, WordRegression
from video2text.decoding.logit_filters import index_synonym_groups, mark_content_words
from video2text.text.tokenizer import tokenize_caption
from video2text.text.vocabulary import PAD, Vocabulary


class Critic:
    """A `WordRegression` whose features include each word's support in the references.

    Args:
        vocabulary: The model's tokens.
        tokens: The judged captions.
        references: The reference captions of each judged caption's frame.
    """

    def __init__(self, vocabulary: Vocabulary, tokens: JudgedTokens, references: Sequence[Sequence[str]]) -> None:
        self._vocabulary = vocabulary
        self._groups, self._is_content_word = index_synonym_groups(vocabulary), mark_content_words(vocabulary)
        offsets = np.bincount(tokens.caption_indices).cumsum()[:-1]
        captions, previous = np.split(tokens.token_ids, offsets), np.split(tokens.previous_token_ids, offsets)
        support = np.concatenate(list(map(self._compute_support, captions, previous, references, strict=True)))
        self._regression = WordRegression.fit(
            replace(tokens, features=np.hstack([tokens.features, support])), len(vocabulary)
        )

    def compute_truth(self, captions: np.ndarray, features: np.ndarray, references: Sequence[str]) -> np.ndarray:
        """Return the probability that each of one clip's captions is true.

        Args:
            captions: Token ids from <bos>, padded after <eos>: (caption_count, step_count + 1).
            features: The results of `compute_word_features` for each token: (caption_count, step_count, 4).
            references: The clip's captions.
        """
        token_ids, previous_token_ids = captions[:, 1:], captions[:, :-1]
        support = self._compute_support(token_ids, previous_token_ids, references)
        log_odds = self._regression.predict(token_ids, previous_token_ids, np.concatenate([features, support], axis=-1))
        return np.asarray(np.exp(-np.logaddexp(0, log_odds).sum(axis=1, where=token_ids != PAD)))

    def _compute_support(
        self, token_ids: np.ndarray, previous_token_ids: np.ndarray, references: Sequence[str]
    ) -> np.ndarray:
        """Return, on a new last axis, how often the references have each content word, and if they have each bigram."""
        size, bigrams = len(self._vocabulary), []
        fractions = np.zeros(size)
        for text in references:
            reference = np.array(self._vocabulary.encode(tokenize_caption(text)))
            fractions[self._groups[reference]] += 1 / len(references)
            bigrams.append(reference[:-1] * size + reference[1:])
        is_content_word = self._is_content_word[token_ids]
        fractions = fractions[self._groups[token_ids]] * is_content_word
        has_bigram = np.isin(previous_token_ids * size + token_ids, np.concatenate(bigrams))
        log_count = np.log(len(references)) * is_content_word
        return np.stack([is_content_word, fractions > 0, np.sqrt(fractions), has_bigram, log_count], axis=-1)
