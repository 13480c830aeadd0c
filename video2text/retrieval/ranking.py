"""Rank the shots of an index for a query, by their embeddings and their text, with the user's corrections applied.

A text query's score starts as the shot's visual score. Text changes it in one of three ways:

- A decisive match (see `text_search`) is placed above every visual score.
- Any other match adds a bonus, and raises the score to about the weak threshold, so it follows the good visual matches.
- A match in a local model's caption or keywords only adds a small bonus, since those are often wrong.
"""

import math
import threading
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np

from video2text.captioning.caption import BLANK_CAPTION
from video2text.retrieval.corrected_shots import CorrectedShots
from video2text.retrieval.corrections import CorrectionStore
from video2text.retrieval.database import ContentShot, Index, Shot
from video2text.retrieval.embeddings import remove_generic_component
from video2text.retrieval.hits import Hit, Match, MatchSource
from video2text.retrieval.passages import PassageKind
from video2text.retrieval.terms import create_snippet, split_terms
from video2text.retrieval.text_search import TextMatch, TextQuery

# The best score of a query for something absent grows with the number of shots. scripts/bench_search.py measures it.
_WEAK_TEXT_SCORES, _WEAK_TEXT_SHOT_COUNTS = (0.06, 0.08), (10, 500)
_WEAK_IMAGE_SCORE = 0.7
_PARAPHRASE_SIMILARITY = 0.6  # the 99.9th percentile for captions of different clips, without their generic component

_LABEL_BONUS = 0.02
_TEXT_BONUS = 0.02
_STRONG_COVERAGE = 0.7
_DECISIVE_SCORE = 1.0
_PHRASE_BONUS = 1.0
_CORRECTION_BONUS = 0.5
_TIE_BREAK_WEIGHT = 0.01
_NO_IMAGE_SCORE = -0.25

_MATCH_SOURCES: dict[PassageKind, MatchSource] = {
    PassageKind.FILE_NAME: "file name",
    PassageKind.ON_SCREEN_TEXT: "text",
    PassageKind.SPEECH: "speech",
    PassageKind.ENDPOINT_CAPTION: "caption",
}


@dataclass
class _Candidate:
    """A possible hit. `shot` is read from `shot_id` if it is None; `text_match` is None for a visual match."""

    score: float
    shot_id: int | None
    text_match: TextMatch | None = None
    shot: ContentShot | None = None


@dataclass(frozen=True)
class _VisualScores:
    """The score of each shot that appears in results, by ascending id."""

    shot_ids: np.ndarray
    scores: np.ndarray

    @cached_property
    def weak_score(self) -> float:
        """The score below which a text query's hit is weak."""
        return float(np.interp(math.log(len(self.scores) or 1), np.log(_WEAK_TEXT_SHOT_COUNTS), _WEAK_TEXT_SCORES))

    def get_score(self, shot_id: int | None) -> float:
        row = self.shot_ids.searchsorted(shot_id or -1)
        return float(self.scores[row]) if row < len(self.scores) and self.shot_ids[row] == shot_id else _NO_IMAGE_SCORE

    def select_best(self, count: int) -> list[_Candidate]:
        """Return the best `count` shots. Ties go to the lower id, so that pages do not overlap."""
        rows = np.arange(len(self.scores))
        if 0 < count < len(rows):
            rows = np.flatnonzero(self.scores >= np.partition(self.scores, -count)[-count])
        rows = rows[np.argsort(-self.scores[rows], kind="stable")[:count]]
        return list(map(_Candidate, self.scores[rows].tolist(), self.shot_ids[rows].tolist(), strict=True))


