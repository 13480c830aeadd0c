"""The plots of the evaluation report, as SVG. Systems are labelled by number, so no user text enters a plot."""

import io

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from video2text.evaluation.comparison import METRIC_TITLES, Comparison

_COLORS = "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"  # Okabe-Ito: safe for color blindness
_REFERENCE_COLOR = "#c8ccd2"
_HEADLINE_METRICS = "bleu4", "rouge_l", "cider", "meteor", "similarity"
_MAX_BIN_COUNT = 40


def get_system_color(index: int) -> str:
    return _COLORS[index % len(_COLORS)]


def plot_corpus_scores(comparison: Comparison) -> bytes:
    """Plot each system's score and confidence interval, in one panel for each metric."""
    systems = comparison.systems
    names = [
        name for name in _HEADLINE_METRICS if (metric := systems[0].metrics.get(name)) and metric.value is not None
    ]
    figure = Figure(figsize=(11, 1.1 + 0.35 * len(systems)), layout="constrained")
    for axes, name in zip(figure.subplots(1, len(names), sharey=True), names, strict=True):
        for index, system in enumerate(systems):
            metric, color = system.metrics[name], get_system_color(index)
            axes.plot([metric.value or 0], [index], "o", color=color)
            if metric.interval:
                axes.plot(metric.interval, [index, index], color=color, linewidth=2)
        axes.set_yticks(range(len(systems)), [f"#{index + 1}" for index in range(len(systems))])
        axes.set(title=METRIC_TITLES[name], ylim=(len(systems) - 0.5, -0.5))
        axes.grid(axis="x", alpha=0.3)
    return _render_svg(figure)


def plot_clip_scores(comparison: Comparison, metric: str) -> bytes:
    """Plot a histogram of each system's per-clip scores."""
    figure, axes = _create_histogram_axes(f"{METRIC_TITLES[metric]} of a clip", "Clips")
    values = [system.metrics[metric].clip_values for system in comparison.systems]
    edges = np.linspace(0, max(1.0, float(np.max(values))), int(np.clip(np.sqrt(len(comparison.clips)) * 1.5, 5, 30)))
    _draw_system_histograms(axes, values, edges)
    return _render_svg(figure)


def plot_caption_lengths(comparison: Comparison) -> bytes:
    """Plot a histogram of each system's caption lengths over that of the references."""
    figure, axes = _create_histogram_axes("Caption length in tokens", "Captions")
    lengths = [np.array(system.caption_lengths) for system in comparison.systems]
    references = np.array(comparison.reference_lengths)
    maximum = int(max(np.quantile(values, 0.99, method="higher") for values in [*lengths, references]))
    step = 1 + maximum // _MAX_BIN_COUNT
    edges = np.arange(-0.5, maximum + step + 1, step)
    axes.stairs(_compute_shares(references, edges), edges, fill=True, color=_REFERENCE_COLOR, label="references")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    _draw_system_histograms(axes, lengths, edges)
    return _render_svg(figure)


def _create_histogram_axes(x_label: str, y_label: str) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(5.5, 3), layout="constrained")
    axes = figure.add_subplot(xlabel=x_label, ylabel=y_label)
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    return figure, axes


def _compute_shares(values: np.ndarray, edges: np.ndarray) -> np.ndarray:
    return np.histogram(values, edges)[0] / len(values)


def _draw_system_histograms(axes: Axes, values: list[np.ndarray], edges: np.ndarray) -> None:
    for index, system_values in enumerate(values):
        shares = _compute_shares(system_values, edges)
        axes.stairs(shares, edges, color=get_system_color(index), linewidth=1.8, label=f"#{index + 1}")
    axes.legend(frameon=False)


def _render_svg(figure: Figure) -> bytes:
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
    buffer = io.BytesIO()
    figure.savefig(buffer, format="svg", metadata={"Date": None})
    return buffer.getvalue()
