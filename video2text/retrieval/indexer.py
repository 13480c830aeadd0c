"""Bring an index up to date with the files under some paths."""

from collections.abc import Generator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from video2text.captioning.analysis_options import AnalysisOptions
from video2text.captioning.captioner import Captioner
from video2text.errors import MediaError
from video2text.media.deletion import DeletionDetector, get_device_id
from video2text.media.discovery import (
    AUDIO_SUFFIXES,
    MEDIA_SUFFIXES,
    PathArguments,
    discover_files,
    normalize_paths,
    resolve_paths,
)
from video2text.media.file_identity import identify_file
from video2text.media.file_jobs import FileOutcome, SourceFile, run_file_jobs
from video2text.retrieval.database import FileRecord, Index, IndexedFile, link_file, write_shots
from video2text.retrieval.file_analysis import AnalysisPlan, FileAnalysis, analyze_file
from video2text.retrieval.identification import MigratedEntryMatcher
from video2text.retrieval.relocation import StateChanges, classify_old_paths, classify_remaining_paths
from video2text.retrieval.schema import FileState
from video2text.retrieval.transcripts import TranscriptStore, write_endpoint_captions, write_transcript

_LINK_BATCH_SIZE = 500  # a transaction for each moved file would spend most of its time in fsync


@dataclass(frozen=True)
class IndexProgress:
    """The state of a run after a file.

    Attributes:
        done_count: The number of pending files that are finished, including those that failed.
        total_count: The number of pending files.
        path: The file that has just finished. None before the first.
        error: Why that file failed, if it did.
    """

    done_count: int
    total_count: int
    path: Path | None = None
    error: MediaError | None = None


