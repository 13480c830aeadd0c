"""Find the passages that match a query's words, and grade each match.

The query reaches FTS5 only as quoted terms, so none of its characters is an operator.
"""

import json
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from video2text.retrieval.connection import Connection
from video2text.retrieval.passages import KIND_STRIDE, PASSAGE_TABLES, PassageKind
from video2text.retrieval.schema import VISIBLE_FILES
from video2text.retrieval.terms import STOP_WORDS, split_terms

_MAX_QUERY_TERM_COUNT = 64
_MAX_PASSAGE_COUNT = 300  # of each kind, for each FTS5 expression; bounds the time of a query for a common word
_MAX_LABEL_MATCH_COUNT = 5000  # labels that are more frequent do not distinguish shots
_MAX_RARE_PASSAGE_COUNT = 10
_MAX_DISTINCTIVE_PHRASE_COUNT = 3
_VISUAL_TERM_WEIGHT = 0.25
_MIN_COVERAGE = 0.5

_SHOT_AT_TIME = """coalesce(
    (SELECT id FROM shots WHERE content_id = source.content_id AND start <= {} ORDER BY start DESC LIMIT 1),
    (SELECT id FROM shots WHERE content_id = source.content_id ORDER BY start LIMIT 1))"""
_SOURCES = {  # the table, and expressions for the shot id, the text, the start and the end
    PassageKind.CORRECTION: ("corrections", "NULL, caption, 0, 0"),
    PassageKind.FILE_NAME: (VISIBLE_FILES, "NULL, path, 0, 0"),
    PassageKind.ON_SCREEN_TEXT: ("timed_texts", f"{_SHOT_AT_TIME.format('source.start + 0.01')}, text, start, end"),
    PassageKind.SPEECH: ("timed_texts", f"{_SHOT_AT_TIME.format('(source.start + source.end) / 2')}, text, start, end"),
    PassageKind.ENDPOINT_CAPTION: ("shots", "id, caption, start, end"),
}


@dataclass
class TextMatch:
    """A passage that matches a query.

    Attributes:
        kind: Any but `LABELS`.
        row_id: The id of the correction, file, timed text or shot.
        content_id: The content that it belongs to.
        shot_id: The shot at the passage's time. None for a correction, a file name and a file without shots.
        text: The original text.
        start: In seconds; 0 for a correction and a file name.
        end: In seconds; 0 for a correction and a file name.
        coverage: The weighted fraction of the query's content terms that the passage has, in [0.5, 1].
        is_phrase: Whether it has the query's terms in order and adjacent.
        is_decisive: Whether it should outrank every visual match.
    """

    kind: PassageKind
    row_id: int
    content_id: str
    shot_id: int | None
    text: str
    start: float
    end: float
    coverage: float
    is_phrase: bool
    is_decisive: bool = False


