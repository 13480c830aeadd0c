"""Keyword selection from SigLIP embeddings."""

from pathlib import Path

import numpy as np
import pytest

from video2text.backbones import BACKBONES
from video2text.captioning.analysis_options import AnalysisOptions
from video2text.captioning.keywords import TABLE_PATH, load_keyword_table, select_keywords
from video2text.errors import UsageError
from video2text.features.extraction import extract_features
from video2text.media.reader import open_media
from video2text.runtime.files import SAMPLE_VIDEO
from video2text.runtime.tensors import pool_embeddings


def embed_media(media):
    return pool_embeddings(extract_features(BACKBONES["siglip"], open_media(media).sample([0.5], 224))["features"])


@pytest.fixture(scope="module")
def parrot_embedding():
    return embed_media(SAMPLE_VIDEO)


def test_select_keywords_returns_only_labels_above_threshold(parrot_embedding):
    assert set(select_keywords(parrot_embedding, 1000)) == {"bird", "parrot"}


def test_select_keywords_returns_prefix_for_smaller_count(parrot_embedding):
    keywords = select_keywords(parrot_embedding, 10)
    assert [select_keywords(3 * parrot_embedding, count) for count in (0, 1)] == [(), keywords[:1]]


def test_select_keywords_returns_nothing_for_noise():
    noise = np.random.default_rng(0).integers(256, size=(224, 224, 3), dtype=np.uint8)
    assert select_keywords(embed_media(noise), 10) == ()


def test_analysis_options_reject_negative_count():
    with pytest.raises(UsageError, match="keywords must be at least 0, got -1"):
        AnalysisOptions(keywords=-1)


def test_keyword_table_matches_vocabulary_file():
    lines = (Path(__file__).parents[2] / "scripts/keywords.txt").read_text().splitlines()
    expected = [entry.partition("|")[0] for line in lines if line[:1].isalpha() for entry in line.split(", ")]
    assert load_keyword_table().labels.tolist() == expected
    assert len(set(expected)) == len(expected)
    assert TABLE_PATH.stat().st_size < 3_000_000
