"""Print the result of training."""

import math
from pathlib import Path
from typing import TYPE_CHECKING

from video2text.cli.console import escape_control_characters, print_result

if TYPE_CHECKING:
    from video2text.training.run import TrainingReport


def print_training_report(report: TrainingReport, directory: Path) -> None:
    best = report.best_epoch
    print_result(f"Saved epoch {best.number} to {escape_control_characters(directory)}")
    if best.validation_loss is not None:
        print_result(f"Validation {format_metrics(best.validation_loss, best.validation_accuracy or 0)}")
    if report.cider is not None:
        print_result(f"Validation CIDEr: {report.cider:.1f}")
    if fine_tuning := report.fine_tuning:
        changes = {
            "your held-out clips": fine_tuning.validation_cider,
            "other subjects (synthetic clips)": fine_tuning.general_cider,
        }
        for clips, change in changes.items():
            if change:
                print_result(f"CIDEr on {clips}: {change[0]:.1f} before, {change[1]:.1f} after")
    for name, caption, reference in report.samples:
        print_result(escape_control_characters(f"  {Path(name).name}: {caption}  (a reference: {reference})"))


def format_metrics(loss: float, accuracy: float) -> str:
    return f"loss {loss:.3f}, perplexity {math.exp(min(loss, 99)):.1f}, token accuracy {accuracy:.1%}"
