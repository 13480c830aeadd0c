"""Give every source an image embedding: a real one, or one that is predicted from its captions."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import sparse

from builtin.feature_store import FeatureStore
from builtin.regression import SentenceRegressor, compute_word_frequencies, regress_on_words
from builtin.sentence_embedder import SentenceEmbedder
from builtin.sources import LABELLED, SYNTHETIC, WRITTEN, Source
from video2text.runtime.tensors import pool_embeddings
from video2text.text.vocabulary import SPECIAL_TOKENS, Vocabulary

_PLAIN_WORD_WEIGHT = 12  # a word of the default style outranks the rare words of the much larger public sets
_RESIDUAL_STYLES = {"flickr": "coco", "msvd": "msrvtt", "vatex": "msrvtt"}
"""For a style without images, the style whose images resemble its own."""


@dataclass(frozen=True)
class Corpus:
    """The training sources in SigLIP's image space.

    Attributes:
        sources: The clips and their captions.
        vocabulary: The model's tokens.
        images: The unit embedding of each source that has a file, by its index in `sources`.
        predictions: Each source's embedding as predicted from its captions, shape (source_count, 768).
        word_frequencies: The result of `compute_word_frequencies`.
        sentence_regressor: Predicts the embedding of a further sentence.
    """

    sources: list[Source]
    vocabulary: Vocabulary
    images: dict[int, np.ndarray]
    predictions: np.ndarray
    word_frequencies: sparse.csr_matrix
    sentence_regressor: SentenceRegressor

    def compute_residuals(self, style: str) -> np.ndarray:
        """Return the prediction errors on the real images that suit `style`."""
        style = _RESIDUAL_STYLES.get(style, style)
        kinds = {row: self.sources[row].kind for row in self.images}
        rows = [row for row, kind in kinds.items() if kind.style == style and kind != SYNTHETIC]
        return np.stack([self.images[row] for row in rows]) - self.predictions[rows]


def build_corpus(
    sources: list[Source], vocabulary_size: int, store: FeatureStore, embedder: SentenceEmbedder
) -> Corpus:
    vocabulary = _build_vocabulary(sources, vocabulary_size)
    images = {row: read_image_embedding(store, source.file) for row, source in enumerate(sources) if source.file}
    embedded_rows = [row for row, source in enumerate(sources) if source.kind.is_embedded]
    sentences = [sources[row].main_caption for row in embedded_rows]
    texts = dict(zip(embedded_rows, embedder.embed_sentences(sentences), strict=True))
    pairs = [(texts[row], images[row]) for row in embedded_rows if sources[row].kind == LABELLED]
    regressor = SentenceRegressor.fit(*map(np.stack, zip(*pairs, strict=True)))
    from_sentences = dict(zip(texts, regressor.predict_images(np.stack(list(texts.values()))), strict=True))

    # The written captions teach the word regression the words that no real image has.
    targets = images | {row: image for row, image in from_sentences.items() if sources[row].kind == WRITTEN}
    frequencies = compute_word_frequencies(sources, vocabulary)
    predictions = regress_on_words(frequencies, list(targets), np.stack(list(targets.values())))
    for row, image in from_sentences.items():
        predictions[row] = image if len(sources[row].captions) == 1 else (image + predictions[row]) / 2
    return Corpus(sources, vocabulary, images, predictions, frequencies, regressor)


def read_image_embedding(store: FeatureStore, file: Path) -> np.ndarray:
    return pool_embeddings(store.read_features(file))


def _build_vocabulary(sources: Sequence[Source], size: int) -> Vocabulary:
    """Keep the `size` words that the most sources use."""
    counts: Counter[str] = Counter()
    for source in sources:
        words = sorted({word for caption in source.captions for word in caption})
        counts.update(dict.fromkeys(words, _PLAIN_WORD_WEIGHT if source.kind.style == "plain" else 1))
    return Vocabulary([*SPECIAL_TOKENS, *(word for word, _ in counts.most_common(size))])
