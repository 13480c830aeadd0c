"""The word tokenizer that models are trained with. It supports any script."""

import unicodedata

import regex

from video2text.text.vocabulary import UNSPACED_SCRIPTS

WORD_CHARACTER = rf"(?:(?![{UNSPACED_SCRIPTS}])[\p{{L}}\p{{M}}\p{{N}}\u200c\u200d])"
_TOKEN = regex.compile(
    rf"{WORD_CHARACTER}+(?:(?:['-]|(?<=\d)[.,:](?=\d)){WORD_CHARACTER}+)*"
    rf"|(?=[\p{{L}}\p{{N}}])[{UNSPACED_SCRIPTS}]\p{{M}}*"
)
_ASCII_PUNCTUATION = str.maketrans({"’": "'", "‘": "'", "`": "'", "´": "'", "…": "..."})


def normalize_text(text: str) -> str:
    """Convert to lower-case NFC, with ASCII apostrophes and ellipses."""
    return text.lower() if text.isascii() else unicodedata.normalize("NFC", text).lower().translate(_ASCII_PUNCTUATION)


def tokenize_caption(text: str) -> list[str]:
    """Split into lower-case words without punctuation. In a script without spaces, each character is a token."""
    tokens: list[str] = _TOKEN.findall(normalize_text(text))
    return tokens
