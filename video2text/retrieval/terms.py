"""Split text into the normalized terms that full-text search compares.

Matching ignores case, accents, English plurals and digit grouping. It does no other stemming, so a name matches only
itself. Scripts that are written without spaces have a term for each character, and are matched as phrases.
"""

import re
import unicodedata
from collections.abc import Collection, Iterator

from video2text.text.lexicon import FUNCTION_WORDS

_UNSPACED = "\u0e00-\u0eff\u1780-\u17ff\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff\uac00-\ud7af"
_LETTER = rf"(?:[^\W\d_{_UNSPACED}]|[\u0300-\u036f\u0591-\u05bd\u064b-\u065f\u0900-\u0963\u0970-\u0dff])"
_TERM = re.compile(
    rf"[{_UNSPACED}][\u3099\u309a]?|\d{{1,3}}(?:,\d{{3}})+(?!\d)|\d+(?:\.\d+)?|{_LETTER}+(?:['’]{_LETTER}+)*"
)
_IGNORED_CHARACTERS = re.compile("['’]s$|[\u0300-\u036f\u0591-\u05bd\u064b-\u065f,'’]")
_PLURAL_SUFFIX = re.compile("(?<=ch|sh|ss)es$|(?<=x)es$|(?<=..[^sui])s$")
_CAMEL_CASE_BOUNDARY = re.compile("(?<=[a-z])(?=[A-Z][a-z])")
_SNIPPET_LENGTH, _SNIPPET_LEAD_LENGTH = 160, 50

STOP_WORDS = (FUNCTION_WORDS - {"one", "two"}) | frozenset(
    "am be been can did do had has have he how i if it me my no not our she so them there these they this those "
    "us we what when where which will would you your "
    "clip footage image img photo picture video".split()
)


def split_terms(text: str) -> list[str]:
    """Return the terms of `text`. They contain no space or quotation mark."""
    return [term for term, _ in _iter_terms(text)]


def split_file_name(name: str) -> list[str]:
    """Return the terms of a file name without its suffix. `beachTrip` also gives `beach` and `trip`."""
    terms, separated_terms = split_terms(name), split_terms(_CAMEL_CASE_BOUNDARY.sub(" ", name))
    return terms if terms == separated_terms else terms + separated_terms


def create_snippet(text: str, terms: Collection[str]) -> str:
    """Return `text` on one line, cut to about 160 characters around the first of `terms` that it contains."""
    text = " ".join(text.split())
    if len(text) <= _SNIPPET_LENGTH:
        return text
    position = next((position for term, position in _iter_terms(text) if term in terms), 0)
    start = max(0, min(position - _SNIPPET_LEAD_LENGTH, len(text) - _SNIPPET_LENGTH))
    start = start and (text.find(" ", start, position) + 1 or start)
    end = start + _SNIPPET_LENGTH
    return f"{'…' * (start > 0)}{text[start:end].strip()}{'…' * (end < len(text))}"


def _iter_terms(text: str) -> Iterator[tuple[str, int]]:
    for match in _TERM.finditer(text if unicodedata.is_normalized("NFC", text) else unicodedata.normalize("NFC", text)):
        word = match[0].casefold() if match[0].isascii() else unicodedata.normalize("NFKD", match[0]).casefold()
        word = "".join(_IGNORED_CHARACTERS.sub("", word).split()).replace(".", "·")  # FTS5 splits at ASCII punctuation
        if word:
            yield word if word in STOP_WORDS else _PLURAL_SUFFIX.sub("", word), match.start()
