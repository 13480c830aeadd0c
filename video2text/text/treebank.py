"""The tokenizer of pycocoevalcap: Stanford's Penn Treebank rules, followed by removal of most punctuation."""

import regex

from video2text.text.tokenizer import WORD_CHARACTER, normalize_text
from video2text.text.vocabulary import UNSPACED_SCRIPTS

_ABBREVIATIONS = "mr|mrs|ms|dr|prof|st|mt|jr|sr|vs|etc|inc|co|corp|ltd|ave|blvd|ft|gen|gov|sen|rep|lt|col|sgt|capt|bros"
_WORD_END = f"(?!{WORD_CHARACTER})"
_TOKEN = regex.compile(
    rf"""
      (?:{_ABBREVIATIONS})\.{_WORD_END} | no\.(?=\ ?\d)
    | (?:[a-z]\.){{2,}}{_WORD_END} | [a-z]\.(?=\ )
    | 'n'{_WORD_END} | (?<={WORD_CHARACTER})'n' | '(?:s|m|d|re|ve|ll|em|\d0s){_WORD_END} | n't{_WORD_END}
    | (?:can(?=not\b) | gon(?=na\b) | wan(?=na\b) | got(?=ta\b) | y'(?=all\b))
    | [a-z]+?(?=n't{_WORD_END})
    | [@\#](?=[a-z]){WORD_CHARACTER}+
    | (?:[odl]'(?={WORD_CHARACTER}{{2}}))? {WORD_CHARACTER}+
      (?: (?: [-/_] | (?<=\d)[.,:](?=\d) | (?<=[a-z])[.!?](?=[a-z])
            | (?<=\b[a-z]{{1,2}})&(?=[a-z]{{1,2}}\b) ) {WORD_CHARACTER}+ )*
    | [{UNSPACED_SCRIPTS}]\p{{M}}*
    | [!?]{{2,}} | \*+ | [][(){{}}$%&\#+=/<>@^~|\\_£€°]
    """,
    regex.VERBOSE,
)


def tokenize_treebank(caption: str) -> list[str]:
    """Split into lower-case tokens. Unlike Stanford's tokenizer, split scripts without spaces into characters."""
    tokens: list[str] = _TOKEN.findall(normalize_text(caption))
    return tokens