class Indexer:
    """One `index` run. The constructor finds what has changed, and `update_index` applies it.

    Attributes:
        discovery: The files under `paths`, and the directories that could not be listed.
        pending_paths: The files that are new, modified, captioned by another model, or lack an analysis in `options`.
        unchanged_count: The number of the other files.
    """

    def __init__(
        self, index: Index, captioner: Captioner, paths: PathArguments, options: AnalysisOptions | None = None
    ) -> None:
        self._index, self._captioner, self._options = index, captioner, options or AnalysisOptions()
        self._identities = self._options.get_identities()
        if self._options.endpoint:
            self._identities["endpoint"] = self._options.endpoint.identity
        self._transcripts = TranscriptStore(index.connection)
        self._plans: dict[Path, AnalysisPlan] = {}  # only of the jobs in progress, since Dask sends it with each
        paths = normalize_paths(paths)
        self.discovery = discover_files(
            paths, MEDIA_SUFFIXES | AUDIO_SUFFIXES if self._options.speech else MEDIA_SUFFIXES
        )
        self._known_files = index.list_files()
        discovered_paths = resolve_paths(self.discovery.files)
        self.pending_paths = [path for path in discovered_paths if not self._is_current(self._known_files.get(path))]
        self.unchanged_count = len(discovered_paths) - len(self.pending_paths)

        detector = DeletionDetector(paths, self.discovery)
        undiscovered_files = (self._known_files[path] for path in self._known_files.keys() - discovered_paths)
        self._removed_files = [file for file in undiscovered_files if detector.is_deleted(file.path, file.device)]
        self._matcher = MigratedEntryMatcher(index)
        self._relocated_content_ids: set[str] = set()
        self._moved_paths: set[Path] = set()
        self._queued_links: list[FileRecord] = []
        self._queued_states: StateChanges = dict.fromkeys(file.path for file in self._removed_files)

    @property
    def removed_count(self) -> int:
        """The number of files that were removed, rather than found at another path. Final after `update_index`."""
        return sum(file.content_id not in self._relocated_content_ids for file in self._removed_files)

    def update_index(self, scheduler: str | None = None) -> Generator[FileOutcome[FileAnalysis]]:
        """Yield the outcome for each of `pending_paths`.

        Shots are erased only once every file has been seen, so a move costs no inference even in an interrupted run.
        """
        self._write_queued_changes()
        try:
            compute_result = partial(_run_plan, self._captioner, self._plans)
            for outcome in run_file_jobs(compute_result, self.pending_paths, self, scheduler):
                self._plans.pop(outcome.path, None)
                if outcome.error:
                    self._remove_if_replaced(outcome.path)
                yield outcome
        finally:
            self._write_queued_changes()
        if self._moved_paths:
            files = self._index.list_files()
            self._queued_states = classify_remaining_paths(self._moved_paths, files.values())
            self._removed_files += [files[path] for path, state in self._queued_states.items() if state is None]
            self._write_queued_changes()
        self._index.delete_unreferenced_contents()

    def reuse_result(self, file: SourceFile) -> bool:
        """Link `file` to its stored content if nothing is missing, and otherwise plan its job (see `ResultStore`)."""
        self._relocated_content_ids.update(self._matcher.identify_entries(file))
        content_id = file.identity.content_id
        if plan := self._create_plan(content_id, self._index.get_model(content_id)):
            self._plans[file.path] = plan
            return False
        self._queue_old_paths(file)
        self._queued_links.append(_create_record(file))
        if len(self._queued_links) >= _LINK_BATCH_SIZE:
            self._write_queued_changes()
        return True

    def add_result(self, file: SourceFile, result: FileAnalysis) -> None:
        """Store what was planned for `file`, in one transaction (see `ResultStore`)."""
        self._queue_old_paths(file)
        content_id, options = file.identity.content_id, self._plans[file.path].options
        with self._index.modify_shots() as sqlite:
            if result.shots is not None:
                write_shots(sqlite, content_id, self._captioner.identity, result.shots)
            elif self._index.get_model(content_id) is None:  # a concurrent run has removed the shots
                return
            write_transcript(sqlite, content_id, result.transcript, options.get_identities())
            if options.endpoint:
                write_endpoint_captions(sqlite, content_id, result.endpoint_captions, options.endpoint.identity)
            link_file(sqlite, _create_record(file))
        self._write_queued_changes()

    def _is_current(self, file: IndexedFile | None) -> bool:
        return (
            file is not None
            and file.state == FileState.PRESENT
            and file.identity.is_current(file.path)
            and self._create_plan(file.content_id, file.model) is None
        )

    def _create_plan(self, content_id: str, stored_model: str | None) -> AnalysisPlan | None:
        """Return the work that is missing for a content, or None if there is none."""
        options = self._options
        # An endpoint replaces the captions, so it can use the shots that any model has found.
        has_shots = bool(stored_model) if options.endpoint else stored_model == self._captioner.identity
        stored_identities = self._transcripts.get_identities(content_id) if self._identities else {}
        missing = {kind for kind, identity in self._identities.items() if stored_identities.get(kind) != identity}
        if has_shots and not missing:
            return None
        missing_options = replace(
            options,
            speech="speech" in missing and options.speech,
            language=options.language if "speech" in missing else None,
            ocr="ocr" in missing,
            endpoint=options.endpoint if "endpoint" in missing or not has_shots else None,
        )
        stored_ranges = [(shot.start, shot.end) for shot in self._index.list_shots(content_id)] if has_shots else None
        return AnalysisPlan(missing_options, stored_ranges, accepts_audio=bool(options.speech))

    def _queue_old_paths(self, file: SourceFile) -> None:
        """If the content is new at this path, update those of its other paths that no longer exist."""
        content_id, known_file = file.identity.content_id, self._known_files.get(file.path)
        if content_id in self._relocated_content_ids or (known_file and known_file.content_id == content_id):
            return
        self._relocated_content_ids.add(content_id)
        states = classify_old_paths(self._index.list_files(content_id).values())
        self._queued_states |= states
        self._moved_paths.update(path for path, state in states.items() if state is None)

    def _remove_if_replaced(self, path: Path) -> None:
        """Remove a path that failed if it has other content now. One that cannot be read may be only offline."""
        if file := self._index.find_file(path):
            with suppress(MediaError):
                if identify_file(path, file.identity).content_id != file.content_id:
                    self._queued_states[path] = None

    def _write_queued_changes(self) -> None:
        if self._queued_links or self._queued_states:
            links, states = self._queued_links, self._queued_states
            self._queued_links, self._queued_states = [], {}
            self._index.update_files(links, states)


def _run_plan(captioner: Captioner, plans: Mapping[Path, AnalysisPlan], file: SourceFile) -> FileAnalysis:
    return analyze_file(captioner, plans[file.path], file)


def _create_record(file: SourceFile) -> FileRecord:
    return FileRecord(file.path, file.identity.content_id, file.identity.signature, get_device_id(file.path.parent))
