"""The file of `predict --out`. Rows are appended as they are ready, and are identified by the source's content."""

import os
import shutil
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Self

from filelock import FileLock, Timeout

from video2text.errors import MediaError, UsageError, Video2TextError
from video2text.media.discovery import resolve_path
from video2text.media.file_identity import FileIdentity, identify_file
from video2text.media.file_jobs import SourceFile
from video2text.media.metadata import read_recording_date
from video2text.runtime.files import write_atomically
from video2text.writers.records import KEYS_BY_OPTION, Record, build_caption_record
from video2text.writers.results_format import CAPTION_KEYS, IDENTITY_KEYS, ResultsFormat

if TYPE_CHECKING:
    from video2text.captioning.caption import Caption

_LEGACY_BLANK_CAPTION = "nothing to describe"  # legacy rows also have it for visible files that were decoded as blank


class ResultsFile:
    """One model's results, as a `ResultStore` and a context manager that holds the file's lock.

    A row's `source` is its file's path relative to the results file, so it does not depend on the working directory.
    Its `file_stamp` is the inode of the file's directory, a colon, and the `FileIdentity.signature`. The inode
    distinguishes a changed file, whose old row is removed, from a file on another card at the same mount point.

    A row's `options` describe its keywords, speech and text. If they lack a requested one, the row is extended, and
    keeps its caption, which may have been edited, and the `model` that wrote it. A failed file has a row with an
    `error` and no caption or identity.

    Args:
        path: A `.csv` or `.jsonl` file.
        model: The identity of the captioner or the endpoint.
        options: The result of `AnalysisOptions.get_identities`.
        previous_models: The identities of the model's earlier releases, whose rows are kept.

    Attributes:
        backup_path: Receives each removed row whose content has no other row.
        replaced_count: The number of rows that were moved to `backup_path`.
    """

    def __init__(
        self, path: Path, model: str, options: Mapping[str, str] | None = None, previous_models: Collection[str] = ()
    ) -> None:
        self._accepted_models = {model, *previous_models}
        self._options = dict(options or {})
        self._format = ResultsFormat(path)
        self._path, self._model, self._real_path = path, model, Path(os.path.realpath(path))
        self.backup_path = path.with_name(f"{path.name}.replaced")
        self.replaced_count = 0
        self._lock = FileLock(self._real_path.with_name(f".{self._real_path.name}.lock"), blocking=False)
        self._source_directories: dict[str, str] = {}
        self._rows: list[Record] = []
        self._failed_rows: dict[str, Record] = {}
        self._rows_by_source: dict[str, list[Record]] = defaultdict(list)
        self._rows_by_path: dict[str, list[Record]] = defaultdict(list)
        self._rows_by_content: dict[str, Record] = {}
        self._legacy_rows: dict[Path, list[Record]] = defaultdict(list)
        # What this run has observed, from which `_is_obsolete` decides.
        self._typed_paths: dict[Path, Path] = {}
        self._content_by_source: dict[str, str] = {}
        self._read_directories: set[tuple[str, str]] = set()
        self._reused_content_ids: set[str] = set()
        self._superseded_row_ids: set[int] = set()
        self._failed_sources: set[str] = set()
        self._needs_rewrite = False

    def __enter__(self) -> Self:
        self._real_path.parent.mkdir(parents=True, exist_ok=True)
        try:
            self._lock.acquire()
        except Timeout as error:
            raise Video2TextError(f"{self._path}: another run is writing it") from error
        try:
            self._load_rows()
        except BaseException:
            self._release_lock()
            raise
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        try:
            with suppress(*([OSError, Video2TextError] if error_type else [])):
                self._remove_obsolete_rows()
        finally:
            self._release_lock()

    def select_pending_files(self, files: Iterable[Path]) -> list[Path]:
        """Return the files that have no complete row, or whose row cannot be confirmed without reading them."""
        pending_files = []
        for file in files:
            source = self._get_source(file)
            identities = (_get_identity(row) for row in self._rows_by_source.get(source, ()))
            identity = next((identity for identity in identities if identity.is_current(file)), None)
            if not (identity and self._confirm_row(SourceFile(file, identity), source)):
                self._typed_paths[file.absolute()] = file
                pending_files.append(file)
        return pending_files

    def reuse_result(self, file: SourceFile) -> bool:
        """Implement `ResultStore`."""
        source = self._get_source(file.path)
        if self._confirm_row(file, source):
            return True
        row = self._rows_by_content.get(file.identity.content_id)
        if row is None or not self._is_complete(row):
            return False
        self._add_row(file, _extract_result(row))
        return True

    def add_result(self, file: SourceFile, result: Caption) -> None:
        """Implement `ResultStore`."""
        record = build_caption_record(file.path, result, self._options)
        record |= {"model": self._model, "duration": round(result.duration, 3)}
        self._add_row(file, record | {"options": _format_options(self._options)})

    def add_failure(self, file: Path, error: MediaError) -> None:
        """Record that `file` failed. The row is removed when a later run succeeds, or finds that the file is gone."""
        source = self._get_source(file)
        message = " ".join(str(error).removeprefix(f"{file}: ").split())
        row = {"path": str(file), "caption": "", "confidence": None, "model": self._model}
        row |= {"error": message, "source": source}
        self._failed_sources.add(source)
        if self._failed_rows.get(source, {}).get("error") != message:
            _append_bytes(self._path, self._format.format_row(row))
            self._index_row(row)

    def get_record(self, file: Path) -> Record:
        """Return the `predict --json` object of a file whose result this run has confirmed, added or reused."""
        source = self._get_source(file)
        row = self._find_rows(source, self._content_by_source[source])[-1]
        keys = *CAPTION_KEYS, *(key for option in self._options for key in KEYS_BY_OPTION[option])
        return {"path": str(file)} | {key: row[key] for key in keys if key in row}

    def _find_rows(self, source: str, content_id: str) -> list[Record]:
        return [row for row in self._rows_by_source.get(source, ()) if row["content_id"] == content_id]

    def _is_complete(self, row: Record) -> bool:
        return self._options.items() <= _parse_options(row).items()

    def _get_source(self, file: Path) -> str:
        directory = os.path.dirname(file)
        if directory not in self._source_directories:
            source_directory = os.path.realpath(directory)
            with suppress(ValueError):  # on another Windows drive
                source_directory = os.path.relpath(source_directory, self._real_path.parent)
            self._source_directories[directory] = "" if source_directory == os.curdir else source_directory
        return os.path.join(self._source_directories[directory], file.name)

    def _confirm_row(self, file: SourceFile, source: str) -> bool:
        """Note the current content of `source`. Return whether it has a complete row, and update that row's stamp."""
        stamp = _create_stamp(file)
        self._content_by_source[source] = file.identity.content_id
        self._read_directories.add(_get_directory_key(source, stamp))
        rows = self._find_rows(source, file.identity.content_id)
        for row in rows:
            # An unchanged file shows that a directory with a new inode is a copy of the old one.
            self._read_directories.add(_get_directory_key(source, row["file_stamp"]))
            self._needs_rewrite |= row["file_stamp"] != stamp
            row["file_stamp"] = stamp
        return bool(rows) and self._is_complete(rows[-1])

    def _add_row(self, file: SourceFile, record: Record) -> None:
        source, content_id = self._get_source(file.path), file.identity.content_id
        own_rows = self._find_rows(source, content_id)
        if previous_row := own_rows[-1] if own_rows else self._rows_by_content.get(content_id):
            self._reused_content_ids.add(content_id)
            record = _extend_result(previous_row, record)
        for row in self._legacy_rows.get(resolve_path(file.path), ()):
            if row["caption"] == record["caption"] or self._is_reliable_path(Path(row["path"])):
                self._superseded_row_ids.add(id(row))
                row["content_id"] = content_id if row["caption"] == record["caption"] else ""
        path = self._typed_paths.get(file.path.absolute(), file.path)
        if any(
            id(row) not in self._superseded_row_ids
            and row.get("source") != source
            and row.get("content_id") != content_id
            for row in self._rows_by_path.get(str(path), ())
        ):
            path = resolve_path(path)  # the path as typed already names another file
        identity = dict(zip(IDENTITY_KEYS, (content_id, source, _create_stamp(file)), strict=True))
        details = {"size": file.path.stat().st_size, "date": read_recording_date(file.path)}
        row = {"path": ""} | record | {"path": str(path)} | details | identity
        _append_bytes(self._path, self._format.format_row(row))
        self._index_row(row)

    def _index_row(self, row: Record) -> None:
        self._rows.append(row)
        if _is_failure(row):
            self._failed_rows[row.get("source", "")] = row
            return
        self._rows_by_path[row["path"]].append(row)
        if _has_identity(row):
            self._rows_by_source[row["source"]].append(row)
            self._rows_by_content[row["content_id"]] = row
        else:
            self._legacy_rows[resolve_path(Path(row["path"]))].append(row)

    def _load_rows(self) -> None:
        content = self._path.read_bytes() if self._path.exists() else b""
        complete_lines = content[: content.rfind(b"\n") + 1]
        rows = self._format.parse_rows(content)
        if rows is None and complete_lines:  # the last row may have been cut off while it was written
            rows = self._format.parse_rows(complete_lines)
        if rows is None:
            raise UsageError(f"{self._path} exists and does not hold results from predict; choose another --out")
        if other_models := {row["model"] for row in rows if not _is_failure(row)} - self._accepted_models:
            raise UsageError(
                f"{self._path} holds another model's captions ({other_models.pop()}); choose another --out"
            )
        # After an upgrade, the file's modification time no longer shows which sources have changed since their rows.
        is_legacy = not any("source" in row for row in rows)
        migrated_count = sum(
            self._migrate_row(row) for row in rows if is_legacy and row["caption"] not in ("", _LEGACY_BLANK_CAPTION)
        )
        for row in rows:
            self._index_row(row)
        if not content:
            _append_bytes(self._path, self._format.header)
        elif migrated_count or content != complete_lines or not content.startswith(self._format.header):
            self._rewrite_rows(rows)

    def _migrate_row(self, row: Record) -> bool:
        """Give a row without a content id that of the file it names, if that file predates the results file."""
        path = Path(row["path"])
        with suppress(OSError, MediaError):
            status = path.stat()
            if self._is_reliable_path(path) and max(status.st_mtime, status.st_ctime) <= self._path.stat().st_mtime:
                file = SourceFile(path, identify_file(path))
                row.update(content_id=file.identity.content_id, source=self._get_source(path))
                row["file_stamp"] = _create_stamp(file)
        return _has_identity(row)

    def _is_reliable_path(self, path: Path) -> bool:
        """Return False if a row's `path` may have been typed in another directory, or be on a swapped card."""
        with suppress(OSError):
            is_anchored = path.is_absolute() or self._real_path.is_relative_to(Path.cwd())
            return is_anchored and path.stat().st_dev == self._path.stat().st_dev
        return False

    def _is_obsolete(self, row: Record) -> bool:
        """Return whether this run found that the row's file has changed or moved, or a later row replaces it."""
        if _is_failure(row):
            return self._is_failure_obsolete(row)
        if not _has_identity(row):
            return id(row) in self._superseded_row_ids
        source, content_id = row["source"], row["content_id"]
        if row.get("options", "") != self._find_rows(source, content_id)[-1].get("options", ""):
            return True
        if source not in self._content_by_source:
            return content_id in self._reused_content_ids and not os.path.lexists(self._real_path.parent / source)
        is_same_directory = _get_directory_key(source, row["file_stamp"]) in self._read_directories
        return self._content_by_source[source] != content_id and is_same_directory

    def _is_failure_obsolete(self, row: Record) -> bool:
        source = row.get("source", "")
        if self._failed_rows[source] is not row:
            return True
        path = self._real_path.parent / source
        is_gone = os.path.isdir(path.parent) and not os.path.lexists(path)
        has_result = bool(self._find_rows(source, self._content_by_source.get(source, "")))
        return source not in self._failed_sources and (is_gone or has_result)

    def _remove_obsolete_rows(self) -> None:
        kept_rows: list[Record] = []
        obsolete_rows: list[Record] = []
        for row in self._rows:
            (obsolete_rows if self._is_obsolete(row) else kept_rows).append(row)
        kept_content_ids = {row["content_id"] for row in kept_rows if _has_identity(row)}
        replaced_rows = [
            row for row in obsolete_rows if row["caption"] and row.get("content_id") not in kept_content_ids
        ]
        if replaced_rows:
            header = b"" if self.backup_path.exists() else self._format.header
            _append_bytes(self.backup_path, header + b"".join(map(self._format.format_row, replaced_rows)))
            self.replaced_count = len(replaced_rows)
        if obsolete_rows or self._needs_rewrite:
            self._rewrite_rows(kept_rows)

    def _rewrite_rows(self, rows: list[Record]) -> None:
        with write_atomically(self._real_path) as temporary_path:
            temporary_path.touch()
            shutil.copymode(self._real_path, temporary_path)
            temporary_path.write_bytes(self._format.header + b"".join(map(self._format.format_row, rows)))

    def _release_lock(self) -> None:
        self._lock.release()
        Path(self._lock.lock_file).unlink(missing_ok=True)


