"""The JSON objects of `predict` and `timeline`."""

import math
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from video2text.captioning.caption import Caption
    from video2text.captioning.segments import CaptionSegment

type Record = dict[str, Any]

KEYS_BY_OPTION = {"keywords": ("keywords",), "speech": ("language", "speech"), "ocr": ("text",)}
"""The keys that each key of `AnalysisOptions.get_identities` adds."""


def build_caption_record(path: Path | str, caption: Caption, options: Collection[str] = ()) -> Record:
    """Return the object that `predict --json` prints. `options` are the requested keys of `KEYS_BY_OPTION`."""
    record: Record = {"path": str(path), "caption": caption.text, "confidence": _convert_confidence(caption.confidence)}
    if caption.alternatives:
        record["alternatives"] = [
            {"caption": other.text, "confidence": other.confidence} for other in caption.alternatives
        ]
    if "keywords" in options:
        record["keywords"] = list(caption.keywords)
    return record | _build_transcript_fields(caption, options)


def build_segment_record(path: Path | str, segment: CaptionSegment, options: Collection[str] = ()) -> Record:
    """Return the object that `timeline --format json` prints."""
    return {
        "path": str(path),
        "start": round(segment.start, 3),
        "end": round(segment.end, 3),
        "caption": segment.caption,
        "confidence": _convert_confidence(segment.confidence),
    } | _build_transcript_fields(segment, options)


def _build_transcript_fields(result: Caption | CaptionSegment, options: Collection[str]) -> Record:
    fields: Record = {}
    if "speech" in options:
        fields |= {"language": result.language, "speech": [item.to_record() for item in result.speech]}
    if "ocr" in options:
        fields["text"] = [item.to_record() for item in result.on_screen_text]
    return fields


def _convert_confidence(confidence: float) -> float | None:
    """Round a confidence. An endpoint's is NaN, which JSON cannot represent."""
    return None if math.isnan(confidence) else round(confidence, 4)
