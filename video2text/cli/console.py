"""A command's output: results on stdout; messages and progress on stderr."""

import logging
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import TextIO

log = logging.getLogger("video2text")

_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def log_errors(*errors: Exception) -> None:
    """Report inputs that failed. The command continues, and exits with status 1."""
    for error in errors:
        log.error("%s", error)


def print_result(line: str) -> None:
    """Write a line to stdout and flush it."""
    try:
        _write_line(line, sys.stdout)
    except OSError as error:
        error.filename = error.filename or "standard output"
        raise


def escape_control_characters(text: object) -> str:
    """Replace control characters by escape sequences, so that a terminal does not interpret them."""
    return _CONTROL_CHARACTER.sub(lambda match: ascii(match[0])[1:-1], str(text))


def show_progress[Item](items: Iterable[Item], total: int, unit: str = "file") -> Iterable[Item]:
    """Wrap `items` in a progress bar if `total` is at least 2. If stderr is not a terminal, it updates every 10 s."""
    if total < 2:
        return items
    from tqdm import tqdm

    return tqdm(items, total=total, unit=unit, smoothing=0.05, mininterval=0.2 if sys.stderr.isatty() else 10)


def _write_line(line: str, stream: TextIO) -> None:
    if tqdm_module := sys.modules.get("tqdm"):
        tqdm_module.tqdm.write(line, file=stream)
    else:
        print(line, file=stream)
    stream.flush()


class _StderrLogHandler(logging.Handler):
    has_logged_error = False

    def emit(self, record: logging.LogRecord) -> None:
        self.has_logged_error |= record.levelno >= logging.ERROR
        prefix = f"{record.levelname.lower()}: " if record.levelno >= logging.WARNING else ""
        with suppress(OSError):  # stderr is closed, or is on a full disk
            _write_line(prefix + "\n".join(map(escape_control_characters, record.getMessage().split("\n"))), sys.stderr)


@contextmanager
def log_to_stderr() -> Iterator[_StderrLogHandler]:
    """Write `log` to stderr only, for the block. The handler's `has_logged_error` decides the exit status."""
    handler, previous_state = _StderrLogHandler(), (log.level, log.propagate, log.disabled)
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    log.propagate = log.disabled = False
    try:
        yield handler
    finally:
        log.removeHandler(handler)
        level, log.propagate, log.disabled = previous_state
        log.setLevel(level)
