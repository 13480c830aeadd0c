"""The record of a training run, saved beside the model: its split, its history and a plot of its loss."""

import json
import os
from collections.abc import Sequence
from dataclasses import astuple, fields
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from video2text.runtime.files import write_atomically
from video2text.text.spreadsheet import format_csv_row
from video2text.training.dataset import Dataset
from video2text.training.history import EpochMetrics


def save_records(directory: Path, dataset: Dataset, history: Sequence[EpochMetrics], best: EpochMetrics) -> None:
    rows = [[field.name for field in fields(EpochMetrics)], *map(astuple, history)]
    texts = {"split.json": _format_split(dataset), "history.csv": "".join(map(format_csv_row, rows))}
    for name, text in texts.items():
        with write_atomically(directory / name) as temporary_path:
            temporary_path.write_text(text, "utf-8", newline="")
    with write_atomically(directory / "loss.png") as temporary_path:
        _plot_loss([epoch for epoch in history if epoch.reward is None], best).savefig(temporary_path, format="png")


def _format_split(dataset: Dataset) -> str:
    """Name the clips relative to their common directory, so that a shared model reveals no absolute path."""
    splits = {"train": dataset.training, "validation": dataset.validation}
    paths = {name: Path(name).parts[1:] for examples in splits.values() for name in examples}
    depth = len(Path(os.path.commonpath([Path("", *parts[:-1]) for parts in paths.values()])).parts)
    relative = {split: sorted("/".join(paths[name][depth:]) for name in examples) for split, examples in splits.items()}
    return json.dumps(relative, indent=1)


def _plot_loss(history: Sequence[EpochMetrics], best: EpochMetrics) -> Figure:
    figure = Figure(figsize=(6, 4), layout="constrained")
    axes = figure.add_subplot(xlabel="epoch", ylabel="loss (nats per token)")
    numbers = [epoch.number for epoch in history]
    axes.plot(numbers, [epoch.loss for epoch in history], ".-", label="training")
    if history[-1].validation_loss is not None:
        axes.plot(numbers, np.array([epoch.validation_loss for epoch in history], float), ".-", label="validation")
    if best in history:
        axes.axvline(best.number, color="grey", linestyle=":", label="selected")
    axes.legend()
    return figure
