"""Parse and format the rows of a `predict --out` file, as CSV or JSON Lines (docs/formats.md)."""

import csv
import io
import itertools
import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from video2text.errors import UsageError
from video2text.text.spreadsheet import BOM, allow_long_cells, format_csv_row, unescape_cell
from video2text.writers.records import Record

CAPTION_KEYS = "caption", "confidence", "alternatives"
IDENTITY_KEYS = "content_id", "source", "file_stamp"
_LEGACY_COLUMNS = ["path", "caption", "confidence", "model", "alternatives"]
_COLUMNS = [
    *_LEGACY_COLUMNS,
    *("duration", "size", "date", "keywords", "language", "speech", "text", "error", "options"),
    *IDENTITY_KEYS,
]
_ALTERNATIVE_SEPARATOR, _KEYWORD_SEPARATOR, _LINE_SEPARATOR = " | ", "; ", " // "
_TIME_RANGE = re.compile(r"(?:^| )\[(\d+\.\d+)-(\d+\.\d+)\] ")


class ResultsFormat:
    """The format that the suffix of `path` names.

    Attributes:
        header: The bytes that a file starts with.
    """

    def __init__(self, path: Path) -> None:
        if path.suffix.lower() not in (".csv", ".jsonl"):
            raise UsageError(f"--out {path}: the name must end in .csv or .jsonl")
        self._is_csv = path.suffix.lower() == ".csv"
        self.header = (BOM + format_csv_row(_COLUMNS)).encode() if self._is_csv else b""

    def format_row(self, row: Record) -> bytes:
        """Return one line, with its line ending."""
        if not self._is_csv:
            return f"{json.dumps(row)}\n".encode()
        alternatives = _ALTERNATIVE_SEPARATOR.join(other["caption"] for other in row.get("alternatives", ()))
        cells = row | {
            "alternatives": alternatives,
            "keywords": _KEYWORD_SEPARATOR.join(row.get("keywords", ())),
            "speech": _format_timed_texts(row.get("speech", [])),
            "text": _format_timed_texts(row.get("text", [])),
        }
        values = ("" if cells.get(column) is None else cells[column] for column in _COLUMNS)
        return format_csv_row(values).encode("utf-8", "surrogateescape")

    def parse_rows(self, content: bytes) -> list[Record] | None:
        """Return the rows of a file, or None unless each is a complete result. `IDENTITY_KEYS` may be missing."""
        text = content.decode("utf-8-sig", "surrogateescape")
        try:
            rows = _parse_csv(text) if self._is_csv else [json.loads(line) for line in text.split("\n") if line.strip()]
            return rows if all(map(_is_valid_row, rows)) else None
        except ValueError, KeyError, TypeError, RecursionError, csv.Error:
            return None


def _parse_csv(text: str) -> list[Record]:
    with allow_long_cells():
        table = [cells for cells in csv.reader(io.StringIO(text, newline=""), strict=True) if any(cells)]
    if table and table[0] not in (_COLUMNS, _LEGACY_COLUMNS):
        raise ValueError(f"unexpected header {table[0]}")
    rows: list[Record] = [dict(zip(table[0], map(unescape_cell, cells), strict=True)) for cells in table[1:]]
    for row in rows:
        if alternatives := row.pop("alternatives"):
            row["alternatives"] = [{"caption": text} for text in alternatives.split(_ALTERNATIVE_SEPARATOR)]
        for key, number_type in ("confidence", float), ("duration", float), ("size", int):
            with suppress(KeyError, ValueError):
                row[key] = number_type(row[key]) if row[key] else None
        row["keywords"] = [word for word in row.get("keywords", "").split(_KEYWORD_SEPARATOR) if word]
        row["language"] = row.get("language") or None
        for key in "speech", "text":
            row[key] = _parse_timed_texts(row.get(key, ""))
    return rows


def _format_timed_texts(items: list[dict[str, Any]]) -> str:
    """Format `[1.20-3.45] text [3.45-5.00] text`. A cell has no line break, so that each line is one complete row."""
    return " ".join(
        ("" if item["start"] is None else f"[{item['start']:.2f}-{item['end']:.2f}] ")
        + item["text"].replace("\n", _LINE_SEPARATOR)
        for item in items
    )


def _parse_timed_texts(cell: str) -> list[dict[str, Any]]:
    """Invert `_format_timed_texts`. Text that an edit left without a time range is kept."""
    untimed_text, *fields = _TIME_RANGE.split(cell)
    items: list[dict[str, Any]] = [{"start": None, "end": None, "text": untimed_text}] if untimed_text else []
    for start, end, text in itertools.batched(fields, 3, strict=True):
        items.append({"start": float(start), "end": float(end), "text": text.replace(_LINE_SEPARATOR, "\n")})
    return items


def _is_valid_row(row: Record) -> bool:
    texts = [row["path"], row["caption"], row["model"], *(other["caption"] for other in row.get("alternatives", ()))]
    texts += [row.get(key, "") for key in (*IDENTITY_KEYS, "options")]
    return all(isinstance(text, str) for text in texts) and "\0" not in row["path"] + row.get("source", "")
