"""Open the SQLite file of an index: permissions, format version, transactions and errors."""

import logging
import sqlite3
import stat
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from video2text.errors import StoreError
from video2text.retrieval.migration import MIGRATIONS
from video2text.retrieval.schema import FORMAT_VERSION, create_tables

log = logging.getLogger(__name__)

_LOCK_TIMEOUT_SECONDS = 60
_PAGE_BYTES = 16384
_READ_ONLY_ERROR_CODES = sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN


class Connection:
    """A thread-safe connection to an index of the current format. SQLite errors become `StoreError`.

    Attributes:
        migrated_version: The earlier format that opening the file converted it from, if any.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.migrated_version: int | None = None
        self._lock = threading.RLock()
        with self._translate_errors():
            self._sqlite = sqlite3.connect(path, timeout=_LOCK_TIMEOUT_SECONDS, check_same_thread=False)
            try:
                self._sqlite.execute("PRAGMA secure_delete = ON")
                if self._read_format_version() < FORMAT_VERSION:
                    self._upgrade_format()
                self._sqlite.execute("PRAGMA foreign_keys = ON")
            except BaseException:
                self._sqlite.close()
                raise

    def close(self) -> None:
        with self._lock:
            self._sqlite.close()

    def fetch_rows(self, sql: str, *parameters: object) -> list[Any]:
        with self._lock, self._translate_errors():
            return self._sqlite.execute(sql, parameters).fetchall()

    @contextmanager
    def open_cursor(self, sql: str) -> Iterator[sqlite3.Cursor]:
        """Yield the rows of a query whose result is too large for `fetch_rows`. Other threads wait for the block."""
        with self._lock, self._translate_errors(), closing(self._sqlite.execute(sql)) as cursor:
            yield cursor

    def get_revision(self) -> tuple[int, int]:
        """Return two counters: one changes when another connection commits, the other when this one writes."""
        with self._lock:
            return self.fetch_rows("PRAGMA data_version")[0][0], self._sqlite.total_changes

    @contextmanager
    def begin_transaction(self) -> Iterator[sqlite3.Connection]:
        """Take the write lock, and commit if the block finishes."""
        with self._lock, self._translate_errors(), self._sqlite:
            self._sqlite.execute("BEGIN IMMEDIATE")
            yield self._sqlite

    def erase_deleted_data(self) -> None:
        """Rewrite the file. `secure_delete` misses the copies of rows that B-tree rebalancing leaves in pages."""
        try:
            self.fetch_rows("VACUUM")
        except StoreError as error:
            log.warning("%s; parts of removed data may stay in the file until the next removal", error)

    def _read_format_version(self) -> int:
        [(version,)] = self._sqlite.execute("PRAGMA user_version")
        if version > FORMAT_VERSION:
            raise StoreError(f"{self.path}: made by a newer video2text (format {version}); upgrade to use it")
        return version

    def _upgrade_format(self) -> None:
        """Create or migrate the tables in one transaction. A read-only index is migrated for this connection only."""
        try:
            self._write_current_format()
        except sqlite3.OperationalError as error:
            is_read_only = error.sqlite_errorcode & 0xFF in _READ_ONLY_ERROR_CODES
            if not is_read_only or (version := self._read_format_version()) not in MIGRATIONS:
                raise
            with self._sqlite:
                self._sqlite.execute("BEGIN")
                MIGRATIONS[version](self._sqlite, in_place=False)
            self._sqlite.execute("PRAGMA query_only = ON")
        if self.migrated_version == 1:
            with suppress(PermissionError):  # only the file's owner may change its mode
                self.path.chmod(self.path.stat().st_mode & stat.S_IRWXU)
        if self.migrated_version:
            self.erase_deleted_data()  # format 1's removed thumbnails, and the passages that format 2's migration moved

    def _write_current_format(self) -> None:
        self._sqlite.execute(f"PRAGMA page_size = {_PAGE_BYTES}")
        with self._sqlite:
            self._sqlite.execute("BEGIN IMMEDIATE")
            version = self._read_format_version()  # another process may have upgraded it in the meantime
            self._sqlite.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
            if version == 0:
                create_tables(self._sqlite)
            elif version in MIGRATIONS:
                MIGRATIONS[version](self._sqlite, in_place=True)
        self.migrated_version = version if version in MIGRATIONS else None

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            raise StoreError(f"{self.path}: {error}") from error
