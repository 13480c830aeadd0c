"""Initialize token embeddings from a GloVe, word2vec or fastText text file."""

import logging
from itertools import chain
from pathlib import Path

import numpy as np

from video2text.errors import LabelError
from video2text.text.vocabulary import Vocabulary

log = logging.getLogger(__name__)

_EMBEDDING_STD = 0.1  # that of an embedding's random initializer


def read_vector_width(path: Path) -> int:
    """Return the width of the vectors, from word2vec's `COUNT WIDTH` header or else from the first vector."""
    with path.open("rb") as file:
        fields = next(filter(None, map(bytes.split, file)), [])
    if len(fields) == 2 and all(field.removeprefix(b"\xef\xbb\xbf").isdigit() for field in fields):
        return int(fields[1])
    if len(fields) < 3:
        raise LabelError(
            f"{path}: expected a word and its vector on each line, as in GloVe's and word2vec's text files"
        )
    return len(fields) - 1


def read_embedding_matrix(path: Path, vocabulary: Vocabulary, seed: int) -> np.ndarray:
    """Return (vocabulary_size, width) embeddings. A word that the file lacks gets a random vector.

    A lower-case entry takes precedence over other casings. The vectors are scaled to the variance of a new embedding.
    """
    width, vectors = read_vector_width(path), dict[int, np.ndarray]()
    with path.open(encoding="utf-8-sig", errors="replace", newline="\n") as file:
        for line_number, line in enumerate(file, start=1):
            word = next(chain(line.split(maxsplit=1), [""]))
            token_id = vocabulary.token_ids.get(word.lower())
            if token_id is None or (token_id in vectors and not word.islower()):
                continue
            values = line.split()[1:]
            if len(values) > width or (line_number == 1 and len(values) == 1):
                continue  # a phrase with spaces, as in GloVe 840B; or the header
            vectors[token_id] = _parse_vector(values, width, f"{path}, line {line_number}")
    if not vectors:
        raise LabelError(f"{path}: has no vector for any word of the captions; a binary word2vec file is not read")
    log.info("%s has vectors for %d of %d tokens", path, len(vectors), len(vocabulary))
    known_vectors = np.stack(list(vectors.values()))
    matrix = np.random.default_rng(seed).normal(0, _EMBEDDING_STD, (len(vocabulary), width)).astype(np.float32)
    matrix[list(vectors)] = known_vectors * (_EMBEDDING_STD / max(np.sqrt(np.mean(known_vectors**2)), 1e-12))
    return matrix


def _parse_vector(values: list[str], width: int, location: str) -> np.ndarray:
    try:
        vector = np.array(values, np.float32)
    except ValueError:
        vector = np.array([np.nan])
    if len(vector) != width or not np.isfinite(vector).all():
        raise LabelError(
            f"{location}: expected {width} finite numbers after the word; a binary word2vec file is not read"
        )
    return vector
