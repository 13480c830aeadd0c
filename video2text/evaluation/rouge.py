"""ROUGE-L (Lin, 2004)."""

from collections.abc import Sequence

from video2text.text.ngrams import Tokens


def compute_rouge_l(hypothesis: Tokens, references: Sequence[Tokens], beta: float = 1.2) -> float:
    """Compute the F-measure of the best precision and the best recall of the longest common subsequence."""
    position_masks: dict[str, int] = {}
    for position, token in enumerate(hypothesis):
        position_masks[token] = position_masks.get(token, 0) | 1 << position
    lengths = [_compute_lcs_length(position_masks, len(hypothesis), reference) for reference in references]
    if not any(lengths):
        return 0.0
    precision = max(lengths) / len(hypothesis)
    recall = max(length / len(reference) for length, reference in zip(lengths, references, strict=True) if reference)
    return 100 * (1 + beta**2) * precision * recall / (recall + beta**2 * precision)


def _compute_lcs_length(position_masks: dict[str, int], hypothesis_length: int, reference: Tokens) -> int:
    """Run the bit-parallel dynamic program, in which each zero bit of `row` is an increment of the LCS length."""
    row = all_ones = (1 << hypothesis_length) - 1
    for token in reference:
        matches = row & position_masks.get(token, 0)
        row = ((row + matches) | (row - matches)) & all_ones
    return hypothesis_length - row.bit_count()
