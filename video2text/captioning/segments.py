"""Caption a long video segment by segment."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain, pairwise
from pathlib import Path

import numpy as np

from video2text.backbones.runner import get_stream_count
from video2text.captioning.analysis_options import AnalysisOptions
from video2text.captioning.caption import BLANK_CAPTION
from video2text.captioning.captioner import Captioner
from video2text.captioning.endpoint import Endpoint
from video2text.media.reader import Media, get_media_name
from video2text.media.segmentation import VideoSegment, segment_video, validate_interval
from video2text.media.shot_detection import detect_shots
from video2text.media.source import FrameSample, MediaSource
from video2text.runtime.parallel import map_ahead, prefetch_items
from video2text.runtime.tensors import pool_embeddings
from video2text.text.lexicon import compute_word_overlap
from video2text.transcription.alignment import TranscriptCursor
from video2text.transcription.timed_text import TimedText
from video2text.transcription.transcriber import Transcript, transcribe_media

_PREFETCH_COUNT = 4  # segments, so that decoding continues while the backbones load
_SECONDS_PER_FRAME = 2.25  # a short segment changes too little to justify inference on several frames
_MAX_EXACT_SECONDS = 30.0  # in a longer video, the time that token merging saves outweighs loading a second network
_SIMILAR_CAPTION_OVERLAP = 0.5
# The cosine similarity of two segments' embeddings at which they are merged.
_SIMILAR_CAPTION_THRESHOLD = 0.72
_SAME_SHOT_THRESHOLD = 0.80
_DIFFERENT_SHOT_THRESHOLD = 0.88
_MIN_WEIGHT_SECONDS = 1e-3


@dataclass(frozen=True)
class CaptionSegment:
    """A time range of a video, with its caption.

    Attributes:
        start: Seconds from the start of the file.
        end: Seconds from the start of the file.
        caption: The caption's text.
        confidence: As `Caption.confidence`.
        embedding: The pooled unit embedding of its frames, shape (width,). None if the segment is blank.
        middle_frame: Its middle frame, shape (size, size, 3). None if the segment is blank.
        shape: The video's display width and height.
        speech: The speech that is mostly within this segment, if it was requested.
        language: The file's main spoken language, if it has speech.
        on_screen_text: The text that first appears in this segment, if it was requested. It may stay for longer.
        is_audio_only: Whether the file has no video, so that `caption` describes nothing.
        damage: What was wrong with the file, as far as it had been read. The last segment's value is final.
    """

    start: float
    end: float
    caption: str
    confidence: float
    embedding: np.ndarray | None = field(default=None, repr=False, compare=False)
    middle_frame: np.ndarray | None = field(default=None, repr=False, compare=False)
    shape: tuple[int, int] = field(default=(1, 1), repr=False, compare=False)
    speech: tuple[TimedText, ...] = ()
    language: str | None = None
    on_screen_text: tuple[TimedText, ...] = ()
    is_audio_only: bool = field(default=False, repr=False)
    damage: str | None = field(default=None, repr=False, compare=False)

    @property
    def duration(self) -> float:
        return self.end - self.start


def describe_parts(
    captioner: Captioner,
    media: Media,
    *,
    every: float | None = None,
    beam: int | None = None,
    speech: bool | str = False,
    language: str | None = None,
    ocr: bool = False,
    endpoint: Endpoint | None = None,
) -> Iterator[CaptionSegment]:
    """Caption the shots of a video, splitting a long shot where it changes and merging similar neighbors.

    Args:
        captioner: The result of `load`.
        media: A path, or RGB uint8 frames of shape (frame_count, height, width, 3) or (height, width, 3).
        every: The length in seconds of fixed intervals to caption in place of shots.
        beam: The beam size; by default the model's own.
        speech: As for `Captioner.caption`. An audio file gets one segment for each segment of its speech.
        language: As for `Captioner.caption`.
        ocr: As for `Captioner.caption`. A shot with new text is not merged into the previous one.
        endpoint: The server that writes each segment's caption. `captioner` still decides which shots are merged.

    Returns:
        An iterator that yields each segment as soon as it is final. The segments cover the video without gaps.

    Raises:
        UsageError: An argument is out of range, or requires an extra that is not installed.
        MediaError: The file cannot be read. Iteration can raise this too.
    """
    validate_interval(every)
    captioner.resolve_beam_size(beam)
    transcript = transcribe_media(media, AnalysisOptions(speech, language, ocr, endpoint=endpoint))
    if transcript.is_audio_only:
        return _create_audio_segments(transcript)
    source = captioner.open(media)
    if every is None or source.is_still:
        shots = attach_transcript(caption_shots(captioner, source, beam), transcript)
        segments = _merge_neighbors(shots, _DIFFERENT_SHOT_THRESHOLD)
    else:
        approximate = source.duration > _MAX_EXACT_SECONDS
        intervals = _read_segments(captioner, source, every)
        if endpoint:
            segments = map(_create_placeholder, intervals)
        else:
            segments = (captioned for _, captioned in _caption_segments(captioner, intervals, beam, approximate))
        segments = attach_transcript(segments, transcript)
    if endpoint:
        segments = _caption_with_endpoint(segments, endpoint, source, get_media_name(media))
    return (replace(segment, damage=source.damage or transcript.damage) for segment in segments)


def collect_segments(describe_file: Callable[[Path], Iterator[CaptionSegment]], path: Path) -> list[CaptionSegment]:
    """Return a file's segments without their arrays, as the result of a job on a cluster."""
    return [replace(segment, embedding=None, middle_frame=None) for segment in describe_file(path)]


