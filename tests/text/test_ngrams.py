from video2text.text.ngrams import count_ngrams


def test_count_ngrams_counts_overlapping_runs():
    assert count_ngrams([1, 1, 1, 2], 2) == {(1, 1): 2, (1, 2): 1}
    assert count_ngrams(["dog"], 2) == {}
