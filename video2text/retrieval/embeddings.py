"""The embeddings that queries are matched against, all of shape (768,) in SigLIP's space.

An image embedding is a shot's unit vector, for image queries and clustering. A search embedding, for text queries, adds
the shot's context and applies the search adapter.
"""

from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from video2text.backbones import BACKBONES, AnyBackbone
from video2text.captioning.keywords import select_keywords
from video2text.features.extraction import extract_features
from video2text.media.reader import Media, open_media
from video2text.media.sampling import get_uniform_positions
from video2text.retrieval.adapter import load_search_adapter
from video2text.runtime.tensors import l2_normalize, pool_embeddings
from video2text.text.surrogates import replace_surrogates

if TYPE_CHECKING:
    from video2text.captioning.segments import CaptionSegment

SIGLIP = BACKBONES["siglip"]
QUERY_FRAME_COUNT = 4

_STORED_DTYPE = "<f2"
_KEYWORD_COUNT = 5
_CONTEXT_RADIUS_SECONDS = 15.0
_MIN_SHOT_WEIGHT = 1e-3  # a still image has no duration
_GENERIC_SENTENCES = (
    "a man is talking",
    "a dog runs in a field",
    "food on a table",
    "a cartoon",
    "a woman sings",
    "a city street",
    "people are playing a game",
    "a slide with text",
)


def embed_media(media: Media, frame_count: int) -> np.ndarray:
    """Return the pooled image embedding of `frame_count` uniformly spaced frames."""
    sample = open_media(media).sample(get_uniform_positions(frame_count), SIGLIP.image_size, slack=0.5 / frame_count)
    return pool_embeddings(extract_features(SIGLIP, sample)["features"])


def embed_segment(segment: CaptionSegment, backbone: AnyBackbone | None) -> np.ndarray | None:
    """Return the image embedding of a segment that was captioned with `backbone`, or None if it is blank."""
    if segment.embedding is None or segment.middle_frame is None:
        return None
    return segment.embedding if backbone is SIGLIP else embed_media(segment.middle_frame, 1)


def embed_sentence(sentence: str) -> np.ndarray:
    """Return the unit text embedding. Lone surrogates, as from a command line that is not UTF-8, are replaced."""
    from video2text.backbones.text_encoder import embed_with_siglip

    return embed_with_siglip([replace_surrogates(sentence)])[0]


def embed_caption(caption: str) -> np.ndarray:
    """Return the embedding by which a correction is compared with a query."""
    return remove_generic_component(embed_sentence(caption))


def remove_generic_component(text_embedding: np.ndarray) -> np.ndarray:
    """Return the unit vector without the component that all sentences share."""
    generic_direction = _compute_generic_direction()
    return l2_normalize(text_embedding - (text_embedding @ generic_direction) * generic_direction)


def compute_search_embeddings(image_embeddings: np.ndarray, time_ranges: Sequence[tuple[float, float]]) -> np.ndarray:
    """Mix each shot's embedding with those of nearby shots, since a query often describes a whole scene.

    Args:
        image_embeddings: The unit embeddings of one file's shots, of shape (shot_count, 768).
        time_ranges: Each shot's start and end, in seconds and in order.

    Returns:
        An array of the same shape.
    """
    starts, ends = np.reshape(time_ranges, (-1, 2)).T
    midpoints, weights = (starts + ends) / 2, ends - starts + _MIN_SHOT_WEIGHT
    rows = []
    for embedding, midpoint in zip(image_embeddings, midpoints, strict=True):
        first = midpoints.searchsorted(midpoint - _CONTEXT_RADIUS_SECONDS)
        nearby = slice(first, midpoints.searchsorted(midpoint + _CONTEXT_RADIUS_SECONDS, "right"))
        rows.append(l2_normalize(embedding + pool_embeddings(image_embeddings[nearby], weights[nearby])))
    return load_search_adapter().adapt_embeddings(np.array(rows)) if rows else image_embeddings


def select_shot_keywords(image_embedding: np.ndarray) -> tuple[str, ...]:
    return select_keywords(image_embedding, _KEYWORD_COUNT)


def encode_embedding(embedding: np.ndarray) -> bytes:
    return embedding.astype(_STORED_DTYPE).tobytes()


def decode_embeddings(blobs: Sequence[bytes]) -> np.ndarray:
    """Return one float32 row for each blob."""
    return np.frombuffer(b"".join(blobs), _STORED_DTYPE).reshape(len(blobs), -1 if blobs else 0).astype(np.float32)


@cache
def _compute_generic_direction() -> np.ndarray:
    from video2text.backbones.text_encoder import embed_with_siglip

    return pool_embeddings(embed_with_siglip(_GENERIC_SENTENCES))
