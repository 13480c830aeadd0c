"""Compute what the index stores for one file. This runs in a worker thread or on a Dask worker."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np

from video2text.captioning.analysis_options import AnalysisOptions
from video2text.captioning.captioner import Captioner
from video2text.captioning.segments import caption_shots
from video2text.media.file_jobs import SourceFile
from video2text.media.reader import open_media
from video2text.media.source import AudioOnlyError
from video2text.retrieval.database import NewShot
from video2text.retrieval.embeddings import compute_search_embeddings, embed_segment, select_shot_keywords
from video2text.retrieval.thumbnails import create_thumbnail
from video2text.transcription.transcriber import Transcript, transcribe_media


@dataclass(frozen=True)
class AnalysisPlan:
    """The part of a run's work that is not stored for a file yet.

    Attributes:
        options: The missing speech, on-screen text and endpoint captions.
        stored_ranges: The time ranges of the stored shots, or None if the shots must be computed.
        accepts_audio: Whether a file without video is valid.
    """

    options: AnalysisOptions
    stored_ranges: Sequence[tuple[float, float]] | None
    accepts_audio: bool


@dataclass(frozen=True)
class FileAnalysis:
    """The result of an `AnalysisPlan`.

    Attributes:
        shots: The non-blank shots, or None to keep the stored ones.
        transcript: The planned speech and on-screen text.
        endpoint_captions: The endpoint's answer for each shot, if it was planned.
        damage: What was wrong with the file, if only part of it could be read.
    """

    shots: list[NewShot] | None = None
    transcript: Transcript = field(default_factory=Transcript)
    endpoint_captions: Sequence[str | None] = ()
    damage: str | None = None


def analyze_file(captioner: Captioner, plan: AnalysisPlan, file: SourceFile) -> FileAnalysis:
    """Carry out `plan`. Raise `MediaError` if the file cannot be read."""
    analysis = FileAnalysis([] if plan.stored_ranges is None else None)
    audio_errors = (AudioOnlyError,) if plan.accepts_audio else ()
    if plan.stored_ranges is None:
        with suppress(*audio_errors):
            analysis = compute_shots(captioner, file)
    with suppress(*audio_errors):
        transcript = transcribe_media(file.path, plan.options)
        analysis = replace(analysis, transcript=transcript, damage=analysis.damage or transcript.damage)
    time_ranges = plan.stored_ranges or [(shot.start, shot.end) for shot in analysis.shots or ()]
    if plan.options.endpoint and time_ranges:
        from video2text.captioning.endpoint_captions import caption_time_ranges

        answers = caption_time_ranges(plan.options.endpoint, open_media(file.path), time_ranges, file.path)
        analysis = replace(analysis, endpoint_captions=list(answers))
    return analysis


def compute_shots(captioner: Captioner, file: SourceFile) -> FileAnalysis:
    """Caption and embed each non-blank shot of `file`."""
    source, shots = captioner.open(file.path), []
    for segment in caption_shots(captioner, source):
        embedding = embed_segment(segment, captioner.backbone)
        if embedding is None or segment.middle_frame is None:
            continue
        thumbnail, keywords = create_thumbnail(segment.middle_frame, segment.shape), select_shot_keywords(embedding)
        caption = segment.caption, segment.confidence
        shots.append(NewShot(segment.start, segment.end, *caption, embedding, embedding, thumbnail, keywords))
    search_embeddings = compute_search_embeddings(
        np.array([shot.image_embedding for shot in shots]), [(shot.start, shot.end) for shot in shots]
    )
    shots = [replace(shot, search_embedding=row) for shot, row in zip(shots, search_embeddings, strict=True)]
    return FileAnalysis(shots, damage=source.damage)
