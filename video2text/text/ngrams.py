"""N-gram counts, used by the caption metrics and by minimum Bayes risk reranking."""

from collections import Counter
from collections.abc import Sequence

type Tokens = Sequence[str]

NGRAM_ORDERS = 1, 2, 3, 4


def count_ngrams[Token](tokens: Sequence[Token], order: int) -> Counter[tuple[Token, ...]]:
    """Count each run of `order` consecutive tokens."""
    return Counter(zip(*(tokens[start:] for start in range(order)), strict=False))
