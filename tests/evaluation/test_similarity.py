from video2text.evaluation.similarity import compute_clip_similarities, compute_embedding_similarity

REFERENCES = ["a chef cooks", "a puppy is sprinting"]


def test_compute_embedding_similarity_ranks_paraphrase_above_unrelated_text():
    related, unrelated = (compute_embedding_similarity([text], [REFERENCES]) for text in ("a dog runs", "taxes rise"))
    assert related > 50 > 25 > unrelated


def test_compute_clip_similarities_is_zero_for_missing_caption():
    assert compute_clip_similarities(["a dog runs", ""], REFERENCES)[1] == 0
