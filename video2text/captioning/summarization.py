"""Summarize a video's caption segments in a short paragraph."""

import math
from collections.abc import Sequence
from dataclasses import replace

from video2text.captioning.caption import BLANK_CAPTION
from video2text.captioning.segments import CaptionSegment
from video2text.text.lexicon import compute_word_overlap
from video2text.transcription.timed_text import SENTENCE_ENDINGS

_SUMMARY_SENTENCE_COUNT = 6
_T5_INPUT_SENTENCE_COUNT = 30
_DUPLICATE_WORD_OVERLAP = 0.6


def summarize_segments(segments: Sequence[CaptionSegment], method: str = "join") -> str:
    """Return a paragraph. `join` quotes the most prominent captions in order; `t5` has T5-base shorten them."""
    distinct_segments = _merge_duplicate_captions(segments)
    if not distinct_segments:
        return _format_sentence(BLANK_CAPTION)
    if method != "t5":
        return _join_prominent_captions(distinct_segments, _SUMMARY_SENTENCE_COUNT)
    from video2text.captioning.t5 import summarize_text

    summary = summarize_text(_join_prominent_captions(distinct_segments, _T5_INPUT_SENTENCE_COUNT))
    return " ".join(_format_sentence(sentence) for sentence in summary.split(".") if sentence.strip())


def _merge_duplicate_captions(segments: Sequence[CaptionSegment]) -> list[CaptionSegment]:
    """Drop blank segments and near-duplicate captions. A duplicate's duration is added to the first occurrence."""
    kept: list[CaptionSegment] = []
    for segment in segments:
        for index, earlier in enumerate(kept):
            if compute_word_overlap(earlier.caption, segment.caption) > _DUPLICATE_WORD_OVERLAP:
                kept[index] = replace(earlier, end=earlier.end + segment.duration)
                break
        else:
            if segment.caption != BLANK_CAPTION:
                kept.append(segment)
    return kept


def _join_prominent_captions(segments: list[CaptionSegment], count: int) -> str:
    """Join the `count` captions with the highest confidence-weighted duration, in chronological order."""
    ranked = sorted(segments, key=lambda segment: -segment.duration * (0.5 + _get_confidence(segment)))
    selected = sorted(ranked[:count], key=lambda segment: segment.start)
    return " ".join(_format_sentence(segment.caption) for segment in selected)


def _get_confidence(segment: CaptionSegment) -> float:
    return 0.0 if math.isnan(segment.confidence) else segment.confidence


def _format_sentence(caption: str) -> str:
    caption = caption.strip()
    ending = "" if caption.endswith(SENTENCE_ENDINGS) else "."
    return f"{caption[:1].upper()}{caption[1:]}{ending}"
