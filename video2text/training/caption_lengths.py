"""Filter captions by length, and report what that drops."""

import logging
from collections import Counter
from pathlib import Path

import numpy as np

from video2text.annotations.matching import format_name_list
from video2text.errors import LabelError
from video2text.models.configs import ModelConfig
from video2text.text.tokenizer import tokenize_caption

log = logging.getLogger(__name__)

_SPECIAL_TOKEN_COUNT = 2
_MIN_KEPT_FRACTION = _MAX_EMPTIED_FRACTION = 0.3


def filter_captions_by_length(references: dict[str, list[str]], config: ModelConfig) -> dict[str, list[list[str]]]:
    """Tokenize each clip's captions, and keep those of `min_tokens` to `max_tokens` tokens."""
    minimum, maximum = config.min_tokens, config.max_tokens
    captions: dict[str, list[list[str]]] = {}
    length_counts: Counter[int] = Counter()
    for name, texts in references.items():
        token_lists = list(map(tokenize_caption, texts))
        length_counts.update(len(tokens) + _SPECIAL_TOKEN_COUNT for tokens in token_lists)
        captions[name] = [tokens for tokens in token_lists if minimum <= len(tokens) + _SPECIAL_TOKEN_COUNT <= maximum]

    total_count, kept_count = length_counts.total(), sum(map(len, captions.values()))
    short_count = sum(count for length, count in length_counts.items() if length < minimum)
    log.info(
        "Kept %d of %d captions: %d have under %d tokens and %d over %d, counting <bos> and <eos>",
        *(kept_count, total_count, short_count, minimum, total_count - kept_count - short_count, maximum),
    )
    if emptied_names := [Path(name).name for name in references if not captions[name]]:
        log.warning("%d clips have no caption of that length: %s", len(emptied_names), format_name_list(emptied_names))
    if kept_count < _MIN_KEPT_FRACTION * total_count or len(emptied_names) > _MAX_EMPTIED_FRACTION * len(references):
        shortest, longest = np.quantile(list(length_counts.elements()), [0.02, 0.98], method="nearest")
        flags = f"--min-tokens {max(3, min(minimum, shortest))} --max-tokens {max(maximum, longest)}"
        message = f"too few captions have {minimum}–{maximum} tokens; use {flags}"
        if not kept_count:
            raise LabelError(message)
        log.warning("%s", message)
    return captions
