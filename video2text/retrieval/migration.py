"""Convert an index of an earlier format to the current one. No media file is read, and no model is run.

Format 1 is keyed by path, so each path gets a placeholder content id, which `identification` later replaces.
"""

import os
import sqlite3
from collections import defaultdict
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from video2text.retrieval.embeddings import (
    compute_search_embeddings,
    decode_embeddings,
    encode_embedding,
    select_shot_keywords,
)
from video2text.retrieval.passages import (
    PassageKind,
    erase_deleted_passages,
    index_source_table,
    write_file_name_passage,
    write_label_passage,
    write_passage,
)
from video2text.retrieval.schema import KEYWORD_SEPARATOR, TABLE_COLUMNS, UNIDENTIFIED_PREFIX, create_tables
from video2text.retrieval.terms import split_terms

_DROPPED_TABLES = "files", "shots", "corrections", "meanings"
_CREATED_TABLES = [table for table in TABLE_COLUMNS if table not in ("image_embeddings", "thumbnails")]
_TIME_TOLERANCE_SECONDS = 0.002  # format 1 rounds a correction's times to milliseconds


class _ShotRow(NamedTuple):
    id: int
    file_id: int
    start: float
    end: float
    caption: str
    confidence: float


class _CorrectionRow(NamedTuple):
    id: int
    path: bytes
    start: float
    end: float
    caption: str
    spans_file: bool


def migrate_format_1(connection: sqlite3.Connection, *, in_place: bool) -> None:
    """Convert the tables, inside the caller's transaction and with foreign keys disabled.

    Args:
        connection: A connection to an index of format 1.
        in_place: If False, the file is not written. Temporary tables and views shadow its tables for this connection.
    """
    files = connection.execute("SELECT id, path, stamp, device, model FROM files").fetchall()
    shots: dict[int, list[_ShotRow]] = defaultdict(list)
    for shot in map(_ShotRow._make, connection.execute("SELECT * FROM shots")):
        shots[shot.file_id].append(shot)
    corrections: dict[bytes, list[_CorrectionRow]] = defaultdict(list)
    for correction in map(_CorrectionRow._make, connection.execute("SELECT rowid, * FROM corrections ORDER BY rowid")):
        corrections[correction.path].append(correction)

    _replace_tables(connection, in_place)
    for file_id, path, signature, device, model in files:
        content_id, file_corrections = f"{UNIDENTIFIED_PREFIX}file-{file_id}", corrections.pop(path, [])
        # The release that wrote format 1 took some visible pictures for blank, so files without shots are read again.
        connection.execute("INSERT INTO contents VALUES (?, ?)", (content_id, model if shots[file_id] else ""))
        connection.execute(
            "INSERT INTO files (id, content_id, path, signature, device) VALUES (?, ?, ?, ?, ?)",
            (file_id, content_id, path, signature, device),
        )
        write_file_name_passage(connection, file_id, Path(os.fsdecode(path)))
        connection.execute("INSERT INTO unidentified_files VALUES (?, ?, ?)", (content_id, path, signature))
        _insert_shots(connection, content_id, shots[file_id], file_corrections)
        _insert_corrections(connection, content_id, file_corrections, shots[file_id])
    # Format 1 records only a name for an upload or a removed file, so their content can never be identified.
    for file_corrections in corrections.values():
        content_id = f"{UNIDENTIFIED_PREFIX}correction-{file_corrections[0].id}"
        _insert_corrections(connection, content_id, file_corrections, [])
    _write_search_embeddings(connection)


def migrate_format_2(connection: sqlite3.Connection, *, in_place: bool) -> None:
    """Recompute the search embeddings, and move the corrections' passages. Arguments are as for `migrate_format_1`."""
    schema = "main" if in_place else "temp"
    if in_place:
        connection.execute("DROP TABLE search_embeddings")
        connection.execute("DROP TRIGGER corrections_deleted")
    create_tables(connection, ["search_embeddings"], schema)
    _write_search_embeddings(connection)
    index_source_table(connection, "corrections", schema)
    for correction_id, caption in connection.execute("SELECT id, caption FROM corrections").fetchall():
        write_passage(connection, PassageKind.CORRECTION, correction_id, split_terms(caption))
    if in_place:
        connection.execute("DELETE FROM passages WHERE rowid IN (SELECT id FROM corrections)")
        erase_deleted_passages(connection)


