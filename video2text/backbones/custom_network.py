"""Run a user's own feature extractor, and validate its outputs."""

import math
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from video2text.backbones.graph import Network
from video2text.backbones.outputs import check_outputs_finite
from video2text.errors import ModelError
from video2text.runtime.cancellation import check_cancelled

type AnyNetwork = Network | CustomNetwork

_call_lock = threading.RLock()  # files are processed in threads, and a user's function may not be thread-safe


@dataclass(frozen=True)
class CustomNetwork:
    """Adapts the arguments of `register_backbone` to the outputs of a `NetworkRunner`."""

    name: str
    version: str
    function: Callable[[np.ndarray], Any]

    def __call__(self, inputs: np.ndarray) -> list[np.ndarray]:
        """Map images or clips, of shape (..., size, size, 3), to embeddings and grids with the same leading axes."""
        if inputs.ndim == 4:
            return list(self._run_batch(inputs))
        return [np.stack(outputs) for outputs in zip(*map(self._run_batch, inputs), strict=True)]

    def _run_batch(self, frames: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        with _call_lock:
            check_cancelled()
            result = self.function(frames)
            outputs = [
                np.array(item, np.float32) for item in (result if isinstance(result, tuple | list) else [result])
            ]
        if (
            len(outputs) not in (1, 2)
            or outputs[0].ndim != 2
            or not all(output.size and output.shape[:1] == (len(frames),) for output in outputs)
        ):
            raise ModelError(
                f"backbone {self.name!r} must return embeddings of shape ({len(frames)}, width), or those and a grid, "
                f"got shapes {[output.shape for output in outputs[:3]]}"
            )
        check_outputs_finite(self.name, outputs)
        embeddings = outputs[0]
        return embeddings, self._flatten_grids(outputs[1]) if len(outputs) == 2 else embeddings[:, None]

    def _flatten_grids(self, grids: np.ndarray) -> np.ndarray:
        side = math.isqrt(math.prod(grids.shape[1:-1]))
        if grids.shape[1:-1] not in ((side, side), (side * side,)):
            raise ModelError(
                f"backbone {self.name!r} must return a square grid, of shape (frame_count, side, side, channels) or "
                f"(frame_count, side * side, channels), got {grids.shape}"
            )
        return grids.reshape(len(grids), side * side, -1)
