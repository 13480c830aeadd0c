"""The Python API of an index: add files, search, cluster and correct."""

import os
import threading
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Self

from video2text.errors import MediaError, UsageError
from video2text.media.discovery import PathArgument, PathArguments, resolve_path
from video2text.media.reader import Media
from video2text.retrieval.corrected_shots import embed_correction
from video2text.retrieval.corrections import (
    Correction,
    CorrectionStore,
    match_corrections,
    normalize_caption,
    normalize_time_range,
)
from video2text.retrieval.database import Index, Shot
from video2text.retrieval.embeddings import QUERY_FRAME_COUNT, embed_media, embed_sentence
from video2text.retrieval.hits import Hit
from video2text.retrieval.identification import identify_unchanged_files, refresh_identity
from video2text.retrieval.ranking import Ranker
from video2text.retrieval.thumbnails import decode_thumbnail
from video2text.retrieval.transcripts import TranscriptStore
from video2text.runtime.cancellation import JobCancelled, check_cancelled, create_job_context
from video2text.transcription.transcriber import Transcript

if TYPE_CHECKING:
    from video2text.captioning.captioner import Captioner
    from video2text.captioning.endpoint import Endpoint
    from video2text.retrieval.clustering import Cluster
    from video2text.retrieval.indexer import IndexProgress

_MAX_ROW_COUNT = 2**61  # the sum of two stays within an SQLite integer


