"""Format a comparison as plain text, or as a CSV file of per-clip scores."""

from pathlib import Path

from video2text.evaluation.comparison import Comparison, build_summary
from video2text.runtime.files import write_atomically
from video2text.text.spreadsheet import BOM, format_csv_row

_NAME_WIDTH = 24
_KEY_COLUMNS = "clip", "predictions", "caption"


def format_summary(comparison: Comparison, index: int) -> list[str]:
    """Format one system's summary as lines of `key value`, with each metric's interval and p-value after it."""
    summary, system = build_summary(comparison, index), comparison.systems[index]
    is_complete = summary.pop("complete")
    lines = [_format_line("predictions", summary["predictions"])] if len(comparison.systems) > 1 else []
    for key, value in summary.items():
        if key in system.metrics:
            text = f"{'undefined' if value is None else value:<8}"
            if interval := summary[f"{key}_interval"]:
                text += f"95% CI [{interval[0]:.2f}, {interval[1]:.2f}]"
            if p_value := summary.get(f"{key}_p_value"):
                text += f"  p={p_value:.4f}"
            lines.append(_format_line(key, text + "  (incomplete)" * (not is_complete)))
        elif key != "predictions" and not key.endswith(("_interval", "_p_value")):
            lines.append(_format_line(key, value))
    return lines


def write_per_clip_scores(comparison: Comparison, path: Path) -> None:
    """Write a CSV row for each clip and system. A missing prediction has an empty caption."""
    metric_names = list(comparison.systems[0].metrics)
    with (
        write_atomically(path) as temporary_path,
        temporary_path.open("w", encoding="utf-8", errors="replace", newline="") as file,
    ):
        file.write(BOM + format_csv_row([*_KEY_COLUMNS, *metric_names, "reference_count"]))
        for system_index, system in enumerate(comparison.systems):
            for clip_index, clip in enumerate(comparison.clips):
                scores: list[str | float] = [
                    "" if metric.value is None else round(float(metric.clip_values[clip_index]), 4)
                    for metric in system.metrics.values()
                ]
                caption = clip.hypotheses[system_index]
                file.write(format_csv_row([clip.name, system.name, caption, *scores, len(clip.references)]))


def is_per_clip_file(path: Path) -> bool:
    """Return True if `path` starts with the header that `write_per_clip_scores` writes."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return file.readline(1000).replace('"', "").startswith(",".join(_KEY_COLUMNS))


def _format_line(key: str, value: object) -> str:
    return f"{key:<{_NAME_WIDTH}}{value}".rstrip()
