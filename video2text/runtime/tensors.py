"""The tensor type, and operations on unit vectors and batches."""

from typing import Any

import numpy as np

type Tensor = Any
"""A NumPy array, a Keras tensor or an OpenVINO node."""


def l2_normalize(vectors: np.ndarray) -> np.ndarray:
    """Scale along the last axis. A vector of zeros stays zero."""
    scaled: np.ndarray = vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)
    return scaled


def pool_embeddings(embeddings: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """Return the normalized, optionally weighted mean of the normalized rows of (row_count, width) `embeddings`."""
    return l2_normalize(np.average(l2_normalize(embeddings), axis=0, weights=weights))


def pad_batch(batch: np.ndarray, size: int) -> np.ndarray:
    """Repeat the rows of `batch` cyclically until there are `size`. A batch of that size is not copied."""
    return batch if len(batch) == size else batch.take(range(size), axis=0, mode="wrap")