def _format_options(options: Mapping[str, str]) -> str:
    return " ".join(f"{name}={identity}" for name, identity in sorted(options.items()))


def _parse_options(row: Record) -> dict[str, str]:
    items = (item.partition("=") for item in row.get("options", "").split())
    return {name: identity for name, _, identity in items if name in KEYS_BY_OPTION}


def _extract_result(row: Record) -> Record:
    """Return the fields that do not depend on the file's location. `model` names the source of the caption."""
    option_keys = (key for option in _parse_options(row) for key in KEYS_BY_OPTION[option])
    return {key: row[key] for key in (*CAPTION_KEYS, "model", "duration", *option_keys, "options") if key in row}


def _extend_result(row: Record, record: Record) -> Record:
    """Return the result in `row`, with the optional fields of `record` that it lacks or has for other options."""
    result, options = _extract_result(row), _parse_options(row)
    for option, identity in _parse_options(record).items() - options.items():
        options[option] = identity
        result |= {key: record[key] for key in KEYS_BY_OPTION[option]}
    return result | {"duration": record.get("duration"), "options": _format_options(options)}


def _is_failure(row: Record) -> bool:
    return bool(row.get("error")) and not row["caption"]


def _has_identity(row: Record) -> bool:
    return all(row.get(key) for key in IDENTITY_KEYS)


def _get_identity(row: Record) -> FileIdentity:
    return FileIdentity(row["content_id"], row["file_stamp"].partition(":")[2])


def _create_stamp(file: SourceFile) -> str:
    inode = 0
    with suppress(OSError):
        inode = file.path.parent.stat().st_ino
    return f"{inode}:{file.identity.signature}"


def _get_directory_key(source: str, stamp: str) -> tuple[str, str]:
    return os.path.dirname(source), stamp.partition(":")[0]


def _append_bytes(path: Path, content: bytes) -> None:
    try:
        with path.open("ab") as file:
            file.write(content)
    except OSError as error:
        raise Video2TextError(f"{path}: {error.strerror}") from error
