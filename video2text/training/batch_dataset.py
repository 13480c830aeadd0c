"""Feed batches to `Model.fit`."""

import threading
from collections.abc import Callable

import keras

from video2text.training.batching import TrainingBatch


class BatchDataset(keras.utils.PyDataset):
    """Reads batches by index, and defers any error to `raise_error`.

    TensorFlow reads a dataset in a background thread, where it would replace an exception with one of its own.

    Args:
        read_batch: Returns the batch of an index. It is called by one thread at a time.
        batch_count: None for an endless dataset.
    """

    def __init__(self, read_batch: Callable[[int], TrainingBatch], batch_count: int | None = None) -> None:
        super().__init__()
        self._read_batch, self._batch_count = read_batch, batch_count
        self._lock = threading.Lock()
        self._error: Exception | None = None
        self.example_batch = read_batch(0)

    @property
    def num_batches(self) -> int | None:
        return self._batch_count

    def __getitem__(self, index: int) -> TrainingBatch:
        with self._lock:
            try:
                return self._read_batch(index)
            except Exception as error:
                self._error = error
                return self.example_batch

    def raise_error(self) -> None:
        """Raise the error of a failed read, if any."""
        if self._error:
            raise self._error