class TextQuery:
    """One query's terms, and their matches in an index.

    A term is visual if a model's caption or keywords in this index have it. The library then probably shows it, so a
    mere mention must not outrank the shots that do.

    Attributes:
        content_terms: The distinct terms without stop words, unless the query has only those.
    """

    def __init__(self, connection: Connection, sentence: str) -> None:
        self._connection = connection
        terms = split_terms(sentence)[:_MAX_QUERY_TERM_COUNT]
        positions = [position for position, term in enumerate(terms) if term not in STOP_WORDS]
        self._phrase = " ".join(terms[positions[0] : positions[-1] + 1] if positions else terms)
        self._has_only_stop_words = not positions
        self.content_terms = list(dict.fromkeys([terms[position] for position in positions] or terms))
        self._visual_terms = {
            term
            for term in self.content_terms
            if self._find_row_ids(f'"{term}"', PassageKind.ENDPOINT_CAPTION, PassageKind.LABELS, 1)
        }
        self._weights = {term: _VISUAL_TERM_WEIGHT if term in self._visual_terms else 1 for term in self.content_terms}

    def find_labelled_shots(self) -> np.ndarray:
        """Return the ids of the shots whose caption and keywords have every content term."""
        if self._has_only_stop_words or len(self._visual_terms) < len(self.content_terms):
            return np.empty(0, np.int64)
        expression, kind = _join_terms("AND", self.content_terms), PassageKind.LABELS
        row_ids = self._find_row_ids(expression, kind, kind, _MAX_LABEL_MATCH_COUNT + 1)
        return np.array(row_ids if len(row_ids) <= _MAX_LABEL_MATCH_COUNT else [], np.int64) % KIND_STRIDE

    def find_matches(self) -> list[TextMatch]:
        """Return the matches in corrections, file names, on-screen text, speech and an endpoint's captions."""
        if not self.content_terms:
            return []
        expressions = dict.fromkeys(self._iter_expressions())
        matches = [match for kind in _SOURCES for match in self._find_matches_of_kind(kind, expressions)]
        is_visual = len(self._visual_terms) == len(self.content_terms)
        phrase_count = sum(match.is_phrase for match in matches)
        is_distinctive_phrase = " " in self._phrase and phrase_count <= _MAX_DISTINCTIVE_PHRASE_COUNT
        for match in matches:
            if match.coverage == 1 and match.kind != PassageKind.ENDPOINT_CAPTION:
                is_specific = not is_visual or match.kind == PassageKind.CORRECTION
                match.is_decisive = (is_specific and not self._has_only_stop_words) or (
                    is_distinctive_phrase and match.is_phrase
                )
        return matches

    def _iter_expressions(self) -> Iterator[str]:
        """Yield expressions for the phrase, for all content terms, and for any rare one."""
        yield f'"{self._phrase}"'
        if " " in self._phrase:
            first_term = self._phrase.partition(" ")[0]
            yield f'terms: "{first_term}" AND {_join_terms("AND", self.content_terms)}'
        if len(self.content_terms) > 1 and not self._has_only_stop_words:
            rare_terms = list(islice(filter(self._is_rare, self.content_terms), _MAX_RARE_PASSAGE_COUNT))
            if rare_terms:
                yield _join_terms("OR", rare_terms)

    def _is_rare(self, term: str) -> bool:
        if term in self._visual_terms:
            return False
        passage_count = sum(
            len(self._find_row_ids(f'terms: "{term}"', *kinds, _MAX_RARE_PASSAGE_COUNT + 1))
            for kinds in ((PassageKind.CORRECTION, PassageKind.CORRECTION), (PassageKind.FILE_NAME, PassageKind.SPEECH))
        )
        return 0 < passage_count <= _MAX_RARE_PASSAGE_COUNT

    def _find_matches_of_kind(self, kind: PassageKind, expressions: Iterable[str]) -> Iterator[TextMatch]:
        row_ids = {
            row_id
            for expression in expressions
            for row_id in self._find_row_ids(expression, kind, kind, _MAX_PASSAGE_COUNT)
        }
        if not row_ids:
            return
        table, columns = _SOURCES[kind]
        rows = self._connection.fetch_rows(
            f"""SELECT terms, continuation, source.id, source.content_id, {columns}
            FROM (SELECT value AS passage_id FROM json_each(?))
            CROSS JOIN {PASSAGE_TABLES[kind]} AS passage ON passage.rowid = passage_id
            CROSS JOIN {table} AS source ON source.id = passage_id - {kind * KIND_STRIDE}""",
            json.dumps(sorted(row_ids)),
        )
        for terms, continuation, row_id, content_id, shot_id, text, start, end in rows:
            is_phrase = 0 <= f" {terms} {continuation} ".find(f" {self._phrase} ") < len(terms)
            coverage = 1.0 if is_phrase else self._compute_coverage(terms)
            if coverage >= _MIN_COVERAGE:
                text = os.path.basename(os.fsdecode(text)) if kind == PassageKind.FILE_NAME else text
                yield TextMatch(kind, row_id, content_id, shot_id, text, start, end, coverage, is_phrase)

    def _compute_coverage(self, terms: str) -> float:
        if self._has_only_stop_words:
            return 0.0
        matched_weight = sum(weight for term, weight in self._weights.items() if f" {term} " in f" {terms} ")
        return matched_weight / sum(self._weights.values())

    def _find_row_ids(self, expression: str, first_kind: PassageKind, last_kind: PassageKind, limit: int) -> list[int]:
        """Return up to `limit` matching rowids from a range of kinds that share a table."""
        table, bounds = PASSAGE_TABLES[first_kind], (first_kind * KIND_STRIDE, (last_kind + 1) * KIND_STRIDE)
        rows = self._connection.fetch_rows(
            f"SELECT rowid FROM {table} WHERE {table} MATCH ? AND rowid >= ? AND rowid < ? LIMIT ?",
            expression,
            *bounds,
            limit,
        )
        return [row_id for (row_id,) in rows]


def _join_terms(operator: str, terms: Iterable[str]) -> str:
    return f" {operator} ".join(f'"{term}"' for term in terms)
