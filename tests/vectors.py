"""Compare the outputs of two implementations of a network."""

from video2text.runtime.tensors import l2_normalize


def compute_cosines(first, second):
    """Return the cosine similarity of each pair of vectors along the last axis."""
    return (l2_normalize(first) * l2_normalize(second)).sum(axis=-1)