def caption_shots(captioner: Captioner, source: MediaSource, beam: int | None = None) -> Iterator[CaptionSegment]:
    """Yield each shot with its own caption, never merged with another shot.

    A long shot is split where its image and its caption both change. If that leaves one visible segment in the
    whole clip, it is captioned from the frames that `Captioner.caption` uses, so both give the same caption.
    """
    if source.is_still:
        sample = captioner.extractor.sample_frames(source)
        yield _caption_sample(captioner, sample, CaptionSegment(0.0, 0.0, "", 0.0, shape=sample.shape), beam)
        return
    approximate = source.duration > _MAX_EXACT_SECONDS
    with captioner.extractor.preload_backbones(source, approximate):
        captioner.extractor.get_frame_sampler().record_clip_sample(source)
        segments, is_single_segment = _peek_single_match(
            _read_segments(captioner, source), lambda segment: bool(segment.frames)
        )
    if is_single_segment:
        shots: Iterator[CaptionSegment] = map(_create_placeholder, segments)
    else:
        shots = _merge_within_shots(_caption_segments(captioner, segments, beam, approximate))
    shots, is_single_shot = _peek_single_match(shots, lambda shot: shot.middle_frame is not None)
    for shot in shots:
        if is_single_shot and shot.middle_frame is not None:
            damage = source.damage  # found by decoding every frame, so sampling must not replace it
            shot = _caption_sample(captioner, captioner.extractor.sample_frames(source), shot, beam)
            source.damage = damage or source.damage
        yield shot


def attach_transcript[Segment: CaptionSegment](
    segments: Iterator[Segment], transcript: Transcript
) -> Iterator[Segment]:
    """Give each item of `transcript` to one segment. The last segment also gets the speech after the video's end."""
    if not (transcript.speech or transcript.on_screen_text):
        yield from segments
        return
    cursor = TranscriptCursor(transcript)
    for segment, following in pairwise(chain(segments, [None])):
        if segment is not None:
            end = segment.end if following else math.inf
            speech, on_screen_text = cursor.pop_speech(end), cursor.pop_on_screen_text(end)
            yield replace(segment, speech=speech, language=transcript.language, on_screen_text=on_screen_text)


def _create_audio_segments(transcript: Transcript) -> Iterator[CaptionSegment]:
    template = CaptionSegment(
        0.0, 0.0, BLANK_CAPTION, 1.0, language=transcript.language, is_audio_only=True, damage=transcript.damage
    )
    boundaries = [0.0, *(item.start for item in transcript.speech[1:]), transcript.audio_duration]
    for index, (start, end) in enumerate(pairwise(boundaries)):
        yield replace(template, start=start, end=end, speech=transcript.speech[index : index + 1])


def _caption_with_endpoint(
    segments: Iterable[CaptionSegment], endpoint: Endpoint, source: MediaSource, media_name: object
) -> Iterator[CaptionSegment]:
    from video2text.captioning.endpoint_captions import caption_time_ranges

    segments = [replace(segment, middle_frame=None) for segment in segments]
    answers = caption_time_ranges(endpoint, source, [(item.start, item.end) for item in segments], media_name)
    for answer, segment in zip(answers, segments, strict=True):
        yield replace(segment, caption=answer or BLANK_CAPTION, confidence=math.nan if answer else 1.0)


def _read_segments(captioner: Captioner, source: MediaSource, every: float | None = None) -> Iterator[VideoSegment]:
    statistics = detect_shots(source.iter_frames(sparse=True), captioner.extractor.get_backbone().image_size)
    frame_count = captioner.extractor.get_frame_sampler().candidate_count
    return prefetch_items(segment_video(statistics, frame_count, every), _PREFETCH_COUNT)


