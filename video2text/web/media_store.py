"""The only files that the server reads: uploads and indexed files. Clients refer to them by id, never by path."""

import secrets
import shutil
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from video2text import limits
from video2text.errors import MediaError
from video2text.media.discovery import MEDIA_SUFFIXES
from video2text.media.file_identity import FileIdentity, identify_file
from video2text.retrieval.database import IndexedFile
from video2text.retrieval.identification import refresh_identity
from video2text.transcription.transcriber import Transcript
from video2text.web.uploads import Upload

if TYPE_CHECKING:
    from video2text.web.descriptions import PageSegment

MAX_ENTRY_COUNT = 16
_MAX_TOTAL_BYTES = 2 * limits.MAX_UPLOAD_BYTES
_IDLE_TIMEOUT_SECONDS = 3600


@dataclass
class MediaEntry:
    """A file that a client has open.

    Attributes:
        id: A random string for an upload, or the decimal file id of an indexed file.
        name: The upload's file name, or the indexed file's path.
        path: Where the server reads the file.
        scratch_directory: Holds the upload and the preview, and is deleted with the entry.
        identity: The content id of `path`.
        record: The model's caption of the whole file and the file's properties, once they have been computed.
        segments: The model's uncorrected timeline of an upload, once it has been computed.
        transcripts: By option, "speech" or "ocr", the transcripts that were requested on the page.
        is_corrected: Whether it is an upload with a correction, which the ZIP export needs.
        is_opened: Whether its timeline was requested, unlike an upload that is only in the page's queue.
    """

    id: str
    name: Path
    path: Path
    scratch_directory: Path
    identity: FileIdentity
    record: dict[str, Any] | None = None
    segments: list[PageSegment] | None = None
    transcripts: dict[str, Transcript] = field(default_factory=dict)
    is_corrected: bool = False
    is_opened: bool = False
    last_access_time: float = field(default_factory=time.monotonic)
    preview_lock: threading.Lock = field(default_factory=threading.Lock)

    @property
    def is_upload(self) -> bool:
        return self.name != self.path

    @contextmanager
    def rename_in_errors(self) -> Iterator[None]:
        """Put the client's name for the file in place of the server's, in a `MediaError` that the block raises."""
        try:
            yield
        except MediaError as error:
            raise type(error)(str(error).replace(str(self.path), str(self.name))) from error


class MediaStore:
    """A thread-safe, size-limited set of entries, with their files under `scratch_directory`."""

    def __init__(self, scratch_directory: Path) -> None:
        self._scratch_directory = scratch_directory.resolve()
        self._entries: dict[str, MediaEntry] = {}
        self._lock = threading.RLock()

    def create_upload(self, content_type: str) -> Upload:
        """Return the destination for a request's body, on the file system of the entries."""
        return Upload(self._scratch_directory, content_type)

    def add_upload(self, name: str, upload: Upload) -> MediaEntry:
        """Keep an upload until it is removed or evicted."""
        entry = self._create_entry(name, upload)
        with self._lock:
            self._entries[entry.id] = entry
        self.evict_expired_entries()
        return entry

    @contextmanager
    def open_temporary_upload(self, name: str, upload: Upload) -> Iterator[MediaEntry]:
        """Keep an upload for the duration of the block. It cannot be looked up, and it evicts no entry."""
        entry = self._create_entry(name, upload)
        try:
            yield entry
        finally:
            shutil.rmtree(entry.scratch_directory, ignore_errors=True)

    def find_upload(self, media_id: str) -> MediaEntry | None:
        if entry := self._entries.get(media_id):
            entry.last_access_time = time.monotonic()
        return entry

    def find_upload_by_content(self, content_id: str) -> MediaEntry | None:
        with self._lock:
            uploads = (entry for entry in self._entries.values() if entry.is_upload)
            return next((entry for entry in uploads if entry.identity.content_id == content_id), None)

    def open_indexed_file(self, file: IndexedFile) -> MediaEntry | None:
        """Return the entry of an indexed file if its content is still what was indexed."""
        media_id = str(file.id)
        if (identity := self.verify_identity(file)) is None:
            return None
        with self._lock:
            entry = MediaEntry(media_id, file.path, file.path, self._scratch_directory / media_id, identity)
            entry = self._entries.setdefault(media_id, entry)
            entry.identity, entry.last_access_time = identity, time.monotonic()
            entry.scratch_directory.mkdir(exist_ok=True)
            return entry

    def verify_identity(self, file: IndexedFile) -> FileIdentity | None:
        """Return the file's current identity, or None if it is unreadable or has other content."""
        entry = self._entries.get(str(file.id))
        is_cached = entry is not None and entry.identity.content_id == file.content_id
        try:
            identity = refresh_identity(file.path, entry.identity if entry and is_cached else file.identity)
        except MediaError:
            return None
        return identity if identity.content_id == file.content_id else None

    def remove_entry(self, media_id: str) -> None:
        with self._lock:
            if entry := self._entries.pop(media_id, None):
                shutil.rmtree(entry.scratch_directory, ignore_errors=True)

    def evict_expired_entries(self) -> None:
        """Remove idle entries, and the least important ones beyond the count and size limits.

        The most recently used entry ranks first, then corrected uploads, then opened files, so that a long queue of
        uploads evicts neither the file that is playing nor what the ZIP export needs.
        Opened and unopened entries are counted separately, and corrected uploads are subject only to the size limit.
        """
        with self._lock:
            entries = sorted(self._entries.values(), key=lambda entry: -entry.last_access_time)
            entries[1:] = sorted(entries[1:], key=lambda entry: (not entry.is_corrected, not entry.is_opened))
            total_bytes, counts = 0, Counter[bool]()
            for entry in entries:
                byte_count = _count_directory_bytes(entry.scratch_directory)
                counts[entry.is_opened] += not entry.is_corrected
                is_idle = time.monotonic() - entry.last_access_time > _IDLE_TIMEOUT_SECONDS
                is_expired = is_idle or counts[entry.is_opened] > MAX_ENTRY_COUNT
                if (is_expired and not entry.is_corrected) or total_bytes + byte_count > _MAX_TOTAL_BYTES:
                    self.remove_entry(entry.id)
                else:
                    total_bytes += byte_count

    def _create_entry(self, name: str, upload: Upload) -> MediaEntry:
        """Move `upload` into a directory of its own. The file name in a form takes precedence over `name`."""
        name = upload.finish() or name
        media_id = f"upload-{secrets.token_hex(12)}"
        file_name = Path(Path(name.replace("\\", "/").replace("\0", "")).name or "upload")
        suffix = file_name.suffix.lower()
        path = self._scratch_directory / media_id / f"upload{suffix if suffix in MEDIA_SUFFIXES else ''}"
        path.parent.mkdir()
        try:
            upload.path.rename(path)
            return MediaEntry(media_id, file_name, path, path.parent, identify_file(path))
        except BaseException:
            shutil.rmtree(path.parent, ignore_errors=True)
            raise


def _count_directory_bytes(directory: Path) -> int:
    try:
        return sum(file.stat().st_size for file in directory.iterdir())
    except OSError:  # a preview's temporary file was renamed meanwhile
        return 0
