"""The training examples of a corpus, with their noise and their style tokens."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from builtin.corpus import Corpus, read_image_embedding
from builtin.feature_store import FeatureStore
from builtin.sources import STYLES, Source
from video2text.features.extraction import Features
from video2text.media.sampling import FramePositions
from video2text.text.vocabulary import UNKNOWN, Vocabulary
from video2text.training.batching import Example

_AGREEMENT_EXPONENT = 2.0  # a caption's sampling probability is proportional to its agreement score to this power
_PREDICTED_NOISE_RANGE, _REAL_NOISE_RANGE = (0.6, 1.15), (0.0, 0.5)
_MAX_TOKEN_COUNT = 15  # every batch is padded to the longest caption
_OWN_ROW_MASK_PROBABILITY = 0.8
_STYLE_DROP_PROBABILITIES = {"plain": 0.3, "coco": 0.3, "msvd": 0.3}
_STYLE_VECTORS = np.eye(len(STYLES), dtype=np.float32)[:, None]


@dataclass(frozen=True)
class NoisyClip:
    """Implements `Clip`. Each view is its embedding plus a random multiple of another image's residual.

    Attributes:
        embedding: Real or predicted, shape (768,).
        residuals: Shape (residual_count, 768).
        noise_range: The bounds of the multiple.
        style: One of `STYLES`. Some views omit it, so that the model also learns the style that suits an image.
        memory_row: Its row of the memory, or -1. Most views mask it, as a new clip's captions are not in the memory.
    """

    embedding: np.ndarray
    residuals: np.ndarray
    noise_range: tuple[float, float]
    style: str
    memory_row: int = -1
    view_count = 2**30

    def read(self, names: Collection[str], view: int = 0, positions: FramePositions = None) -> Features:
        random = np.random.default_rng(view)
        noise = random.uniform(*self.noise_range) * self.residuals[random.integers(len(self.residuals))]
        has_style = not view or random.random() >= _STYLE_DROP_PROBABILITIES.get(self.style, 0)
        memory_row = self.memory_row if random.random() < _OWN_ROW_MASK_PROBABILITY else -1
        return {
            "features": (self.embedding + noise)[None],
            "style": _STYLE_VECTORS[STYLES.index(self.style)] * has_style,
            "memory_row": np.array([[memory_row]], np.int32),
        }


def create_clips(corpus: Corpus, memory_rows: Sequence[int]) -> list[NoisyClip]:
    """Return each source's clip."""
    residuals = {style: corpus.compute_residuals(style) for style in STYLES}
    memory_indices = {row: index for index, row in enumerate(memory_rows)}
    clips = []
    for row, source in enumerate(corpus.sources):
        style, is_real = source.kind.style, row in corpus.images
        embedding = corpus.images[row] if is_real else corpus.predictions[row]
        noise_range = _REAL_NOISE_RANGE if is_real else _PREDICTED_NOISE_RANGE
        clips.append(NoisyClip(embedding, residuals[style], noise_range, style, memory_indices.get(row, -1)))
    return clips


def create_training_examples(corpus: Corpus, clips: Sequence[NoisyClip]) -> list[Example]:
    """Return each source's example, `repeat_count` times, rounded up or down at random."""
    examples, random = [], np.random.default_rng(1)
    for source, clip in zip(corpus.sources, clips, strict=True):
        if example := _create_example(source, clip, corpus.vocabulary):
            examples += [example] * int(source.kind.repeat_count + random.random())
    return examples


def create_validation_examples(sources: Sequence[Source], store: FeatureStore, vocabulary: Vocabulary) -> list[Example]:
    """Return examples without noise, for sources that have files."""
    examples = []
    for source in sources:
        image = read_image_embedding(store, source.file)
        if example := _create_example(source, NoisyClip(image, image[None], (0, 0), source.kind.style), vocabulary):
            examples.append(example)
    return examples


def _create_example(source: Source, clip: NoisyClip, vocabulary: Vocabulary) -> Example | None:
    """Return None if every caption is too long or has a word that is out of vocabulary."""
    scored_captions = zip(map(vocabulary.encode, source.captions), source.agreement_scores, strict=True)
    known_captions = [
        (token_ids, score)
        for token_ids, score in scored_captions
        if UNKNOWN not in token_ids and len(token_ids) <= _MAX_TOKEN_COUNT
    ]
    if not known_captions:
        return None
    captions, scores = zip(*known_captions, strict=True)
    weights = np.array(scores) ** _AGREEMENT_EXPONENT
    return Example(clip, list(captions), source.references, weights / weights.sum())