MIGRATIONS = {1: migrate_format_1, 2: migrate_format_2}
"""For each earlier format, the function that converts it to the current one."""


def _write_search_embeddings(connection: sqlite3.Connection) -> None:
    """Derive the search embedding of each shot from the stored image embeddings of its file."""
    rows = connection.execute(
        """SELECT content_id, id, start, end, vector FROM shots JOIN image_embeddings ON shot = id
        ORDER BY content_id, start, id"""
    )
    for _, content_rows in groupby(rows, key=lambda row: row[0]):
        _, shot_ids, starts, ends, blobs = zip(*content_rows, strict=True)
        embeddings = compute_search_embeddings(decode_embeddings(blobs), list(zip(starts, ends, strict=True)))
        connection.executemany(
            "INSERT INTO search_embeddings VALUES (?, ?)", zip(shot_ids, map(encode_embedding, embeddings), strict=True)
        )


def _replace_tables(connection: sqlite3.Connection, in_place: bool) -> None:
    """Create empty current tables. The image embeddings and thumbnails, which are most of the file, are not copied."""
    if not in_place:
        connection.execute("CREATE TEMP VIEW image_embeddings AS SELECT * FROM main.looks")
        create_tables(connection, _CREATED_TABLES, "temp")
        return
    sequences = connection.execute("SELECT name, seq FROM sqlite_sequence").fetchall()
    connection.execute("ALTER TABLE looks RENAME TO image_embeddings")
    for table in _DROPPED_TABLES:
        connection.execute(f"DROP TABLE {table}")
    create_tables(connection, _CREATED_TABLES)
    connection.executemany("INSERT INTO sqlite_sequence VALUES (?, ?)", sequences)  # ids are never reused


def _insert_shots(
    connection: sqlite3.Connection, content_id: str, shots: list[_ShotRow], corrections: list[_CorrectionRow]
) -> None:
    """Insert the shots with their keywords, which are derived from the stored image embeddings.

    A shot whose model caption format 1 overwrote with a correction is marked.
    """
    corrected_captions = {correction.caption for correction in corrections}
    sql = "SELECT vector FROM image_embeddings WHERE shot = ?"
    image_embeddings = decode_embeddings([blob for shot in shots for (blob,) in connection.execute(sql, (shot.id,))])
    for shot, image_embedding in zip(shots, image_embeddings, strict=True):
        is_overwritten = shot.confidence == 1 and shot.caption in corrected_captions
        keywords = select_shot_keywords(image_embedding)
        connection.execute(
            "INSERT INTO shots VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            (
                shot.id,
                content_id,
                shot.start,
                shot.end,
                shot.caption,
                shot.confidence,
                is_overwritten,
                KEYWORD_SEPARATOR.join(keywords),
            ),
        )
        write_label_passage(connection, shot.id, "" if is_overwritten else shot.caption, keywords)


def _insert_corrections(
    connection: sqlite3.Connection, content_id: str, corrections: list[_CorrectionRow], shots: list[_ShotRow]
) -> None:
    whole_file_correction = _find_whole_file_correction(corrections, shots)
    for correction in corrections:
        start, end = (None, None) if correction is whole_file_correction else (correction.start, correction.end)
        connection.execute(
            "INSERT INTO corrections VALUES (?, ?, ?, ?, ?, ?, NULL)",
            (correction.id, content_id, correction.path, start, end, correction.caption),
        )
        write_passage(connection, PassageKind.CORRECTION, correction.id, split_terms(correction.caption))


def _find_whole_file_correction(corrections: list[_CorrectionRow], shots: list[_ShotRow]) -> _CorrectionRow | None:
    """Return the newest correction of the whole file. The others keep their time ranges.

    Format 1 sets its flag for any range over 90% of the duration, which includes the correction of a long shot.
    """

    def has_shot_range(correction: _CorrectionRow) -> bool:
        return any(
            max(abs(correction.start - shot.start), abs(correction.end - shot.end)) <= _TIME_TOLERANCE_SECONDS
            for shot in shots
        )

    flagged = [correction for correction in corrections if correction.spans_file]
    candidates = [correction for correction in flagged if not has_shot_range(correction)]
    if not candidates and len(shots) == 1:
        candidates = flagged
    return candidates[-1] if candidates else None
