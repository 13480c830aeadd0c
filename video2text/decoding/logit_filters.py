"""Constraints on the next token. Each is written over an array namespace, with no branch on a tensor's value."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from video2text.runtime.tensors import Tensor
from video2text.text.lexicon import FUNCTION_WORDS, NON_FINAL_WORDS, get_synonym_group, requires_an
from video2text.text.vocabulary import BOS, EOS, PAD, UNKNOWN, Vocabulary

SUPPRESSED_LOGPROB = -1e9

_REPEAT_LICENSING_WORDS = "another", "other"


def create_logit_mask(is_suppressed: np.ndarray) -> np.ndarray:
    """Return an additive float32 mask."""
    return is_suppressed * np.float32(SUPPRESSED_LOGPROB)


@dataclass(frozen=True)
class SearchStep:
    """What a filter may know about the step being decoded."""

    last_tokens: Tensor
    """(row_count,), the previous token of each beam."""
    position: int
    remaining_steps: int
    """This step included."""
    logprobs: Tensor
    """(row_count, vocabulary_size), the model's, before any filter."""
    context: Sequence[Tensor]
    """The encoder's outputs that the decoder reads at every step, each of shape (row_count, ...)."""


class LogitFilter(ABC):
    @abstractmethod
    def compute_mask(self, xp: Any, step: SearchStep, state: Tensor | None) -> tuple[Tensor, Tensor | None]:
        """Return a mask that broadcasts to (row_count, vocabulary_size), and the filter's next state.

        The state is None at first. If it is a tensor, its rows are reordered with the beams.
        """


@dataclass(frozen=True)
class TokenSuppression(LogitFilter):
    is_suppressed: np.ndarray

    def compute_mask(self, xp: Any, step: SearchStep, state: None) -> tuple[Tensor, None]:
        return create_logit_mask(self.is_suppressed), None


@dataclass(frozen=True)
class LengthConstraint(LogitFilter):
    """Suppresses an empty sequence, and forces the end token at the last step."""

    is_end: np.ndarray

    def compute_mask(self, xp: Any, step: SearchStep, state: None) -> tuple[Tensor, None]:
        return create_logit_mask(np.where(self.is_end, step.position == 0, step.remaining_steps == 1)), None


class ArticleConstraint(LogitFilter):
    """Suppresses a word that requires "an" after "a"."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._row_masks = create_logit_mask(np.array(vocabulary.tokens) == "a")
        self._requires_an = np.array(list(map(requires_an, vocabulary.tokens)), np.float32)

    def compute_mask(self, xp: Any, step: SearchStep, state: None) -> tuple[Tensor, None]:
        return xp.take(self._row_masks, step.last_tokens)[:, None] * self._requires_an, None


@dataclass(frozen=True)
class FinalWordConstraint(LogitFilter):
    """Suppresses a caption that ends on a word such as "the"."""

    is_non_final: np.ndarray
    is_end: np.ndarray

    def compute_mask(self, xp: Any, step: SearchStep, state: None) -> tuple[Tensor, None]:
        end_mask = xp.take(create_logit_mask(self.is_non_final), step.last_tokens)[:, None] * self.is_end.astype("f4")
        return end_mask + create_logit_mask(self.is_non_final & (step.remaining_steps == 2)), None


@dataclass(frozen=True)
class RepetitionConstraint(LogitFilter):
    """Suppresses a second content word of one synonym group, except directly after a word such as "another"."""

    is_content_word: np.ndarray
    synonym_groups: np.ndarray
    licenses_repeat: np.ndarray

    def compute_mask(self, xp: Any, step: SearchStep, state: Tensor | None) -> tuple[Tensor, Tensor]:
        is_synonym = xp.take(self.synonym_groups, step.last_tokens)[:, None] == self.synonym_groups
        use_counts = xp.cast(is_synonym & self.is_content_word, "float32") + (0 if state is None else state)
        return xp.take(create_logit_mask(~self.licenses_repeat), step.last_tokens)[:, None] * use_counts, use_counts


class GumbelNoise(LogitFilter):
    """Turns greedy search into sampling: the argmax of log-probabilities plus Gumbel noise follows the distribution."""

    def __init__(self, random: np.random.Generator, vocabulary_size: int) -> None:
        # A dataclass would evaluate the annotation, and so import `numpy.random` in every command.
        self._random, self._vocabulary_size = random, vocabulary_size

    def compute_mask(self, xp: Any, step: SearchStep, state: None) -> tuple[np.ndarray, None]:
        uniform = self._random.random((len(step.last_tokens), self._vocabulary_size), np.float32)
        return -np.log(-np.log(uniform.clip(1e-20))), None


def mark_content_words(vocabulary: Vocabulary) -> np.ndarray:
    """Return whether each token is neither a special token nor a function word."""
    return np.array([index > UNKNOWN and token not in FUNCTION_WORDS for index, token in enumerate(vocabulary.tokens)])


def index_synonym_groups(vocabulary: Vocabulary) -> np.ndarray:
    """Return the index of each token's synonym group."""
    return np.unique(list(map(get_synonym_group, vocabulary.tokens)), return_inverse=True)[1].astype(np.int32)


def create_caption_filters(vocabulary: Vocabulary, tidy: bool) -> list[LogitFilter]:
    """Create the filters of a captioner. `tidy` adds the constraints on English word order and repetition."""
    token_ids = np.arange(len(vocabulary))
    filters = [TokenSuppression(np.isin(token_ids, (PAD, BOS, UNKNOWN))), LengthConstraint(token_ids == EOS)]
    if not tidy:
        return filters

    def mark_words(words: Collection[str]) -> np.ndarray:
        return np.array([token in words for token in vocabulary.tokens])

    return [
        *filters,
        FinalWordConstraint(mark_words(NON_FINAL_WORDS), token_ids == EOS),
        RepetitionConstraint(
            mark_content_words(vocabulary), index_synonym_groups(vocabulary), mark_words(_REPEAT_LICENSING_WORDS)
        ),
    ]
