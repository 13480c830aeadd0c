"""The tables of the index, which docs/formats.md describes."""

import sqlite3
from collections.abc import Iterable
from enum import StrEnum

from video2text.retrieval.passages import index_source_table

FORMAT_VERSION = 3
KEYWORD_SEPARATOR = "\n"
UNIDENTIFIED_PREFIX = "unidentified:"
"""Starts the placeholder content id of a format 1 entry whose file has not been read since the migration."""


class FileState(StrEnum):
    """What the last `index` run established about a path."""

    PRESENT = "present"
    OFFLINE = "offline"
    """On a drive that is not mounted. The path is omitted from results while a copy is present."""
    DISPLACED = "displaced"
    """In a directory that was moved, but not yet found at a new path. The path is omitted from results."""


_CONTENT_KEY = "content_id TEXT NOT NULL REFERENCES contents ON DELETE CASCADE ON UPDATE CASCADE"
_SHOT_KEY = "shot INTEGER PRIMARY KEY REFERENCES shots ON DELETE CASCADE"
TABLE_COLUMNS = {
    "contents": "content_id TEXT PRIMARY KEY NOT NULL, model TEXT NOT NULL",
    "files": f"""id INTEGER PRIMARY KEY AUTOINCREMENT, {_CONTENT_KEY}, path BLOB NOT NULL UNIQUE,
        signature TEXT NOT NULL, device TEXT NOT NULL, state TEXT NOT NULL DEFAULT '{FileState.PRESENT}'""",
    "shots": f"""id INTEGER PRIMARY KEY AUTOINCREMENT, {_CONTENT_KEY}, start REAL NOT NULL, end REAL NOT NULL,
        caption TEXT NOT NULL, confidence REAL, is_overwritten INTEGER NOT NULL DEFAULT 0, keywords TEXT NOT NULL""",
    "image_embeddings": f"{_SHOT_KEY}, vector BLOB NOT NULL",
    "search_embeddings": f"{_SHOT_KEY}, vector BLOB NOT NULL",
    "thumbnails": f"{_SHOT_KEY}, jpeg BLOB NOT NULL",
    "analyses": f"{_CONTENT_KEY}, kind TEXT NOT NULL, identity TEXT NOT NULL, language TEXT, UNIQUE (content_id, kind)",
    "timed_texts": f"""id INTEGER PRIMARY KEY, {_CONTENT_KEY}, kind TEXT NOT NULL, start REAL NOT NULL,
        end REAL NOT NULL, text TEXT NOT NULL""",
    # No foreign key: a correction outlives its file, and an upload has no row in `contents`.
    "corrections": """id INTEGER PRIMARY KEY AUTOINCREMENT, content_id TEXT NOT NULL, source BLOB NOT NULL,
        start REAL, end REAL, caption TEXT NOT NULL, embedding BLOB""",
    "unidentified_files": "content_id TEXT PRIMARY KEY NOT NULL, path BLOB NOT NULL, signature TEXT NOT NULL",
}
_INDEXED_COLUMNS = {
    "files": "content_id",
    "shots": "content_id, start",
    "corrections": "content_id",
    "timed_texts": "content_id",
}

VISIBLE_FILES = f"""(
    SELECT * FROM files AS file WHERE state = '{FileState.PRESENT}' OR state = '{FileState.OFFLINE}' AND NOT EXISTS (
        SELECT 1 FROM files WHERE content_id = file.content_id AND state = '{FileState.PRESENT}'))"""
"""A subquery for the files that appear in results."""


def create_tables(connection: sqlite3.Connection, tables: Iterable[str] = TABLE_COLUMNS, schema: str = "main") -> None:
    """Create `tables`, their SQL indexes and their full-text indexes in `schema`, which is "main" or "temp"."""
    for table in tables:
        connection.execute(f"CREATE TABLE {schema}.{table} ({TABLE_COLUMNS[table]})")
        if columns := _INDEXED_COLUMNS.get(table):
            connection.execute(f"CREATE INDEX {schema}.{table}_by_content ON {table} ({columns})")
        index_source_table(connection, table, schema)


def erase_deleted_corrections(connection: sqlite3.Connection) -> None:
    """Recreate the two tables that hold a correction's text, inside the caller's transaction.

    `secure_delete` zeroes the pages of a dropped table, but misses the copies of a deleted row that B-tree rebalancing
    left in live pages. `VACUUM` would also rewrite the thumbnails and embeddings, which are most of the file.
    """
    columns_by_table = {
        "corrections": "id, content_id, source, start, end, caption, embedding",
        "correction_passages": "rowid, terms, continuation",
    }
    sequence = connection.execute("SELECT name, seq FROM sqlite_sequence WHERE name = 'corrections'").fetchall()
    for table, columns in columns_by_table.items():
        connection.execute(f"CREATE TABLE {table}_copy AS SELECT {columns} FROM {table}")
        connection.execute(f"DROP TABLE {table}")
    create_tables(connection, ["corrections"])
    connection.executemany("INSERT INTO sqlite_sequence VALUES (?, ?)", sequence)  # ids are never reused
    for table, columns in columns_by_table.items():
        connection.execute(f"INSERT INTO {table} ({columns}) SELECT * FROM {table}_copy")
        connection.execute(f"DROP TABLE {table}_copy")
