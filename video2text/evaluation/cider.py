"""CIDEr-D (Vedantam et al., 2015)."""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import chain

from video2text.text.ngrams import NGRAM_ORDERS, Tokens

type _Ngram = tuple[Hashable, ...]
type _InvertedIndex = dict[_Ngram, list[tuple[int, float, float]]]
"""For each n-gram of a clip's references: (reference length, TF-IDF weight, that weight divided by the L2 norm)."""

_SCALE = 1000  # CIDEr-D's own factor of 10, times 100


class CiderScorer:
    """Scores captions against a fixed corpus, whose document frequencies are computed once.

    Args:
        references: The tokenized reference captions of each clip. Tokens are words or token ids.
        sigma: The standard deviation of the Gaussian length penalty, in tokens.
        cache_references: Whether to keep every clip's reference vectors, not only the last one's. This makes repeated
            scoring faster, and takes memory in proportion to the corpus.
    """

    def __init__(
        self, references: Sequence[Sequence[Sequence[Hashable]]], sigma: float = 6.0, cache_references: bool = True
    ) -> None:
        self._references, self._sigma, self._cache_references = references, sigma, cache_references
        self._inverted_indices: dict[int, _InvertedIndex] = {}
        document_frequencies: Counter[_Ngram] = Counter()
        for clip_references in references:
            document_frequencies.update(set(chain.from_iterable(map(_iter_ngrams, clip_references))))
        self._max_idf = math.log(max(1, len(references)))
        # An n-gram of one clip has the same weight as an unseen one, so only the others are stored.
        self._idf = {
            ngram: math.log(len(references) / frequency)
            for ngram, frequency in document_frequencies.items()
            if frequency > 1
        }

    def score_caption(self, clip_index: int, tokens: Sequence[Hashable]) -> float:
        """Score one caption.

        Args:
            clip_index: The index of the clip in `references`.
            tokens: The caption, tokenized as the references are.

        Returns:
            CIDEr-D multiplied by 100, in [0, 1000].
        """
        if len(tokens) == 0:
            return 0.0
        inverted_index = self._get_inverted_index(clip_index)
        similarities: dict[int, float] = defaultdict(float)  # by reference length
        weights, norms = self._compute_weights(tokens)
        for ngram, weight in weights.items():
            if weight and (entries := inverted_index.get(ngram)):
                norm = norms[len(ngram)]
                for length, reference_weight, normalized_weight in entries:
                    similarities[length] += min(weight, reference_weight) * normalized_weight / norm
        total = sum(
            similarity * math.exp(-((len(tokens) - length) ** 2) / (2 * self._sigma**2))
            for length, similarity in similarities.items()
        )
        return _SCALE * total / len(NGRAM_ORDERS) / max(1, len(self._references[clip_index]))

    def score_captions(self, clip_indices: Iterable[int], captions: Iterable[Sequence[Hashable]]) -> list[float]:
        """Return `score_caption` of each pair of a clip index and a tokenized caption."""
        return list(map(self.score_caption, clip_indices, captions, strict=True))

    def _compute_weights(self, tokens: Sequence[Hashable]) -> tuple[dict[_Ngram, float], dict[int, float]]:
        """Return the TF-IDF weight of each n-gram, and the L2 norm of the weights of each order."""
        counts = Counter(_iter_ngrams(tokens))
        weights = {ngram: count * self._idf.get(ngram, self._max_idf) for ngram, count in counts.items()}
        squares = dict.fromkeys(NGRAM_ORDERS, 0.0)
        for ngram, weight in weights.items():
            squares[len(ngram)] += weight * weight
        return weights, {order: math.sqrt(square) for order, square in squares.items()}

    def _get_inverted_index(self, clip_index: int) -> _InvertedIndex:
        if clip_index in self._inverted_indices:
            return self._inverted_indices[clip_index]
        inverted_index: _InvertedIndex = defaultdict(list)
        for reference in self._references[clip_index]:
            weights, norms = self._compute_weights(reference)
            for ngram, weight in weights.items():
                if weight:
                    inverted_index[ngram].append((len(reference), weight, weight / norms[len(ngram)]))
        if not self._cache_references:
            self._inverted_indices.clear()
        self._inverted_indices[clip_index] = inverted_index
        return inverted_index


def compute_cider(hypotheses: Sequence[Tokens], references: Sequence[Sequence[Tokens]]) -> list[float]:
    """Compute each clip's CIDEr-D, with the document frequencies of `references`."""
    return CiderScorer(references, cache_references=False).score_captions(range(len(references)), hypotheses)


def _iter_ngrams(tokens: Sequence[Hashable]) -> Iterator[_Ngram]:
    shifted = [tokens[start:] for start in range(max(NGRAM_ORDERS))]
    return chain.from_iterable(zip(*shifted[:order], strict=False) for order in NGRAM_ORDERS)
