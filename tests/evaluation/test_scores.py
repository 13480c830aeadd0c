import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge
from pycocoevalcap.tokenizer.ptbtokenizer import PTBTokenizer

from video2text.annotations.reader import read_labels
from video2text.evaluation.scores import compute_scores

PUNCTUATED_CAPTIONS = [
    ["A man's dog can't catch the ball!", "The man’s dog cannot catch a ball.", "a dog (brown) jumps... and misses"],
    ["Two kids, 3.5 m apart, play catch", 'Two children play "catch" -- outside.', "they're playing catch; it's 5:30"],
    [
        "Mr. Lee waves a U.S. flag & smiles",
        "A man in a T-shirt waves the U.S. flag.",
        "he's gonna wave a red/white flag?!",
    ],
    ["the café's sign says 10% off", "A sign in a café: $5, 10% off.The end", "the dogs' owner reads a sign"],
]


def compute_expected_scores(hypotheses, references):
    results, ground_truth = dict(enumerate([text] for text in hypotheses)), dict(enumerate(references))
    bleu = Bleu(4).compute_score(ground_truth, results, verbose=0)[0]
    scores = {f"bleu{order}": score for order, score in enumerate(bleu, start=1)}
    scores["rouge_l"] = Rouge().compute_score(ground_truth, results)[0]
    scores["cider"] = Cider().compute_score(ground_truth, results)[0]
    return {name: 100 * score for name, score in scores.items()}


def assert_matches_pycocoevalcap(clips):
    """Score each clip's first caption against its others."""
    if not shutil.which("java"):
        pytest.skip("pycocoevalcap's tokenizer needs Java")
    annotations = {index: [{"caption": text} for text in texts] for index, texts in enumerate(clips)}
    tokenized = PTBTokenizer().tokenize(annotations).values()
    expected = compute_expected_scores([texts[0] for texts in tokenized], [texts[1:] for texts in tokenized])
    actual = compute_scores([texts[0] for texts in clips], [texts[1:] for texts in clips])
    assert actual == pytest.approx(expected, abs=0.1)


def test_compute_scores_matches_pycocoevalcap_on_punctuation():
    assert_matches_pycocoevalcap(PUNCTUATED_CAPTIONS)


@pytest.mark.parametrize("name", ["msvd/dev/testing_label.json", "coco/captions_val2017.json", "flickr8k/captions.txt"])
def test_compute_scores_matches_pycocoevalcap_on_public_data(data, name):
    assert_matches_pycocoevalcap(list(read_labels(data / name).captions.values()))


SENTENCES = st.lists(st.sampled_from(["an", "old", "dog", "cat", "runs"]), min_size=1, max_size=8).map(" ".join)


@given(st.lists(st.tuples(SENTENCES, st.lists(SENTENCES, min_size=1, max_size=3)), min_size=2, max_size=5))
def test_compute_scores_matches_pycocoevalcap_on_random_tokens(clips):
    captions, references = zip(*clips, strict=True)
    assert compute_scores(captions, references) == pytest.approx(
        compute_expected_scores(captions, references), abs=0.01
    )
