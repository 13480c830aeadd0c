"""Cosine similarity of sentence embeddings from all-MiniLM-L6-v2."""

from collections.abc import Sequence
from statistics import fmean


def compute_clip_similarities(hypotheses: Sequence[str], references: Sequence[str]) -> list[float]:
    """Compute the highest cosine similarity to any of one clip's `references`, for each hypothesis. Empty scores 0."""
    from video2text.backbones.text_encoder import embed_with_minilm

    if not any(hypotheses):
        return [0.0] * len(hypotheses)
    embeddings = embed_with_minilm([*hypotheses, *references])
    best = (embeddings[: len(hypotheses)] @ embeddings[len(hypotheses) :].T).max(axis=1)
    return [100 * float(cosine) if text else 0.0 for text, cosine in zip(hypotheses, best, strict=True)]


def compute_embedding_similarity(hypotheses: Sequence[str], references: Sequence[Sequence[str]]) -> float:
    """Compute the mean of `compute_clip_similarities` over clips, with one hypothesis for each."""
    return fmean(
        compute_clip_similarities([hypothesis], clip_references)[0]
        for hypothesis, clip_references in zip(hypotheses, references, strict=True)
    )
