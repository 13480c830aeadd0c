"""The Keras callbacks of every run. Their state is the checkpoint's history, so that a resumed run continues it."""

import ctypes
import math
import platform
import time
from collections.abc import Callable
from typing import Any

import keras
import numpy as np

from video2text.errors import Video2TextError
from video2text.models.configs import TrainingConfig
from video2text.models.trained_model import Weights
from video2text.models.variables import Variables, read_variables
from video2text.training.batch_dataset import BatchDataset
from video2text.training.checkpoint import Checkpoint, TrainingState
from video2text.training.history import EpochMetrics, has_stopped_improving, select_best_epoch

type Logs = dict[str, Any]

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from malloc.h
_MMAP_THRESHOLD_BYTES = 32 * 2**20
_SMALL_SIZE = 2**16  # a frozen table is not stored twice, but statistics such as a moving mean may change


class DatasetErrorCheck(keras.callbacks.Callback):
    """Raises a dataset's deferred error before the epoch that it affects is recorded.

    It has no `on_train_batch_end`, with which Keras would wait for each step before it reads the next batch.
    """

    def __init__(self, dataset: BatchDataset) -> None:
        super().__init__()
        self._dataset = dataset

    def on_train_batch_begin(self, batch: int, logs: Logs | None = None) -> None:
        self._dataset.raise_error()

    def on_epoch_end(self, epoch: int, logs: Logs | None = None) -> None:
        self._dataset.raise_error()


class AllocatorReset(keras.callbacks.Callback):
    """Restores the thresholds that glibc's allocator would reach by itself.

    `tf.data.Dataset.from_generator`, through which `fit` reads a dataset, fixes them at 128 KiB. Every larger tensor is
    then mapped and unmapped at each step, which costs a quarter of the throughput.
    """

    def __init__(self) -> None:
        super().__init__()
        is_affected = keras.backend.backend() == "tensorflow" and platform.libc_ver()[0] == "glibc"
        self._libc = ctypes.CDLL(None) if is_affected else None

    def on_train_batch_begin(self, batch: int, logs: Logs | None = None) -> None:
        if self._libc:
            self._libc.mallopt(_M_MMAP_THRESHOLD, _MMAP_THRESHOLD_BYTES)
            self._libc.mallopt(_M_TRIM_THRESHOLD, 2 * _MMAP_THRESHOLD_BYTES)


class DropoutSeeding(keras.callbacks.Callback):
    """Seeds every random layer from the run's seed and the epoch, so that a checkpoint need not store their state."""

    def __init__(self, seed: int) -> None:
        super().__init__()
        self._seed = seed

    def on_epoch_begin(self, epoch: int, logs: Logs | None = None) -> None:
        random = np.random.default_rng([self._seed, epoch])
        for variable in self.model.non_trainable_variables:
            if variable.name == "seed_generator_state":
                variable.assign(np.array([random.integers(2**31), 0], variable.dtype))


class ValidationCider(keras.callbacks.Callback):
    """Adds `val_cider` to each epoch's logs."""

    def __init__(self, compute_cider: Callable[[], float]) -> None:
        super().__init__()
        self._compute_cider = compute_cider

    def on_epoch_end(self, epoch: int, logs: Logs) -> None:
        logs["val_cider"] = self._compute_cider()


class EpochHistory(keras.callbacks.Callback):
    """Appends each epoch to `history`, and makes `loss` and `val_loss` in the logs means over tokens, not batches."""

    def __init__(self, history: list[EpochMetrics]) -> None:
        super().__init__()
        self._history = history

    def on_epoch_begin(self, epoch: int, logs: Logs | None = None) -> None:
        self._start_time = time.perf_counter()

    def on_epoch_end(self, epoch: int, logs: Logs) -> None:
        for prefix in "", "val_":
            if f"{prefix}token_loss" in logs:
                logs[f"{prefix}loss"] = logs.pop(f"{prefix}token_loss")
        if not math.isfinite(logs["loss"]):
            raise Video2TextError(f"training diverged in epoch {epoch + 1}; try a lower --learning-rate")
        optional_metrics = (logs.get(name) for name in ("val_loss", "val_accuracy", "val_cider", "reward"))
        seconds = time.perf_counter() - self._start_time
        self._history.append(EpochMetrics(epoch + 1, seconds, logs["loss"], logs["accuracy"], *optional_metrics))


class RunCheckpoint(keras.callbacks.Callback):
    """Saves the weights, the optimizer's state and the best epoch's weights after each epoch."""

    def __init__(
        self, checkpoint: Checkpoint, select: str, weights: Variables, optimizer: Variables, best_weights: Weights
    ) -> None:
        super().__init__()
        self._checkpoint, self._select = checkpoint, select
        self._weights, self._optimizer, self._best_weights = weights, optimizer, best_weights

    def on_epoch_end(self, epoch: int, logs: Logs | None = None) -> None:
        _ = self.model  # on JAX, this property copies the training state back into the variables
        weights, history = read_variables(self._weights), self._checkpoint.history
        if select_best_epoch(history, self._select) is history[-1]:
            self._best_weights = {
                name: array
                for name, array in weights.items()
                if self._weights[name].trainable or array.size < _SMALL_SIZE
            }
        self._checkpoint.save(TrainingState(weights, read_variables(self._optimizer), self._best_weights))


class EarlyStopping(keras.callbacks.Callback):
    """Stops after `config.patience` epochs without a better value of `config.select`."""

    def __init__(self, history: list[EpochMetrics], config: TrainingConfig) -> None:
        super().__init__()
        self._history, self._config = history, config

    def on_epoch_end(self, epoch: int, logs: Logs | None = None) -> None:
        if has_stopped_improving(self._history, self._config.select, self._config.patience):
            self.model.stop_training = True