def _peek_single_match[Item](items: Iterator[Item], predicate: Callable[[Item], bool]) -> tuple[Iterator[Item], bool]:
    """Return an iterator over all `items`, and whether at most one matches. Reads ahead to the second match."""
    head, match_count = [], 0
    for item in items:
        head.append(item)
        match_count += predicate(item)
        if match_count > 1:
            break
    return chain(head, items), match_count <= 1


def _create_placeholder(segment: VideoSegment) -> CaptionSegment:
    """Return the segment's times and middle frame, with the blank caption."""
    middle_frame = segment.frames[len(segment.frames) // 2] if segment.frames else None
    return CaptionSegment(segment.start, segment.end, BLANK_CAPTION, 1.0, None, middle_frame, segment.shape)


def _caption_segments(
    captioner: Captioner, segments: Iterable[VideoSegment], beam: int | None, approximate: bool
) -> Iterator[tuple[VideoSegment, CaptionSegment]]:
    """Caption a segment on each of the backbone's streams, and run the beam search of another meanwhile."""
    return map_ahead(
        lambda item: (item, _caption_segment(captioner, item, beam, approximate)), segments, get_stream_count() + 1
    )


def _caption_segment(
    captioner: Captioner, segment: VideoSegment, beam: int | None, approximate: bool
) -> CaptionSegment:
    placeholder = _create_placeholder(segment)
    if not segment.frames:
        return placeholder
    sample = captioner.extractor.get_frame_sampler().sample_segment(segment.frames)
    max_frame_count = max(1, math.ceil(placeholder.duration / _SECONDS_PER_FRAME))
    return _caption_sample(captioner, sample, placeholder, beam, max_frame_count, approximate)


def _caption_sample(
    captioner: Captioner,
    sample: FrameSample,
    segment: CaptionSegment,
    beam: int | None,
    max_frame_count: int | None = None,
    approximate: bool = False,
) -> CaptionSegment:
    """Return `segment` with the caption and the embedding of `sample`."""
    features = captioner.extractor.extract_features(sample, max_frame_count, approximate)
    caption = captioner.generate_caption(features, beam)
    segment = replace(segment, caption=caption.text, confidence=caption.confidence)
    if features is None:
        return replace(segment, embedding=None, middle_frame=None)
    middle_frame = sample.frames[0] if segment.middle_frame is None else segment.middle_frame
    return replace(segment, embedding=pool_embeddings(features["features"]), middle_frame=middle_frame)


def _merge_within_shots(segments: Iterable[tuple[VideoSegment, CaptionSegment]]) -> Iterator[CaptionSegment]:
    pending = None
    for segment, current in segments:
        if pending and segment.begins_shot:
            yield pending
            pending = None
        if pending and _should_merge_segments(pending, current, _SAME_SHOT_THRESHOLD):
            current = _merge_segments(pending, current)
        elif pending:
            yield pending
        pending = current
    if pending:
        yield pending


def _merge_neighbors(segments: Iterator[CaptionSegment], threshold: float) -> Iterator[CaptionSegment]:
    if (pending := next(segments, None)) is None:
        return
    for segment in segments:
        if _should_merge_segments(pending, segment, threshold):
            pending = _merge_segments(pending, segment)
        else:
            yield pending
            pending = segment
    yield pending


def _should_merge_segments(first: CaptionSegment, second: CaptionSegment, threshold: float) -> bool:
    """Return True if the captions are equal, or if the embeddings' cosine similarity reaches `threshold`.

    A lower threshold applies if the captions share most content words, as a model rewords one scene in several ways.
    """
    if second.on_screen_text:  # slides look alike, but each has its own text
        return False
    if first.caption == second.caption:
        return True
    if first.embedding is None or second.embedding is None or BLANK_CAPTION in (first.caption, second.caption):
        return False
    if compute_word_overlap(first.caption, second.caption) >= _SIMILAR_CAPTION_OVERLAP:
        threshold = _SIMILAR_CAPTION_THRESHOLD
    return bool(first.embedding @ second.embedding >= threshold)


def _merge_segments(first: CaptionSegment, second: CaptionSegment) -> CaptionSegment:
    """Join two segments under the caption with the higher product of confidence and square root of duration."""
    dominant = max(first, second, key=lambda segment: segment.confidence * math.sqrt(segment.duration))
    merged = replace(
        dominant,
        start=first.start,
        end=second.end,
        speech=first.speech + second.speech,
        on_screen_text=first.on_screen_text + second.on_screen_text,
    )
    if first.embedding is None or second.embedding is None:
        return merged
    weights = np.array([first.duration, second.duration]) + _MIN_WEIGHT_SECONDS
    return replace(merged, embedding=pool_embeddings(np.stack([first.embedding, second.embedding]), weights))
