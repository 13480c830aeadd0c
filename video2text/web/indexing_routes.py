"""The routes that add a directory to the library, in one background job at a time."""

import os
import threading
from dataclasses import dataclass, field
from pathlib import Path

from flask import abort, request

from video2text.errors import MediaError, UsageError, Video2TextError
from video2text.media.discovery import is_system_file
from video2text.retrieval.indexer import IndexProgress
from video2text.runtime.cancellation import JobCancelled, check_cancelled, create_job_context
from video2text.transcription.transcriber import TranscriptionOptions
from video2text.web.messages import JsonObject, read_flag, read_json_object
from video2text.web.server_state import ServerState

_MAX_LISTED_ERROR_COUNT = 100


@dataclass
class _Job:
    """`state` is "running", "finished", "cancelled" or "failed". The counts are of new and modified files."""

    path: Path
    state: str = "running"
    done_count: int = 0
    total_count: int | None = None
    errors: list[str] = field(default_factory=list)
    cancel_event: threading.Event = field(default_factory=threading.Event)

    def record_progress(self, progress: IndexProgress) -> None:
        self.done_count, self.total_count = progress.done_count, progress.total_count
        if progress.error:
            self.errors.append(str(progress.error))

    def to_record(self) -> JsonObject:
        return {
            "state": self.state,
            "path": str(self.path),
            "done": self.done_count,
            "total": self.total_count,
            "failed": len(self.errors),
            "errors": self.errors[:_MAX_LISTED_ERROR_COUNT],
        }


class IndexingRoutes:
    def __init__(self, state: ServerState) -> None:
        self._state = state
        self._job: _Job | None = None
        self._thread: threading.Thread | None = None
        self._lock = threading.Lock()

    def list_directories(self) -> JsonObject:
        """List the subdirectories of `path`, by default the home directory."""
        path = _parse_directory(request.args.get("path") or "~")
        try:
            with os.scandir(path) as entries:
                names = [entry.name for entry in entries if os.path.isdir(entry) and not is_system_file(entry.name)]
        except OSError as error:
            raise MediaError(f"{path}: {error.strerror}") from error
        return {
            "path": str(path),
            "parent": None if path.parent == path else str(path.parent),
            "directories": [{"name": name, "path": str(path / name)} for name in sorted(names, key=str.casefold)],
        }

    def start_job(self) -> JsonObject:
        body = read_json_object("path")
        job = _Job(_parse_directory(body["path"]))
        options = TranscriptionOptions(speech=read_flag(body, "speech"), ocr=read_flag(body, "ocr"))
        with self._lock:
            if self._job and self._job.state == "running":
                abort(409, f"{self._job.path} is still being added; wait for it or cancel it")
            # The request's context carries the device, and the event that is set when the server stops.
            context = create_job_context(job.cancel_event)
            self._job, self._thread = job, threading.Thread(target=self._run_job, args=(job, options), context=context)
            self._thread.start()
        return job.to_record()

    def get_job(self) -> JsonObject:
        return self._job.to_record() if self._job else {"state": "idle"}

    def cancel_job(self) -> JsonObject:
        """Stop the job soon. Its finished files stay in the library."""
        if self._job:
            self._job.cancel_event.set()
        return self.get_job()

    def wait_for_job(self) -> None:
        if self._thread:
            self._thread.join()

    def _run_job(self, job: _Job, options: TranscriptionOptions) -> None:
        state = "failed"
        try:
            errors = self._state.open_library().add(
                job.path,
                self._state.captioner,
                speech=options.speech,
                ocr=options.ocr,
                on_progress=job.record_progress,
                cancel_event=job.cancel_event,
            )
            job.errors = list(map(str, errors))
            check_cancelled()
            state = "finished"
        except JobCancelled:
            state = "cancelled"
        except (Video2TextError, OSError) as error:
            job.errors.insert(0, str(error))
        finally:
            job.state = state


def _parse_directory(text: object) -> Path:
    if not isinstance(text, str) or not text.strip():
        abort(400, f"path must be a non-empty string, got {text!r}")
    # File managers put quotes around a copied path.
    for candidate in text, text.strip().strip("\"'"):
        if candidate and "\0" not in candidate and os.path.isdir(path := os.path.expanduser(candidate)):
            return Path(os.path.abspath(path))
    raise UsageError(f"{text} is not a directory on this computer")
