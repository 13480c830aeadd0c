"""Show the progress of training. Importing this module imports Keras."""

import sys
from typing import Any

import keras
from tqdm import tqdm

from video2text.cli.console import log
from video2text.cli.training_report import format_metrics
from video2text.training.history import EpochMetrics


class TrainingProgress(keras.callbacks.Callback):
    """Draws a bar of an epoch's batches on a terminal, and logs each epoch that `history` receives."""

    async_safe = True  # so that Keras does not wait for a GPU's step before it reads the next batch

    def __init__(self, history: list[EpochMetrics]) -> None:
        super().__init__()
        self._history = history

    def on_epoch_begin(self, epoch: int, logs: dict[str, Any] | None = None) -> None:
        is_hidden = not sys.stderr.isatty()
        self._bar = tqdm(
            desc=f"epoch {epoch + 1}", total=self.params["steps"], unit="batch", leave=False, disable=is_hidden
        )

    def on_train_batch_end(self, batch: int, logs: dict[str, Any] | None = None) -> None:
        self._bar.update()

    def on_epoch_end(self, epoch: int, logs: dict[str, Any] | None = None) -> None:
        self._bar.close()
        metrics = self._history[-1]
        parts = [
            format_metrics(metrics.loss, metrics.accuracy)
            if metrics.reward is None
            else f"mean reward {metrics.reward:.1f}"
        ]
        if metrics.validation_loss is not None:
            parts.append(f"validation {format_metrics(metrics.validation_loss, metrics.validation_accuracy or 0)}")
        if metrics.validation_cider is not None:
            parts.append(f"validation CIDEr {metrics.validation_cider:.1f}")
        log.info("epoch %d/%d: %.1f s, %s", metrics.number, self.params["epochs"], metrics.seconds, "; ".join(parts))
