"""Select keywords for a clip or a shot from its SigLIP embedding: objects, places and actions.

`scripts/build_keywords.py` derives a linear classifier for each label from its text embedding, and calibrates them.
"""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from video2text.runtime.tensors import l2_normalize

TABLE_PATH = Path(__file__).with_name("keywords.npz")


@dataclass(frozen=True)
class KeywordTable:
    """The vocabulary and its classifiers. A label applies to an embedding if `weights @ embedding > thresholds`.

    Attributes:
        labels: Shape (label_count,), lower-case strings.
        weights: Shape (label_count, 768).
        thresholds: Shape (label_count,).
    """

    labels: np.ndarray
    weights: np.ndarray
    thresholds: np.ndarray


@cache
def load_keyword_table() -> KeywordTable:
    """Load the packaged table."""
    with np.load(TABLE_PATH) as arrays:
        return KeywordTable(arrays["labels"], arrays["weights"].astype(np.float32), arrays["thresholds"])


def select_keywords(embedding: np.ndarray, count: int) -> tuple[str, ...]:
    """Select the labels that exceed their calibrated thresholds.

    Args:
        embedding: The pooled SigLIP embedding of a clip's frames, of shape (768,).
        count: The maximum number of keywords.

    Returns:
        Up to `count` labels, the most certain first. There may be none.
    """
    if not count:
        return ()
    table = load_keyword_table()
    margins = table.weights @ l2_normalize(embedding.astype(np.float32)) - table.thresholds
    best_indices = np.argsort(-margins, kind="stable")[:count]
    return tuple(table.labels[best_indices[margins[best_indices] > 0]].tolist())