class Ranker:
    """Answers queries over one index. It is thread-safe."""

    def __init__(self, index: Index, corrections: CorrectionStore) -> None:
        self._index, self._corrections = index, corrections
        self._corrected_shots: CorrectedShots | None = None
        self._lock = threading.Lock()

    def rank_by_text(self, sentence: str, query_embedding: np.ndarray, top: int, offset: int = 0) -> list[Hit]:
        """Return `top` hits from `offset`. A correction that applies to no shot is a hit of its own."""
        query, corrected = TextQuery(self._index.connection, sentence), self._get_corrected_shots()
        shot_ids, embeddings = self._index.load_embeddings("search_embeddings")
        visual = _VisualScores(shot_ids, _compute_scores(embeddings, query_embedding))
        labelled_ids = np.setdiff1d(query.find_labelled_shots(), np.array(list(corrected.shots_by_id), np.int64))
        visual.scores[np.isin(shot_ids, labelled_ids)] += _LABEL_BONUS

        matches = query.find_matches()
        matches += _find_paraphrases(corrected, query_embedding, matches)
        candidates = [item for match in matches for item in self._create_candidates(match, visual, corrected)]
        matched_ids = {item.shot_id for item in candidates if not _is_limited_to_copy_or_range(item, corrected)}
        matched_corrections = {match.row_id for match in matches if match.kind == PassageKind.CORRECTION}
        candidates += [
            item for item in visual.select_best(offset + top + len(matched_ids)) if item.shot_id not in matched_ids
        ]
        candidates += [
            _Candidate(visual.get_score(shot.id) - _LABEL_BONUS, shot.id, shot=shot)
            for correction_id, shot in corrected.standalone_shots.items()
            if correction_id not in matched_corrections
        ]
        candidates.sort(key=lambda candidate: -candidate.score)
        return list(islice(self._iter_hits(candidates, query.content_terms, visual.weak_score), offset, offset + top))

    def rank_by_image(
        self, query_embedding: np.ndarray, top: int, offset: int = 0, excluded_shot_id: int | None = None
    ) -> list[Hit]:
        """Return `top` hits from `offset`, by image embedding."""
        shot_ids, embeddings = self._index.load_embeddings("image_embeddings")
        best = _VisualScores(shot_ids, _compute_scores(embeddings, query_embedding)).select_best(offset + top + 1)
        candidates = [candidate for candidate in best if candidate.shot_id != excluded_shot_id]
        return list(islice(self._iter_hits(candidates, (), _WEAK_IMAGE_SCORE), offset, offset + top))

    def correct_shot(self, shot: Shot) -> Shot:
        """Return `shot` with the correction that applies to it, if any."""
        corrected_shot = self._get_corrected_shots().shots_by_id.get(shot.id)
        return Shot(**vars(corrected_shot), file_id=shot.file_id, path=shot.path) if corrected_shot else shot

    def _create_candidates(
        self, match: TextMatch, visual: _VisualScores, corrected: CorrectedShots
    ) -> list[_Candidate]:
        def create_candidate(shot_id: int | None, shot: ContentShot | None = None) -> _Candidate:
            return _Candidate(_score_match(match, visual.get_score(shot_id), visual.weak_score), shot_id, match, shot)

        if match.kind == PassageKind.CORRECTION:
            standalone_shot = corrected.standalone_shots.get(match.row_id)
            shots = [standalone_shot] if standalone_shot else corrected.shots_by_correction.get(match.row_id, [])
            return [create_candidate(shot.id, shot) for shot in shots]
        if (
            match.kind == PassageKind.FILE_NAME
        ):  # one shot represents the file, so that a long video does not fill a page
            shot_ids = np.array(self._index.list_shot_ids(match.content_id), np.int64)
            rows = visual.shot_ids.searchsorted(shot_ids)
            rows = rows[rows < len(visual.scores)]
            return [create_candidate(int(shot_ids[visual.scores[rows].argmax()]) if len(rows) else None)]
        if match.kind == PassageKind.ENDPOINT_CAPTION and match.shot_id in corrected.shots_by_id:
            return []
        return [create_candidate(match.shot_id)]

    def _iter_hits(self, candidates: Iterable[_Candidate], terms: Sequence[str], weak_score: float) -> Iterator[Hit]:
        """Yield a hit for each copy of each candidate's file, except where a better one has the same time range."""
        corrected, seen_keys = self._get_corrected_shots(), set()
        for candidate in candidates:
            if not (shot := candidate.shot or self._read_shot(candidate, corrected)):
                continue
            text_match, is_corrected = candidate.text_match, bool(candidate.shot) or shot.id in corrected.shots_by_id
            match = _describe_match(shot, text_match, terms, is_corrected)
            for copy in self._locate_shot(shot):
                key = copy.file_id, shot.id, match.start, match.end, shot.caption
                is_other_name = (
                    text_match and text_match.kind == PassageKind.FILE_NAME and text_match.row_id != copy.file_id
                )
                if key not in seen_keys and not is_other_name:
                    seen_keys.add(key)
                    yield Hit(copy, candidate.score, match, candidate.score < weak_score)

    def _read_shot(self, candidate: _Candidate, corrected: CorrectedShots) -> ContentShot | None:
        if candidate.shot_id is not None:
            return corrected.shots_by_id.get(candidate.shot_id) or self._index.get_shot(candidate.shot_id)
        match = candidate.text_match  # of an audio file, or of a video with only blank frames
        return ContentShot(None, match.content_id, match.start, match.end, BLANK_CAPTION, 1.0) if match else None

    def _locate_shot(self, shot: ContentShot) -> list[Shot]:
        return [
            Shot(**vars(shot), file_id=file.id, path=file.path) for file in self._index.list_copies(shot.content_id)
        ]

    def _get_corrected_shots(self) -> CorrectedShots:
        with self._lock:
            if self._corrected_shots is None or self._corrected_shots.revision != self._index.connection.get_revision():
                self._corrected_shots = CorrectedShots(self._index, self._corrections)
            return self._corrected_shots


