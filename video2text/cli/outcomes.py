"""Report and count the outcome of each file in a command that processes many."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from video2text.cli.console import log, log_errors, show_progress
from video2text.errors import MediaError

if TYPE_CHECKING:
    from video2text.media.discovery import DiscoveryResult
    from video2text.media.file_jobs import FileOutcome


def log_damage(file: object, damage: str | None) -> None:
    if damage:
        log.warning("%s: %s; using what can be read", file, damage)


@dataclass
class OutcomeCounts:
    """The number of files with each kind of outcome."""

    computed: int = 0
    reused: int = 0
    failed: int = 0


def report_file_outcomes(outcomes: Iterable[FileOutcome[Any]], total: int, discovery: DiscoveryResult) -> OutcomeCounts:
    """Show progress through `total` outcomes, log each error and damage, and count them."""
    counts = OutcomeCounts()
    for outcome in show_progress(outcomes, total):
        if outcome.error:
            counts.failed += report_failure(outcome.path, outcome.error, discovery)
        elif outcome.result is None:
            counts.reused += 1
        else:
            counts.computed += 1
            log_damage(outcome.path, outcome.result.damage)
    return counts


def report_failure(path: Path, error: MediaError, discovery: DiscoveryResult) -> bool:
    """Log `error` and return True, unless `discovery` counts the file as skipped instead."""
    if discovery.skip_if_audio_only(path, error):
        return False
    log_errors(error)
    return True


def log_totals(totals: str, discovery: DiscoveryResult) -> None:
    """Log a command's final line: `totals`, then the number of skipped files, if any."""
    log.info("%s", ", ".join(filter(None, [totals, discovery.format_skipped()])))
