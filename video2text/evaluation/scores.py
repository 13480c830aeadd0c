"""The n-gram metrics of a corpus of untokenized captions."""

from collections.abc import Sequence
from statistics import fmean

import numpy as np

from video2text.evaluation.bleu import BLEU_METRICS, compute_bleu, compute_bleu_statistics
from video2text.evaluation.cider import compute_cider
from video2text.evaluation.rouge import compute_rouge_l
from video2text.text.ngrams import Tokens
from video2text.text.treebank import tokenize_treebank

_CORRECT_ROUGE_L = 60


def compute_scores(hypotheses: Sequence[str], references: Sequence[Sequence[str]]) -> dict[str, float]:
    """Compute the corpus scores.

    Args:
        hypotheses: One caption for each clip.
        references: One or more reference captions for each clip.

    Returns:
        `bleu1` to `bleu4`, `rouge_l` and `cider`, multiplied by 100.
    """
    tokenized = tokenize_corpus(hypotheses, references)
    bleu = compute_bleu(np.sum(list(map(compute_bleu_statistics, *tokenized, strict=True)), axis=0))
    return {
        **dict(zip(BLEU_METRICS, bleu.tolist(), strict=True)),
        "rouge_l": fmean(map(compute_rouge_l, *tokenized, strict=True)),
        "cider": fmean(compute_cider(*tokenized)),
    }


def tokenize_corpus(
    hypotheses: Sequence[str], references: Sequence[Sequence[str]]
) -> tuple[list[list[str]], list[list[list[str]]]]:
    """Tokenize each clip's hypothesis and references as pycocoevalcap does."""
    return list(map(tokenize_treebank, hypotheses)), [list(map(tokenize_treebank, texts)) for texts in references]


def is_correct_caption(hypothesis: Tokens, references: Sequence[Tokens]) -> bool:
    """Return True if ROUGE-L is at least 60. `train` calibrates `confidence` to the probability of this."""
    return compute_rouge_l(hypothesis, references) >= _CORRECT_ROUGE_L
