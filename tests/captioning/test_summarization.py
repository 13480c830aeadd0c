"""Summaries of caption segments."""

import pytest

from video2text.captioning.caption import BLANK_CAPTION
from video2text.captioning.segments import CaptionSegment
from video2text.captioning.summarization import summarize_segments


def test_summary_drops_near_duplicates_and_adds_nothing():
    captions = "a man is cutting an onion", BLANK_CAPTION, "a man is cutting an onion slowly", "people are eating"
    segments = [CaptionSegment(index, index + 1, caption, 0.5) for index, caption in enumerate(captions)]
    assert summarize_segments(segments) == "A man is cutting an onion. People are eating."


@pytest.mark.slow
def test_t5_summary_uses_only_caption_words():
    captions = "a man is cutting an onion", "a woman is frying eggs in a pan", "people are eating at a table"
    summary = summarize_segments(
        [CaptionSegment(index, index + 1, caption, 0.5) for index, caption in enumerate(captions)], "t5"
    )
    assert set() < set(summary.lower().replace(".", "").split()) <= set(" ".join(captions).split())
