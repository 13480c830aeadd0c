"""Keep one backbone's entries in step with the source files: reuse them by content, and retire obsolete ones."""

import errno
import os
import time
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from video2text.features.cache import (
    ENTRY_SUFFIX,
    SEGMENT_DIRECTORY_NAME,
    CacheEntry,
    DamagedEntryError,
    EntryOrigin,
    FeatureCache,
    copy_entry,
)
from video2text.features.cache_ledger import RETIRED_SUFFIX, LedgerRecord, scan_entries, write_ledger
from video2text.features.cache_migration import match_legacy_entries, may_have_blank_features
from video2text.media.deletion import DeletionDetector, is_missing_from_device
from video2text.runtime.files import get_file_signature

RETENTION_DAYS = 30
_READ_ONLY_ERRORS = errno.EACCES, errno.EPERM, errno.EROFS


class CacheUpdater:
    """Modifies one backbone's directory. Each step is atomic, so runs can be killed and can overlap.

    A retired entry is not trained on. It is kept for `RETENTION_DAYS`, in case its content appears at another path.

    Args:
        cache: The backbone's directory.
        fingerprint: The fingerprint that a reusable entry must have; None accepts any.
    """

    def __init__(self, cache: FeatureCache, fingerprint: str | None) -> None:
        self.cache = cache
        self._fingerprint = fingerprint
        self._records = scan_entries(cache.directory)
        self._names_by_content: dict[str, dict[str, None]] = defaultdict(dict)
        self._active_names: dict[str, str] = {}
        for name, record in self._records.items():
            self._index_record(name, record)
        self._legacy_matches: dict[Path, tuple[str, str]] = {}
        self._retired_names: set[str] = set()

    @property
    def retired_count(self) -> int:
        """The number of entries that this object retired and has not reused."""
        return len(self._retired_names & self._records.keys())

    def is_current(self, source: Path) -> bool:
        """Return whether `source` has a valid entry, as far as can be told without reading `source`."""
        name = self._active_names.get(str(source), "")
        return name in self._records and self._records[name].origin.identity.is_current(source) and self._is_valid(name)

    def begin_update(self, sources: Iterable[Path], detector: DeletionDetector) -> None:
        """Retire the entries of deleted files, and match format 1 entries to the `sources` that are not current."""
        for source, name in list(self._active_names.items()):
            device_id = self._records[name].origin.device_id
            if not os.path.lexists(source) and detector.is_deleted(Path(source), device_id):
                self._retired_names.add(self._retire_entry(name))
        origins = {name: record.origin for name, record in self._records.items()}
        self._legacy_matches = match_legacy_entries(origins, sources)

    def reuse_entry(self, origin: EntryOrigin) -> bool:
        """Give `origin.source` an entry from stored features of the same content. Return False if there are none."""
        path = self.cache.get_entry_path(Path(origin.source))
        if (own := self._records.get(path.name)) and own.origin.content_id:
            if own.origin.content_id != origin.content_id:
                self._retire_entry(path.name)
            elif self._is_valid(path.name):
                self.record_entry(path, replace(own.origin, stamp=origin.stamp, device_id=origin.device_id))
                return True
        names = list(self._names_by_content[origin.content_id])
        legacy_name, legacy_stamp = self._legacy_matches.get(Path(origin.source), ("", ""))
        if (
            legacy_name
            and origin.stamp.startswith(f"{legacy_stamp}:")
            and not self._needs_extraction(legacy_name, origin)
        ):
            names.insert(0, legacy_name)
        return any(self._is_valid(name) and self._copy_entry(name, path, origin) for name in names)

    def record_entry(self, path: Path, origin: EntryOrigin) -> None:
        """Record that `path` holds a valid entry for `origin`."""
        self._remove_record(path.name)
        with suppress(FileNotFoundError):  # a concurrent run retired it
            self._index_record(path.name, LedgerRecord(origin, get_file_signature(path), is_verified=True))

    def finish_update(self) -> None:
        """Delete expired retired entries and the segments of content without an entry, and save the ledger."""
        expiry_time = time.time() - RETENTION_DAYS * 86_400
        for path in self.cache.directory.glob(f"*{RETIRED_SUFFIX}"):
            with suppress(OSError):
                if path.stat().st_mtime < expiry_time:
                    self._delete_entry(path.name)
        content_keys = {record.origin.content_key for record in self._records.values()}
        for path in self.cache.directory.glob(f"{SEGMENT_DIRECTORY_NAME}/*{ENTRY_SUFFIX}"):
            if path.name.partition("-")[0] not in content_keys:
                with suppress(OSError):
                    path.unlink()
        write_ledger(self.cache.directory, self._records)

    def _is_valid(self, name: str) -> bool:
        """Return whether the entry has the required fingerprint and matches its checksums."""
        record = self._records.get(name)
        if record is None or self._fingerprint not in (None, record.origin.fingerprint):
            return False
        if not record.is_verified:
            try:
                CacheEntry.open(self.cache.directory / name, verify=True)
            except DamagedEntryError:
                self._remove_record(name)
                return False
            self._records[name] = replace(record, is_verified=True)
        return True

    def _needs_extraction(self, legacy_name: str, origin: EntryOrigin) -> bool:
        """Return whether a format 1 entry may have been computed from blank frames, and can be replaced."""
        if not os.access(self.cache.directory, os.W_OK):
            return False
        try:
            return may_have_blank_features(CacheEntry.open(self.cache.directory / legacy_name), Path(origin.source))
        except DamagedEntryError:
            return True

    def _copy_entry(self, name: str, path: Path, origin: EntryOrigin) -> bool:
        """Copy the entry `name` to `path`, and delete it if its source has moved. Return False if it has vanished."""
        existing_path, existing = self.cache.directory / name, self._records[name].origin
        origin = replace(origin, fingerprint=existing.fingerprint)
        try:
            if get_file_signature(existing_path) != self._records[name].entry_signature:
                return False  # a concurrent run replaced it
            copy_entry(existing_path, path, origin)
        except FileNotFoundError:
            return False
        except OSError as error:
            if existing_path == path and error.errno in _READ_ONLY_ERRORS:
                return True  # a read-only entry of format 1 remains usable
            raise
        self.record_entry(path, origin)
        if existing_path == path:
            return True
        device_id = existing.device_id or origin.device_id
        if name.endswith(RETIRED_SUFFIX) or is_missing_from_device(Path(existing.source), device_id):
            self._delete_entry(name)
        elif not existing.content_id:
            existing = replace(existing, content_id=origin.content_id)
            copy_entry(existing_path, existing_path, existing)
            self.record_entry(existing_path, existing)
        return True

    def _retire_entry(self, name: str) -> str:
        """Rename an active entry, and return its new name."""
        record, path = self._records[name], self.cache.directory / name
        retired_path = path.with_name(f"{path.stem}-{record.origin.content_id}{RETIRED_SUFFIX}")
        self._remove_record(name)
        with suppress(FileNotFoundError):
            path.replace(retired_path)
            with suppress(PermissionError):  # another user's file
                os.utime(retired_path)  # starts the retention period
            self._index_record(retired_path.name, replace(record, entry_signature=get_file_signature(retired_path)))
        return retired_path.name

    def _delete_entry(self, name: str) -> None:
        (self.cache.directory / name).unlink(missing_ok=True)
        self._remove_record(name)

    def _index_record(self, name: str, record: LedgerRecord) -> None:
        self._records[name] = record
        self._names_by_content[record.origin.content_id][name] = None
        if not name.endswith(RETIRED_SUFFIX):
            self._active_names[record.origin.source] = name

    def _remove_record(self, name: str) -> None:
        if record := self._records.pop(name, None):
            del self._names_by_content[record.origin.content_id][name]
            if self._active_names.get(record.origin.source) == name:
                del self._active_names[record.origin.source]
