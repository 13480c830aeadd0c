"""The `keras.ops` functions that beam search uses, on NumPy."""

from typing import Any

import numpy as np

from video2text.runtime.tensors import Tensor

_BLOCK_SIZE = 256


class NumpyOps:
    """NumPy, with the few functions of `keras.ops` that it lacks."""

    def __getattr__(self, name: str) -> Any:
        return getattr(np, name)

    @staticmethod
    def cast(x: np.ndarray, dtype: Any) -> np.ndarray:
        return x.astype(dtype, copy=False)

    @staticmethod
    def softmax(x: np.ndarray) -> Tensor:
        powers = np.exp(np.maximum(x - x.max(axis=-1, keepdims=True), -60))  # subnormal floats are slow
        return powers / powers.sum(axis=-1, keepdims=True)

    @staticmethod
    def log_softmax(x: np.ndarray) -> Tensor:
        x = x - x.max(axis=-1, keepdims=True)
        x -= np.log(np.exp(x).sum(axis=-1, keepdims=True))
        return x

    @staticmethod
    def top_k(x: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the `k` largest values of each row of a matrix, largest first, and their indices."""
        best = x.argmax(axis=-1, keepdims=True) if k == 1 else np.stack([_find_largest(row, k) for row in x])
        return np.take_along_axis(x, best, -1), best


def _find_largest(values: np.ndarray, count: int) -> np.ndarray:
    """Sort only the values that reach the `count`th largest block maximum. That is faster than `np.argpartition`."""
    block_maxima = np.maximum.reduceat(values, np.arange(0, len(values), _BLOCK_SIZE))
    threshold = np.sort(block_maxima)[-count] if len(block_maxima) >= count else -np.inf
    indices = np.flatnonzero(~(values < threshold))  # the negation keeps NaN, so that there are always enough
    return indices[np.argsort(-values[indices], kind="stable")[:count]]