class Library:
    """An index of videos and images. It is a context manager, and threads may share it.

    Args:
        folder: The index directory. An index of an earlier format is migrated.
        create: Whether to create the index if it does not exist.

    Raises:
        StoreError: The index is missing, damaged or of a newer format.
    """

    def __init__(self, folder: PathArgument = "video_index", create: bool = False) -> None:
        self.index = Index(Path(folder), create)
        self.corrections = CorrectionStore(self.index.connection)
        self.transcripts = TranscriptStore(self.index.connection)
        self._ranker = Ranker(self.index, self.corrections)
        if self.index.connection.migrated_version == 1:
            identify_unchanged_files(self.index)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.index.close()

    def add(
        self,
        paths: PathArguments,
        model: PathArgument | Captioner | None = None,
        *,
        speech: bool | str = False,
        language: str | None = None,
        ocr: bool = False,
        endpoint: Endpoint | None = None,
        scheduler: str | None = None,
        on_progress: Callable[[IndexProgress], object] | None = None,
        cancel_event: threading.Event | None = None,
    ) -> list[MediaError]:
        """Index the new and modified files under `paths`, and remove the deleted ones, as the `index` command does.

        Args:
            paths: One file or directory, or several.
            model: As for `load`, or its result.
            speech: As for `Captioner.caption`. For a file that is already indexed, only what is missing is computed.
            language: As for `Captioner.caption`.
            ocr: As for `Captioner.caption`.
            endpoint: The server that writes each shot's caption.
            scheduler: The address of a Dask scheduler.
            on_progress: Called in this thread before the first pending file, and after each one.
            cancel_event: Set it from any thread to stop. The finished files are kept.

        Returns:
            An error for each file or directory that failed.
        """
        from video2text.captioning.analysis_options import AnalysisOptions
        from video2text.captioning.captioner import load
        from video2text.retrieval.indexer import Indexer, IndexProgress

        options = AnalysisOptions(speech, language, ocr, endpoint=endpoint)
        captioner = load(model) if model is None or isinstance(model, str | os.PathLike) else model
        indexer = Indexer(self.index, captioner, paths, options)
        errors, total_count = list(indexer.discovery.failures), len(indexer.pending_paths)

        def report_progress(progress: IndexProgress) -> None:
            if on_progress:
                on_progress(progress)
            check_cancelled()

        def update_index() -> None:
            report_progress(IndexProgress(0, total_count))
            with closing(indexer.update_index(scheduler)) as outcomes:
                for done_count, outcome in enumerate(outcomes, 1):
                    error = outcome.error
                    if error and indexer.discovery.skip_if_audio_only(outcome.path, error):
                        error = None
                    if error:
                        errors.append(error)
                    report_progress(IndexProgress(done_count, total_count, outcome.path, error))

        if cancel_event is None:
            update_index()
        else:
            with suppress(JobCancelled):
                create_job_context(cancel_event).run(update_index)
        return errors

    def search(self, sentence: str, top: int = 10, *, offset: int = 0) -> list[Hit]:
        """Find shots by their image, caption, keywords, corrections, speech, on-screen text and file name.

        Args:
            sentence: A description of what to find, or words that are spoken or written.
            top: The maximum number of hits.
            offset: The number of better hits to skip.

        Returns:
            The hits, best first. If nothing matches, all have `is_weak` set.
        """
        if not sentence.strip():
            raise UsageError("the query is empty")
        return self._ranker.rank_by_text(sentence, embed_sentence(sentence), *_validate_page(top, offset))

    def search_like(self, media: Media, top: int = 10, *, offset: int = 0) -> list[Hit]:
        """Find the shots that look most like an image or a clip.

        Args:
            media: A path, or RGB uint8 frames of shape (frame_count, height, width, 3) or (height, width, 3).
            top: The maximum number of hits.
            offset: The number of better hits to skip.

        Returns:
            The hits, best first.
        """
        return self._ranker.rank_by_image(embed_media(media, QUERY_FRAME_COUNT), *_validate_page(top, offset))

    def search_like_shot(self, shot_id: int, top: int = 10, *, offset: int = 0) -> list[Hit]:
        """Find the other shots that look most like a stored one. No file is read and no model is run.

        Args:
            shot_id: The `id` of a shot.
            top: The maximum number of hits.
            offset: The number of better hits to skip.

        Returns:
            The hits, best first.

        Raises:
            UsageError: There is no such shot.
        """
        embedding = self.index.get_image_embedding(shot_id) if 0 < shot_id < _MAX_ROW_COUNT else None
        if embedding is None:
            raise UsageError(f"there is no shot with id {shot_id}")
        return self._ranker.rank_by_image(embedding, *_validate_page(top, offset), excluded_shot_id=shot_id)

    def export_hit(self, hit: Hit, directory: PathArgument) -> Path:
        """Cut a hit out of its file, as `search --export` does.

        Args:
            hit: A result of a search in this library.
            directory: The output directory. It is created if it does not exist.

        Returns:
            The MP4 or M4A file that was written, or the copy of a still image.

        Raises:
            MediaError: The file is missing, unreadable, or modified since it was indexed.
        """
        from video2text.retrieval.hit_export import export_hit

        if self._identify_content(hit.shot.path) != hit.shot.content_id:
            raise MediaError(f"{hit.shot.path}: modified since it was indexed; run `video2text index` again")
        return export_hit(hit, Path(directory))

    def list_shots(self, offset: int = 0, limit: int = 100) -> list[Shot]:
        """List a page of all shots, with corrections applied.

        Args:
            offset: The number of shots to skip.
            limit: The maximum number of shots.

        Returns:
            The shots, ordered by path and start.
        """
        limit, offset = _validate_page(limit, offset)
        return list(map(self._ranker.correct_shot, self.index.list_visible_shots(offset, limit)))

    def read_transcript(self, path: PathArgument) -> Transcript:
        """Read the stored speech and on-screen text of a file.

        Args:
            path: A file whose content is indexed.

        Returns:
            Its `speech`, `language` and `on_screen_text`, which are empty unless they were requested from `add`.
        """
        return self.transcripts.read_transcript(self._identify_content(resolve_path(Path(path))))

    def clusters(self, count: int | None = None) -> list[Cluster]:
        """Cluster the shots by their images.

        Args:
            count: The number of clusters. By default it is selected by silhouette score.

        Returns:
            Named clusters, largest first.
        """
        from video2text.retrieval.clustering import cluster_shots

        if count is not None and count < 0:
            raise UsageError(f"count must be at least 1, got {count}")
        shot_ids, embeddings = self.index.load_embeddings("image_embeddings")
        return cluster_shots(shot_ids, embeddings, self.list_shots(limit=_MAX_ROW_COUNT), count)

    def add_correction(
        self,
        path: PathArgument,
        caption: str,
        start: float | None = None,
        end: float | None = None,
        *,
        name: PathArgument | None = None,
        model: PathArgument | None = None,
    ) -> Correction:
        """Store a caption for a file's content, replacing any correction of the same target.

        Args:
            path: A video or an image. It need not be indexed yet.
            caption: The text, of 1 to 1,000 characters.
            start: The start of a time range in seconds. Omit both times to correct the whole file.
            end: The end of the time range in seconds.
            name: What to list the correction under while the file is not in the library; by default `path`.
            model: As for `delete_correction`.

        Returns:
            The stored correction.

        Raises:
            UsageError: `caption`, `start` or `end` is invalid.
            MediaError: The file is not a readable video or image.
        """
        path = resolve_path(Path(path))
        caption, time_range = normalize_caption(caption), normalize_time_range(path, start, end)
        content_id = self._identify_content(path)
        correction = self.corrections.add_correction(content_id, Path(name or path), caption, time_range)
        if self.index.list_copies(content_id):
            embed_correction(self.corrections, correction)  # so that the next search does not wait for it
        self._restore_discarded_captions(content_id, model)
        return correction

    def list_corrections(self, path: PathArgument | None = None) -> list[Correction]:
        """List corrections, including those of uploads and of files that are no longer in the library.

        Args:
            path: A file, to list only the corrections of its content.

        Returns:
            The corrections, oldest first.
        """
        content_id = None if path is None else self._identify_content(resolve_path(Path(path)))
        corrections = self.corrections.list_corrections(content_id)
        return list(map(self._update_path, corrections))

    def delete_correction(self, correction_id: int, model: PathArgument | None = None) -> None:
        """Delete a correction, so that the model's caption applies again.

        Args:
            correction_id: The `id` of a correction.
            model: As for `load`. It is used only if an index of format 1 discarded the model's caption.

        Raises:
            UsageError: There is no such correction.
        """
        correction = self.corrections.delete_correction(correction_id)
        if correction is None:
            raise UsageError(f"there is no correction with id {correction_id}")
        self._restore_discarded_captions(correction.content_id, model)

    def find_readable_copy(self, content_id: str) -> Path | None:
        """Return an indexed path that has this content now, or None."""
        for file in self.index.list_copies(content_id):
            with suppress(MediaError):
                if refresh_identity(file.path, file.identity).content_id == content_id:
                    return file.path
        return None

    def _identify_content(self, path: Path) -> str:
        file = self.index.find_file(path)
        if file and not path.exists():
            return file.content_id
        return refresh_identity(path, file.identity if file else None).content_id

    def _update_path(self, correction: Correction) -> Correction:
        paths = [file.path for file in self.index.list_copies(correction.content_id)]
        return replace(correction, path=paths[0]) if paths and correction.path not in paths else correction

    def _restore_discarded_captions(self, content_id: str, model: PathArgument | None) -> None:
        """Caption the shots that would show the text of a format 1 correction that no longer exists.

        The caption is of the thumbnail, which works while the file is offline. The next `index` run reads the file.
        """
        from video2text.captioning.captioner import load

        corrections = self.corrections.list_corrections(content_id)
        matches = match_corrections(self.index.list_shots(content_id), corrections)
        corrected_ids = {shot.id for shot, correction in matches if correction}
        captions = {correction.caption for correction in corrections}
        restored_shots = []
        for shot in self.index.list_shots(content_id, overwritten_only=True):
            thumbnail = self.index.get_thumbnail(shot.id)
            if thumbnail and shot.id not in corrected_ids and shot.caption not in captions:
                caption = load(model).caption(decode_thumbnail(thumbnail))
                restored_shots.append(replace(shot, caption=caption.text, confidence=caption.confidence))
        if restored_shots:
            self.index.restore_captions(restored_shots)


def _validate_page(size: int, offset: int) -> tuple[int, int]:
    """Return the page's size and offset, limited to what SQLite accepts. A negative size is an empty page."""
    if offset < 0:
        raise UsageError(f"offset must be at least 0, got {offset}")
    return min(max(size, 0), _MAX_ROW_COUNT), min(offset, _MAX_ROW_COUNT)
