"""METEOR (Banerjee and Lavie, 2005), as NLTK implements it."""

from collections.abc import Sequence
from functools import cache
from types import SimpleNamespace

from video2text.text.ngrams import Tokens


def compute_meteor(hypotheses: Sequence[Tokens], references: Sequence[Sequence[Tokens]]) -> list[float]:
    """Compute each clip's METEOR on exact words and stems. Synonyms would need WordNet, a separate download."""
    from nltk.stem.porter import PorterStemmer
    from nltk.translate.meteor_score import meteor_score

    stemmer = SimpleNamespace(stem=cache(PorterStemmer().stem))
    empty_wordnet = SimpleNamespace(synsets=lambda word: [])
    return [
        100 * meteor_score(clip_references, hypothesis, stemmer=stemmer, wordnet=empty_wordnet) if hypothesis else 0.0
        for hypothesis, clip_references in zip(hypotheses, references, strict=True)
    ]