def _compute_scores(embeddings: np.ndarray, query_embedding: np.ndarray) -> np.ndarray:
    return embeddings @ query_embedding if len(embeddings) else np.empty(0, np.float32)


def _score_match(match: TextMatch, visual_score: float, weak_score: float) -> float:
    if match.is_decisive:
        bonus = _PHRASE_BONUS * match.is_phrase + _CORRECTION_BONUS * (match.kind == PassageKind.CORRECTION)
        return _DECISIVE_SCORE + bonus + visual_score
    floor = weak_score + _TEXT_BONUS * (match.coverage - _STRONG_COVERAGE) + _TIE_BREAK_WEIGHT * visual_score
    return max(visual_score + _TEXT_BONUS * match.coverage, floor)


def _find_paraphrases(
    corrected: CorrectedShots, query_embedding: np.ndarray, matches: Iterable[TextMatch]
) -> list[TextMatch]:
    """Return a match for each correction that means the same as the query, and does not have all of its words."""
    if not corrected.corrections:
        return []
    matched_ids = {match.row_id for match in matches if match.kind == PassageKind.CORRECTION and match.coverage == 1}
    similarities = corrected.get_embeddings() @ remove_generic_component(query_embedding)
    return [
        TextMatch(PassageKind.CORRECTION, item.id, item.content_id, None, item.caption, 0, 0, 1.0, is_phrase=False)
        for item, similarity in zip(corrected.corrections, similarities, strict=True)
        if similarity >= _PARAPHRASE_SIMILARITY and item.id not in matched_ids
    ]


def _is_limited_to_copy_or_range(candidate: _Candidate, corrected: CorrectedShots) -> bool:
    """Return whether the candidate leaves the visual hit of its shot in place."""
    match = candidate.text_match
    return match is not None and (
        match.kind == PassageKind.FILE_NAME
        or (match.kind == PassageKind.CORRECTION and match.row_id in corrected.standalone_shots)
    )


def _describe_match(shot: ContentShot, text_match: TextMatch | None, terms: Sequence[str], is_corrected: bool) -> Match:
    if text_match:
        is_timed = text_match.kind in (PassageKind.SPEECH, PassageKind.ON_SCREEN_TEXT)
        start, end = (text_match.start, text_match.end) if is_timed else (shot.start, shot.end)
        return Match(
            _MATCH_SOURCES.get(text_match.kind, "correction"), create_snippet(text_match.text, terms), start, end
        )
    if terms and not is_corrected:
        labels: dict[MatchSource, str] = {"caption": shot.caption, "keywords": ", ".join(shot.keywords)}
        for source, text in labels.items():
            if set(terms) <= set(split_terms(text)):
                return Match(source, create_snippet(text, terms), shot.start, shot.end)
    return Match("image", "", shot.start, shot.end)
