"""The caption, the timeline and the transcript of an open file: from the index, from the entry's cache, or computed."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain
from typing import cast

from video2text.captioning.caption import BLANK_CAPTION, Caption
from video2text.captioning.segments import CaptionSegment, attach_transcript, describe_parts
from video2text.media.source import AudioOnlyError
from video2text.retrieval.corrections import Correction, find_whole_file_correction, match_corrections
from video2text.retrieval.embeddings import embed_segment, select_shot_keywords
from video2text.retrieval.library import Library
from video2text.transcription.transcriber import Transcript, TranscriptionOptions, transcribe_media
from video2text.web.media_store import MediaEntry
from video2text.web.messages import JsonObject
from video2text.web.server_state import ServerState
from video2text.writers.records import build_caption_record, build_segment_record

PLAYABLE_MIME_TYPES = {".mp4": "video/mp4", ".m4v": "video/mp4", ".mov": "video/mp4", ".webm": "video/webm"}

_MAX_NATIVE_START_SECONDS = 0.1  # a browser plays a file on the container's clock, and the timeline starts at zero
_CAPTION_COUNT = 4
_KEYWORD_COUNT = 5


@dataclass(frozen=True)
class PageSegment(CaptionSegment):
    """A segment with what the page shows beside it. `is_calibrated` applies to its `confidence`."""

    keywords: tuple[str, ...] = ()
    is_calibrated: bool = False
    is_corrected: bool = False


class Description:
    """Describes one entry for the duration of one request."""

    def __init__(self, state: ServerState, entry: MediaEntry) -> None:
        self.entry = entry
        self._state, self._content_id = state, entry.identity.content_id

    def caption_file(self, keyword_count: int = 0) -> JsonObject:
        """Return the model's caption and the file's properties, without anything that is stored."""
        captioner, path = self._state.captioner, self.entry.path
        with self.entry.rename_in_errors():
            source = captioner.open(path)
            caption = captioner.caption(path, top=_CAPTION_COUNT, keywords=keyword_count)
        return build_caption_record(self.entry.name, caption, ["keywords"] if keyword_count else []) | {
            "calibrated": self._state.is_calibrated and caption.text != BLANK_CAPTION,
            "still": source.is_still,
            "damage": caption.damage,
            "duration": caption.duration,
            "native": path.suffix.lower() in PLAYABLE_MIME_TYPES and source.origin < _MAX_NATIVE_START_SECONDS,
        }

    def describe_file(self) -> JsonObject:
        """Return the cached result of `caption_file`, with the entry's id and its whole-file correction."""
        if self.entry.record is None:
            try:
                self.entry.record = self.caption_file(_KEYWORD_COUNT)
            except AudioOnlyError:
                if self.entry.is_upload:
                    raise
                self.entry.record = self._describe_audio_file()
        record = self.entry.record | {
            "id": self.entry.id,
            "content": self._content_id,
            "transcribed": self.list_transcribed_options(),
        }
        if correction := find_whole_file_correction(self.list_corrections()):
            record["correction"] = correction.caption
        return record

    def list_corrections(self) -> list[Correction]:
        return self._state.list_corrections(self._content_id)

    def transcribe(self, option: str) -> None:
        """Compute the transcript for `option`, "speech" or "ocr", and keep it in the entry."""
        options = TranscriptionOptions(speech=option == "speech", ocr=option == "ocr")
        if option not in self._get_transcripts():
            with self.entry.rename_in_errors():
                self.entry.transcripts[option] = transcribe_media(self.entry.path, options)

    def list_transcribed_options(self) -> list[str]:
        return list(self._get_transcripts())

    def iter_segments(self) -> Iterator[PageSegment]:
        """Yield the corrected segments, with any transcript, as they become ready."""
        with self.entry.rename_in_errors():
            segments = self._attach_transcripts(self._iter_model_segments())
            for segment, correction in match_corrections(segments, self.list_corrections()):
                yield replace(cast(PageSegment, segment), is_corrected=correction is not None)

    def iter_segment_records(self) -> Iterator[JsonObject]:
        options = self.list_transcribed_options()
        for segment in self.iter_segments():
            yield build_segment_record(self.entry.name, segment, options) | {
                "keywords": segment.keywords,
                "calibrated": segment.is_calibrated and segment.caption != BLANK_CAPTION,
                "corrected": segment.is_corrected,
            }

    def _describe_audio_file(self) -> JsonObject:
        speech = self._get_transcripts().get("speech", Transcript()).speech
        duration = speech[-1].end if speech else 0.0
        properties = {"calibrated": False, "still": False, "audio": True, "native": True, "damage": None}
        return build_caption_record(self.entry.name, Caption(BLANK_CAPTION, 1.0)) | properties | {"duration": duration}

    def _get_transcripts(self) -> dict[str, Transcript]:
        """Return a transcript for each of "speech" and "ocr" that has been run."""
        transcripts = dict(self.entry.transcripts)
        if library := self._state.find_library():
            options = {"speech", "ocr"} & library.transcripts.get_identities(self._content_id).keys()
            if options:
                transcripts |= dict.fromkeys(options, library.transcripts.read_transcript(self._content_id))
        return dict(sorted(transcripts.items(), reverse=True))

    def _attach_transcripts(self, segments: Iterator[PageSegment]) -> Iterator[PageSegment]:
        transcripts = self._get_transcripts()
        spoken, displayed = (transcripts.get(option, Transcript()) for option in ("speech", "ocr"))
        first = next(segments, None)
        if first is None and spoken.speech:  # the index has no shots for an audio file or a blank video
            first = PageSegment(0.0, spoken.speech[-1].end, BLANK_CAPTION, 1.0, is_audio_only=True)
        if first:
            transcript = replace(spoken, on_screen_text=displayed.on_screen_text)
            yield from attach_transcript(chain([first], segments), transcript)

    def _iter_model_segments(self) -> Iterator[PageSegment]:
        """Yield the indexed shots of the entry's content, or else caption the upload and cache the result."""
        library = self._state.find_library()
        indexed_segments = self._list_indexed_segments(library) if library else []
        if indexed_segments or not self.entry.is_upload:
            yield from indexed_segments
        elif self.entry.segments is not None:
            yield from self.entry.segments
        else:
            segments = []
            for segment in describe_parts(self._state.captioner, self.entry.path):
                segments.append(self._convert_segment(segment))
                yield segments[-1]
            self.entry.segments = segments

    def _list_indexed_segments(self, library: Library) -> list[PageSegment]:
        is_own_model = library.index.get_model(self._content_id) == self._state.captioner.identity
        if self.entry.is_upload and not is_own_model:
            return []
        is_calibrated = is_own_model and self._state.is_calibrated
        return [
            PageSegment(s.start, s.end, s.caption, s.confidence, keywords=s.keywords, is_calibrated=is_calibrated)
            for s in library.index.list_shots(self._content_id)
        ]

    def _convert_segment(self, segment: CaptionSegment) -> PageSegment:
        """Replace the segment's arrays by its keywords."""
        embedding = embed_segment(segment, self._state.captioner.backbone)
        keywords = () if embedding is None else select_shot_keywords(embedding)
        fields = segment.start, segment.end, segment.caption, segment.confidence
        return PageSegment(*fields, keywords=keywords, is_calibrated=self._state.is_calibrated)
