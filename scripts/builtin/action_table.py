"""Compute the table of `video2text.captioning.actions`."""

from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression

from builtin.corpus import Corpus
from builtin.sentence_embedder import SentenceEmbedder
from builtin.sources import read_action_captions
from video2text.backbones.text_encoder import embed_with_xclip
from video2text.captioning.actions import TABLE_PATH
from video2text.runtime.tensors import pool_embeddings

_PERSON_WORDS = frozenset(
    "baby boy boys chef child children couple crowd girl girls hand hands man men people person player players woman "
    "women".split()
)


def write_action_table(data: Path, corpus: Corpus, embedder: SentenceEmbedder) -> None:
    captions = read_action_captions(data)
    texts = embedder.embed_sentences([text for texts in captions.values() for text in texts])
    class_texts = np.split(texts, np.cumsum([len(texts) for texts in captions.values()])[:-1])
    images = corpus.sentence_regressor.predict_images(np.stack([texts.mean(axis=0) for texts in class_texts]))
    probe = _fit_person_probe(corpus)
    np.savez(
        TABLE_PATH,
        image_queries=np.stack(list(map(pool_embeddings, class_texts))).astype(np.float16),
        video_queries=embed_with_xclip(list(captions)).astype(np.float16),  # X-CLIP was trained on bare class names
        offsets=(images - images.mean(axis=0)).astype(np.float16),
        person_weights=probe.coef_[0].astype(np.float32),
        person_bias=probe.intercept_[0].astype(np.float32),
    )


def _fit_person_probe(corpus: Corpus) -> LogisticRegression:
    """Fit on the real images whose plain caption does or does not name a person."""
    rows = [row for row in corpus.images if corpus.sources[row].kind.style == "plain"]
    has_person = [not _PERSON_WORDS.isdisjoint(corpus.sources[row].captions[0]) for row in rows]
    return LogisticRegression(alpha=0.1, max_iter=500).fit([corpus.images[row] for row in rows], has_person)
