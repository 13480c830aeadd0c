"""Replace the placeholder content ids of migrated entries, when the file's content can be established.

Format 1 recorded a path, a signature (size and modification time) and thumbnails. An entry is identified with a file:

- at the same path with the same signature, which is what format 1 itself relied on;
- of the same size, with the same name or a signature that no other entry has, if it shows the first thumbnail;
- with the same name and signature, if the entry's thumbnails have been erased.
"""

import logging
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from itertools import takewhile
from os import fsencode
from pathlib import Path

from video2text.errors import MediaError
from video2text.media.file_identity import FileIdentity, identify_file
from video2text.media.file_jobs import SourceFile
from video2text.media.reader import open_media
from video2text.retrieval.database import ContentShot, Index, decode_path
from video2text.retrieval.schema import UNIDENTIFIED_PREFIX
from video2text.retrieval.thumbnails import THUMBNAIL_SIZE, compute_thumbnail_distance, create_thumbnail
from video2text.runtime.files import get_file_signature

log = logging.getLogger(__name__)

_MAX_THUMBNAIL_DISTANCE = 2  # an uncompressed image keeps its size when it is retouched
_MAX_THUMBNAIL_DISTANCE_WITH_SAME_METADATA = 48  # color profiles were not applied to the stored thumbnails


@dataclass(frozen=True)
class _Entry:
    placeholder_id: str
    path: Path
    signature: str


def refresh_identity(path: Path, previous: FileIdentity | None) -> FileIdentity:
    """Call `identify_file`, except that a placeholder id stays valid while the file has its format 1 signature."""
    if previous and previous.content_id.startswith(UNIDENTIFIED_PREFIX) and _read_signature(path) == previous.signature:
        return previous
    return identify_file(path, previous)


def identify_unchanged_files(index: Index) -> None:
    """Identify each migrated entry whose file is still at its path, so that the file can be moved from now on."""
    entries = [entry for entry in _list_entries(index) if _read_signature(entry.path) == entry.signature]
    log.info("Upgrading %s: reading %d files to identify their content", index.connection.path, len(entries))
    matches = []
    for entry in entries:
        with suppress(MediaError):
            matches.append((entry, SourceFile(entry.path, identify_file(entry.path))))
    _assign_content_ids(index, matches)


class MigratedEntryMatcher:
    """Matches the files of one `index` run with the migrated entries that are still unidentified."""

    def __init__(self, index: Index) -> None:
        self._index = index
        self._entries_by_size_and_name: dict[tuple[str, str], list[_Entry]] = defaultdict(list)
        self._entries_by_signature: dict[str, list[_Entry]] = defaultdict(list)
        self._unidentified_entries = set(_list_entries(index))
        for entry in self._unidentified_entries:
            self._entries_by_size_and_name[_get_size(entry.signature), entry.path.name].append(entry)
            self._entries_by_signature[entry.signature].append(entry)

    def identify_entries(self, file: SourceFile) -> list[str]:
        """Give the file's content id to the entries that match it. Return their placeholder ids."""
        if not self._unidentified_entries:
            return []
        signature = _read_signature(file.path)
        candidates = self._entries_by_size_and_name.get((_get_size(signature), file.path.name), [])
        if not candidates and len(self._entries_by_signature.get(signature, [])) == 1:
            candidates = self._entries_by_signature[signature]
        entries = [
            entry
            for entry in candidates
            if entry in self._unidentified_entries and self._matches_entry(entry, file.path, signature)
        ]
        if entries:
            _assign_content_ids(self._index, [(entry, file) for entry in entries])
            self._unidentified_entries.difference_update(entries)
        return [entry.placeholder_id for entry in entries]

    def _matches_entry(self, entry: _Entry, path: Path, signature: str) -> bool:
        if _read_signature(entry.path) == entry.signature:
            return entry.path == path  # the entry's own file is still in place, so no other file can claim it
        has_same_metadata = (entry.path.name, entry.signature) == (path.name, signature)
        if not (shots := self._index.list_shots(entry.placeholder_id)):
            return has_same_metadata
        is_unambiguous = has_same_metadata and len(self._entries_by_signature[signature]) == 1
        max_distance = _MAX_THUMBNAIL_DISTANCE_WITH_SAME_METADATA if is_unambiguous else _MAX_THUMBNAIL_DISTANCE
        return self._shows_thumbnail(path, shots[0], max_distance)

    def _shows_thumbnail(self, path: Path, shot: ContentShot, max_distance: int) -> bool:
        """Return whether a frame in the shot's time range matches its thumbnail. No network is run."""
        thumbnail = self._index.get_thumbnail(shot.id)
        with suppress(MediaError):
            for frame in takewhile(lambda frame: frame.time <= shot.end, open_media(path).iter_frames(sparse=True)):
                if thumbnail and frame.end >= shot.start:
                    candidate = create_thumbnail(frame.to_rgb(THUMBNAIL_SIZE, THUMBNAIL_SIZE), frame.shape)
                    if compute_thumbnail_distance(candidate, thumbnail) <= max_distance:
                        return True
        return False


def _list_entries(index: Index) -> list[_Entry]:
    rows = index.connection.fetch_rows("SELECT content_id, path, signature FROM unidentified_files")
    return [_Entry(placeholder_id, decode_path(path), signature) for placeholder_id, path, signature in rows]


def _get_size(signature: str) -> str:
    return signature.partition(":")[0]


def _read_signature(path: Path) -> str:
    """Return the signature as format 1 wrote it, or "" if the file cannot be reached."""
    try:
        return get_file_signature(path)
    except OSError:
        return ""


def _assign_content_ids(index: Index, matches: Iterable[tuple[_Entry, SourceFile]]) -> None:
    """Replace placeholder ids in one transaction. Copies keep one set of shots and all of their corrections."""
    with index.modify_shots() as sqlite:
        for entry, file in matches:
            ids = file.identity.content_id, entry.placeholder_id
            if entry.path == file.path:
                sqlite.execute(
                    "UPDATE files SET signature = ? WHERE path = ? AND content_id = ?",
                    (file.identity.signature, fsencode(file.path), entry.placeholder_id),
                )
            for table in "contents", "files", "corrections":
                sqlite.execute(f"UPDATE OR IGNORE {table} SET content_id = ? WHERE content_id = ?", ids)
            for table in "contents", "unidentified_files":
                sqlite.execute(f"DELETE FROM {table} WHERE content_id = ?", (entry.placeholder_id,))
