"""A summary of a cache directory's entries, so that a run need not open each one. Losing it costs only time."""

import json
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from video2text.features.cache import ENTRY_SUFFIX, LEDGER_NAME, CacheEntry, DamagedEntryError, EntryOrigin
from video2text.runtime.files import get_file_signature, write_atomically

RETIRED_SUFFIX = ".retired"


@dataclass(frozen=True)
class LedgerRecord:
    """What is known about one entry file.

    Attributes:
        origin: The entry's origin. Its `stamp` is the source's latest signature, which the entry itself may predate.
        entry_signature: The signature of the entry file. The record is valid only while that is unchanged.
        is_verified: Whether the arrays were written by this program or have matched their checksums.
    """

    origin: EntryOrigin
    entry_signature: str
    is_verified: bool


def read_ledger(directory: Path) -> dict[str, LedgerRecord]:
    """Return the stored records by entry file name, or none if the ledger is missing, damaged or of format 1."""
    try:
        return {
            name: LedgerRecord(EntryOrigin(*origin_fields), entry_signature, is_verified)
            for name, (origin_fields, entry_signature, is_verified) in json.loads(
                (directory / LEDGER_NAME).read_bytes()
            ).items()
        }
    except OSError, ValueError, TypeError, AttributeError:
        return {}


def scan_entries(directory: Path) -> dict[str, LedgerRecord]:
    """Return a valid record of each readable entry, active or retired. Only entries not in the ledger are opened."""
    stored_records, records = read_ledger(directory), {}
    for name in sorted(os.listdir(directory)) if directory.is_dir() else []:
        if name.endswith((ENTRY_SUFFIX, RETIRED_SUFFIX)) and not name.startswith("."):
            with suppress(FileNotFoundError, DamagedEntryError):
                path = directory / name
                signature, record = get_file_signature(path), stored_records.get(name)
                if record is None or record.entry_signature != signature:
                    record = LedgerRecord(CacheEntry.open(path).origin, signature, is_verified=False)
                records[name] = record
    return records


def write_ledger(directory: Path, records: dict[str, LedgerRecord]) -> None:
    """Replace the ledger, unless the directory is missing or cannot be written."""
    rows = {
        name: [list(vars(record.origin).values()), record.entry_signature, record.is_verified]
        for name, record in records.items()
    }
    with suppress(OSError):
        if not rows:
            (directory / LEDGER_NAME).unlink()
            return
        with write_atomically(directory / LEDGER_NAME) as temporary_path:
            temporary_path.write_text(json.dumps(rows), "utf-8")
