import pytest

from video2text.text.tokenizer import tokenize_caption
from video2text.text.vocabulary import Vocabulary


@pytest.mark.parametrize(
    ("text", "token_count", "expected_text"),
    [
        ("A man’s T-shirt, 3.5 m away!", 6, "a man's t-shirt 3.5 m away"),
        ("एक कुत्ता दौड़ता है।", 4, "एक कुत्ता दौड़ता है"),
        ("一只狗在跑。", 5, "一只狗在跑"),
    ],
)
def test_tokenize_caption_round_trips_in_any_script(text, token_count, expected_text):
    tokens = tokenize_caption(text)
    vocabulary = Vocabulary.from_captions([tokens], 100)
    assert len(tokens) == token_count
    assert vocabulary.decode(vocabulary.encode(tokens)) == expected_text
