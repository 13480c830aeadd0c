"""The full-text index: FTS5 tables with a passage for each piece of searchable text.

A passage holds only normalized terms. Its rowid encodes its kind and the id of the row that has the original text, and
triggers delete it with that row. Corrections have their own table, since erasing one recreates that table.
"""

import sqlite3
from collections.abc import Sequence
from enum import IntEnum
from pathlib import Path

from video2text.retrieval.terms import split_file_name, split_terms

KIND_STRIDE = 2**48
"""A passage's rowid is `kind * KIND_STRIDE + id`, so each kind is a rowid range that FTS5 can seek to."""


class PassageKind(IntEnum):
    CORRECTION = 0
    FILE_NAME = 1
    ON_SCREEN_TEXT = 2
    SPEECH = 3
    ENDPOINT_CAPTION = 4
    LABELS = 5
    """A shot's keywords, and its caption if a local model wrote it."""


PASSAGE_TABLES = dict.fromkeys(PassageKind, "passages") | {PassageKind.CORRECTION: "correction_passages"}
"""The FTS5 table of each kind."""

_KINDS_BY_SOURCE_TABLE = {
    "corrections": [PassageKind.CORRECTION],
    "files": [PassageKind.FILE_NAME],
    "timed_texts": [PassageKind.ON_SCREEN_TEXT, PassageKind.SPEECH],
    "shots": [PassageKind.ENDPOINT_CAPTION, PassageKind.LABELS],
}


def index_source_table(sqlite: sqlite3.Connection, source_table: str, schema: str = "main") -> None:
    """Create the FTS5 table and the trigger for the text of `source_table`, if it has any, in `schema`."""
    if not (kinds := _KINDS_BY_SOURCE_TABLE.get(source_table)):
        return
    table = PASSAGE_TABLES[kinds[0]]
    sqlite.execute(
        f"""CREATE VIRTUAL TABLE IF NOT EXISTS {schema}.{table}
        USING fts5(terms, continuation, tokenize = 'ascii', columnsize = 0)"""
    )
    deletions = "".join(f"DELETE FROM {table} WHERE rowid = {kind * KIND_STRIDE} + old.id;" for kind in kinds)
    trigger = f"{schema}.{source_table}_deleted"
    sqlite.execute(f"CREATE TRIGGER {trigger} AFTER DELETE ON {source_table} BEGIN {deletions} END")


def write_passage(
    sqlite: sqlite3.Connection, kind: PassageKind, row_id: int, terms: Sequence[str], continuation: Sequence[str] = ()
) -> None:
    """Insert or replace a passage. `continuation` is the terms that follow it, into which a phrase may extend."""
    sqlite.execute(
        f"INSERT OR REPLACE INTO {PASSAGE_TABLES[kind]} (rowid, terms, continuation) VALUES (?, ?, ?)",
        (kind * KIND_STRIDE + row_id, " ".join(terms), " ".join(continuation)),
    )


def write_label_passage(sqlite: sqlite3.Connection, shot_id: int, caption: str, keywords: Sequence[str]) -> None:
    write_passage(sqlite, PassageKind.LABELS, shot_id, split_terms(" ".join([caption, *keywords])))


def write_file_name_passage(sqlite: sqlite3.Connection, file_id: int, path: Path) -> None:
    write_passage(sqlite, PassageKind.FILE_NAME, file_id, split_file_name(path.stem))


def erase_deleted_passages(sqlite: sqlite3.Connection) -> None:
    """Merge the FTS5 segments. Until then, they keep the terms of deleted passages."""
    sqlite.execute("INSERT INTO passages (passages) VALUES ('optimize')")
