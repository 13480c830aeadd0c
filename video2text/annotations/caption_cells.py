"""Split a table cell into its captions."""

import ast
import json
import re
import warnings
from contextlib import suppress
from itertools import pairwise, starmap

from video2text.annotations.options import NEWLINE_SEPARATOR, NO_SEPARATOR
from video2text.annotations.parse_error import ParseError
from video2text.text.lexicon import ARTICLES, NON_FINAL_WORDS
from video2text.text.tokenizer import tokenize_caption

MISSING_VALUES = frozenset(
    ["", *"- -- – — ? n/a na <na> nan null none \\n tbd todo #n/a #name? #ref! #value! #null!".split()]
)
"""Lower-case placeholders that spreadsheets, data frames and people write for an empty cell."""

_MIN_SENTENCE_TOKENS = 3
_STRING_LITERAL = re.compile(r""" "(?:[^"\\]|\\.)*+" | '(?:[^'\\]|\\.)*+' """, re.VERBOSE | re.DOTALL)
_BARE_LIST = re.compile(rf"(?:{_STRING_LITERAL.pattern}) (?: \s*,\s* (?:{_STRING_LITERAL.pattern}) )++", re.VERBOSE)
_COLLECTION = re.compile(r"(?:c?\((?=\s*['\"])|[\[{])(.*)[\])}]", re.DOTALL)
_LIST_MARKER = re.compile(r"(?:[-*•–]|\(?\d{1,2}[.)])\s+")
_INLINE_NUMBERING = re.compile(r"(?:^|\s)\d{1,2}[.)]\s+")
_SENTENCE_STARTERS = ARTICLES | {"someone", "somebody", "people", "he", "she", "they", "there"}
# With the minimum share of a column's cells that marks it as a list separator. Semicolons also occur in sentences.
_INLINE_SEPARATORS = (("|", r"\|+", 0.0), (";", r";(?! +[^\W\dA-Z])", 0.2), (";", ";", 0.5), ("/", " / ", 0.5))


def split_cell(cell: str, separator: str | None = None) -> list[str]:
    """Return the captions in `cell`. Without a `separator`, detect a list literal or one caption on each line."""
    cell = cell.strip()
    if separator == NO_SEPARATOR:
        return [cell]
    if cell.lower() in MISSING_VALUES:
        return []
    if (captions := _parse_list_literal(cell)) is not None:
        return captions
    if separator == NEWLINE_SEPARATOR:
        return [_remove_list_marker(line) for line in _split_lines(cell)]
    if separator:
        return cell.split(separator)
    if not cell.isprintable():
        return _split_multiline_cell(cell)
    if cell.startswith(("1. ", "1) ")) and re.search(r"\s2[.)]\s", cell):
        return _INLINE_NUMBERING.split(cell)[1:]
    return [cell]


def split_string(text: str, separator: str | None = None) -> list[str]:
    """Return the captions in a JSON string or a line of text. Without a `separator`, detect only a list literal."""
    if separator:
        return split_cell(text, separator)
    return captions if (captions := _parse_list_literal(text)) is not None else [text]


def _parse_list_literal(text: str) -> list[str] | None:
    """Parse a list of strings as Python, NumPy, JSON or R prints it. Return None if `text` is not a list."""
    if _BARE_LIST.fullmatch(text):
        text = f"[{text}]"
    if not (match := _COLLECTION.fullmatch(text)):
        if text.startswith(("['", '["')) and "]" not in text:
            raise _create_list_error(text)
        return None
    items = match[1].strip()
    if not items or items[0] in "'\"":
        # The literals are parsed one by one, as Python would concatenate the items of NumPy's `['a' 'b']`.
        if re.fullmatch(r"(?:[\s,]|None|null|nan)*+", _STRING_LITERAL.sub("", items)):
            with suppress(ValueError, SyntaxError):
                return [_parse_string_literal(literal) for literal in _STRING_LITERAL.findall(items)]
    elif items[0] not in "[{" and ("," not in items or "]" in items):
        return None
    raise _create_list_error(text)


def _create_list_error(text: str) -> ParseError:
    return ParseError(
        f"{text[:60]!r} looks like a list, but is not a complete list of quoted captions; "
        f"put each caption in its own row, or use --caption-separator {NO_SEPARATOR} to read it as one caption"
    )


def check_inline_separators(cells: list[str], column_label: str) -> None:
    """Raise `ParseError` if a column's `cells` seem to hold several sentences joined by a separator."""
    for separator, pattern, min_share in _INLINE_SEPARATORS:
        joined = [
            cell
            for cell in cells
            if separator in cell and sum(map(_is_sentence, re.split(pattern, cell))) > 1 and cell[0] not in "[{("
        ]
        if len(joined) > min_share * len(cells) and (min_share < 0.5 or len(joined) > 1):
            raise ParseError(
                f"column {column_label} may hold several captions in a cell, as in {joined[0][:80]!r}; use "
                f"--caption-separator '{separator}' to split them, or --caption-separator {NO_SEPARATOR} if it does not"
            )


def _parse_string_literal(literal: str) -> str:
    try:
        return str(json.loads(literal))
    except ValueError:
        with warnings.catch_warnings(action="ignore", category=SyntaxWarning):
            return str(ast.literal_eval(literal))


def _split_lines(cell: str) -> list[str]:
    return [stripped for line in cell.splitlines() if (stripped := line.strip())]


def _remove_list_marker(line: str) -> str:
    return line[match.end() :] if (match := _LIST_MARKER.match(line)) else line


def _split_multiline_cell(cell: str) -> list[str]:
    lines = _split_lines(cell)
    if len(lines) < 2:
        return [cell]
    if all(map(_LIST_MARKER.match, lines)):
        return list(map(_remove_list_marker, lines))
    wrapped_breaks = list(starmap(_is_wrapped_line, pairwise(lines)))
    if all(wrapped_breaks):
        return [cell]
    if not any(wrapped_breaks) and all(line[0].isupper() and _is_sentence(line) for line in lines):
        return lines
    raise ParseError(
        f"a caption cell has {len(lines)} lines ({cell[:60]!r}); use --caption-separator {NEWLINE_SEPARATOR} if each "
        f"line is a caption, or --caption-separator {NO_SEPARATOR} if they are one"
    )


def _is_sentence(text: str) -> bool:
    return len(tokenize_caption(text)) >= _MIN_SENTENCE_TOKENS


def _is_wrapped_line(line: str, next_line: str) -> bool:
    """Return True if `next_line` clearly continues the sentence of `line`."""
    words, next_word = line.lower().split(), next_line.split()[0]
    if line.endswith(",") or words[-1] in NON_FINAL_WORDS:
        return True
    if line.endswith((".", "!", "?")) or not next_word.islower() or next_word in _SENTENCE_STARTERS:
        return False
    return next_word in NON_FINAL_WORDS or (line[0].isupper() and not (_is_sentence(line) and _is_sentence(next_line)))
