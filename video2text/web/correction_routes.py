"""The routes that store, list, undo and export corrections."""

import io
import tempfile
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from flask import Response, abort

from video2text.errors import UsageError
from video2text.retrieval.corrections import Correction
from video2text.retrieval.export import format_corrections_csv, write_corrections_archive
from video2text.retrieval.library import Library
from video2text.web.descriptions import Description
from video2text.web.messages import JsonObject, read_json_object, send_attachment
from video2text.web.server_state import ServerState

_MAX_UNDO_COUNT = 100


@dataclass(frozen=True)
class _Change:
    """What one request did. Replacing a correction both adds and removes."""

    added: list[Correction]
    removed: list[Correction]


class CorrectionRoutes:
    def __init__(self, state: ServerState) -> None:
        self._state = state
        self._changes: deque[_Change] = deque(maxlen=_MAX_UNDO_COUNT)
        self._lock = threading.Lock()

    def add_correction(self, media_id: str) -> JsonObject:
        """Correct the range from `start` to `end`, or the whole file if both are omitted."""
        entry, body = self._state.get_entry(media_id), read_json_object("caption")
        library, times = self._state.open_library(), (body.get("start"), body.get("end"))
        with self._record_change(library, entry.identity.content_id):
            correction = library.add_correction(
                entry.path, body["caption"], *times, name=entry.name, model=self._state.captioner.name
            )
        entry.is_corrected = entry.is_upload
        return {"correction": correction.to_record()} | _count_corrections(library)

    def delete_correction(self, correction_id: int) -> JsonObject:
        library = self._state.find_library() or abort(404, f"there is no correction with id {correction_id}")
        try:
            with self._record_change(library):
                library.delete_correction(correction_id, self._state.captioner.name)
        except UsageError as error:
            abort(404, str(error))
        return _count_corrections(library)

    def undo_change(self) -> JsonObject:
        """Revert the newest change that was made through this server. The file need not be available."""
        with self._lock:
            change = self._changes[-1] if self._changes else abort(409, "there is nothing to undo")
            library = self._state.open_library()
            for old in change.removed:
                library.corrections.add_correction(old.content_id, old.path, old.caption, old.time_range)
            for new in [] if change.removed else change.added:  # restoring the old one has replaced the new one
                # An earlier undo may have restored `new` under another id.
                for current in library.corrections.list_corrections(new.content_id):
                    if replace(current, id=new.id) == new:
                        library.delete_correction(current.id, self._state.captioner.name)
            self._changes.pop()
        return _count_corrections(library)

    def list_media_corrections(self, media_id: str) -> JsonObject:
        entry = self._state.get_entry(media_id)
        corrections = Description(self._state, entry).list_corrections()
        return {"corrections": [replace(correction, path=entry.name).to_record() for correction in corrections]}

    def list_corrections(self) -> JsonObject:
        return {"corrections": [correction.to_record() for correction in self._list_corrections()]}

    def list_correction_details(self) -> JsonObject:
        """Add to each correction its `content` id and the `media` id that opens it, or null. Name what undo reverts."""
        find_media_id = cache(self._find_media_id)
        records = [
            correction.to_record() | {"content": correction.content_id, "media": find_media_id(correction.content_id)}
            for correction in self._list_corrections()
        ]
        with self._lock:
            action = ("save" if self._changes[-1].added else "delete") if self._changes else None
        return {"corrections": records, "undo": action}

    def export_csv(self) -> Response:
        content = format_corrections_csv(self._list_corrections(), self._find_indexed_copy)
        return send_attachment(io.BytesIO(content), "text/csv", "corrections.csv")

    def export_archive(self) -> Response:
        def find_file(content_id: str) -> Path | None:
            upload = self._state.media_store.find_upload_by_content(content_id)
            return self._find_indexed_copy(content_id) or (upload.path if upload else None)

        archive = tempfile.TemporaryFile()  # noqa: SIM115 (the response closes it)
        write_corrections_archive(self._list_corrections(), find_file, archive)
        archive.seek(0)
        return send_attachment(archive, "application/zip", "corrections.zip")

    @contextmanager
    def _record_change(self, library: Library, content_id: str | None = None) -> Iterator[None]:
        with self._lock:
            before = set(library.corrections.list_corrections(content_id))
            yield
            after = set(library.corrections.list_corrections(content_id))
            self._changes.append(_Change(list(after - before), sorted(before - after, key=lambda old: old.id)))

    def _list_corrections(self) -> list[Correction]:
        library = self._state.find_library()
        return library.list_corrections() if library else []

    def _find_indexed_copy(self, content_id: str) -> Path | None:
        return self._state.open_library().find_readable_copy(content_id)

    def _find_media_id(self, content_id: str) -> str | None:
        for file in self._state.open_library().index.list_copies(content_id):
            if self._state.media_store.verify_identity(file):
                return str(file.id)
        upload = self._state.media_store.find_upload_by_content(content_id)
        return upload.id if upload else None


def _count_corrections(library: Library) -> JsonObject:
    return {"corrections": library.index.count_rows()["corrections"]}
