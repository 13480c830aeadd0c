"""CSV output that is safe from formula injection."""

import csv
import io
import re
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

BOM = "\ufeff"
"""The byte order mark, without which Excel does not read a CSV file as UTF-8."""

_FORMULA_PREFIX = re.compile(r"'*[\s=+\-@]")
_MAX_CELL_CHARACTERS = 2**25  # the transcript of the longest accepted file

_cell_limit_lock = threading.RLock()


def format_csv_row(cells: Iterable[str | float]) -> str:
    """Format one CSV row, prefixing an apostrophe to text that a spreadsheet would evaluate as a formula."""
    buffer = io.StringIO()
    escaped = (f"'{cell}" if isinstance(cell, str) and _FORMULA_PREFIX.match(cell) else cell for cell in cells)
    csv.writer(buffer, quoting=csv.QUOTE_STRINGS).writerow(escaped)
    return buffer.getvalue()


def unescape_cell(cell: str) -> str:
    """Remove the apostrophe that `format_csv_row` added, if any."""
    return cell[1:] if cell.startswith("'") and _FORMULA_PREFIX.match(cell) else cell


@contextmanager
def allow_long_cells() -> Iterator[None]:
    """Raise the `csv` module's process-wide limit of 131,072 characters a cell, for the block."""
    with _cell_limit_lock:
        previous_limit = csv.field_size_limit(_MAX_CELL_CHARACTERS)
        try:
            yield
        finally:
            csv.field_size_limit(previous_limit)
