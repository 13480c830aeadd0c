from video2text.text.vocabulary import BOS, EOS, SPECIAL_TOKENS, UNKNOWN, Vocabulary


def test_from_captions_appends_frequent_tokens_to_known_tokens():
    vocabulary = Vocabulary.from_captions([["dog", "cow", "dog", "cat"]], 2, [*SPECIAL_TOKENS, "hen", "dog"])
    assert vocabulary.tokens == [*SPECIAL_TOKENS, "hen", "dog", "cat"]


def test_encode_maps_out_of_vocabulary_token_to_unknown():
    assert Vocabulary([*SPECIAL_TOKENS, "dog"]).encode(["dog", "cat"]) == [BOS, 4, UNKNOWN, EOS]
