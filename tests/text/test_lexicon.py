from video2text.text.lexicon import compute_word_overlap, get_synonym_group


def test_get_synonym_group_merges_plurals_and_synonyms():
    assert [get_synonym_group(word) for word in ("parrots", "birds", "grass", "his")] == [
        "bird",
        "bird",
        "grass",
        "his",
    ]


def test_compute_word_overlap_ignores_function_words():
    assert compute_word_overlap("a dog runs", "The dog sits on a sofa") == 0.5
    assert compute_word_overlap("", "a dog") == 0
