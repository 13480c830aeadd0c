from pathlib import Path

import numpy as np
import pytest

from tiny_models import VOCABULARY
from video2text.errors import LabelError
from video2text.training.word_vectors import read_embedding_matrix

VECTORS = "Dog 9 9 9\ndog 1 0 0\n. . . 7 7 7\nCat 0 2 0\nzebra 5 5 5\n"


@pytest.mark.parametrize(
    "text",
    [VECTORS, f"5 3\n{VECTORS}", "\ufeff5 3\r\n" + VECTORS.replace("\n", " \r\n"), "\n" + VECTORS.replace(" ", "\t")],
)
def test_read_embedding_matrix_accepts_glove_and_word2vec(text):
    Path("vectors.txt").write_bytes(text.encode())
    matrix = read_embedding_matrix(Path("vectors.txt"), VOCABULARY, seed=0)
    assert matrix.shape == (len(VOCABULARY), 3)
    assert matrix[5:7] / matrix[5, 0] == pytest.approx(np.array([[1, 0, 0], [0, 2, 0]]))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "expected a word and its vector"),
        (b"zebra 1 2 3\n", "no vector for any word"),
        (b"cat 1 2 3\ndog 1 2\n", "line 2: expected 3 finite numbers"),
        (b"1 3\ndog \x00\x00\x80\xbf\x00\x00\x80\xbf\x00\x00\x80\xbf", "binary"),
    ],
)
def test_read_embedding_matrix_names_cause(content, message):
    Path("vectors.txt").write_bytes(content)
    with pytest.raises(LabelError, match=message):
        read_embedding_matrix(Path("vectors.txt"), VOCABULARY, seed=0)
