"""Attention plots."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from video2text.errors import UsageError
from video2text.runtime.files import write_atomically

_COLUMN_COUNT = 4


def plot_spatial_attention(image: np.ndarray, words: Sequence[str], weights: np.ndarray) -> Figure:
    """Draw a heat map over `image` for each word. `weights` has shape (word_count, cell_count), row-major."""
    row_count, side = max(1, math.ceil(len(words) / _COLUMN_COUNT)), math.isqrt(weights.shape[1])
    figure = Figure(figsize=(2.4 * _COLUMN_COUNT, 2.6 * row_count), layout="constrained")
    for index, word in enumerate(words):
        axes = figure.add_subplot(row_count, _COLUMN_COUNT, index + 1)
        axes.imshow(image, extent=(0, 1, 0, 1))
        heat_map = weights[index].reshape(side, side)
        axes.imshow(heat_map, extent=(0, 1, 0, 1), cmap="inferno", alpha=0.55, interpolation="bicubic", vmin=0)
        axes.set_title(word, parse_math=False)
        axes.set_axis_off()
    return figure


def plot_temporal_attention(frames: np.ndarray, words: Sequence[str], weights: np.ndarray) -> Figure:
    """Draw `frames` above a matrix of `weights`, which has shape (word_count, frame_count)."""
    frame_count, word_count = len(frames), len(words)
    figure = Figure(figsize=(1.3 * frame_count + 1, 1.8 + 0.3 * word_count), layout="constrained")
    frame_axes, weight_axes = figure.subplots(2, 1, sharex=True, height_ratios=[1.3, 0.3 * word_count])
    frame_axes.imshow(np.hstack(list(frames)), extent=(0.5, frame_count + 0.5, 0, 1), aspect="auto")
    frame_axes.set_axis_off()
    extent = (0.5, frame_count + 0.5, word_count - 0.5, -0.5)
    weight_axes.imshow(weights, extent=extent, cmap="Blues", aspect="auto", vmin=0)
    weight_axes.set_yticks(range(word_count), words, parse_math=False)
    weight_axes.set_xlabel("frame")
    return figure


def save_figure(figure: Figure, path: Path) -> None:
    """Write `figure` atomically, in the format that the suffix of `path` names."""
    file_format = path.suffix.lower().lstrip(".")
    if file_format not in figure.canvas.get_supported_filetypes():
        raise UsageError(f"{path}: unsupported image format {path.suffix!r}; use .png")
    with write_atomically(path) as temporary_path:
        figure.savefig(temporary_path, format=file_format)
