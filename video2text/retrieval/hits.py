"""The results of a search."""

from dataclasses import dataclass
from typing import Literal

from video2text.retrieval.database import Shot

type MatchSource = Literal["image", "caption", "keywords", "correction", "speech", "text", "file name"]


@dataclass(frozen=True)
class Match:
    """Why a hit was returned.

    Attributes:
        source: What matched the query. "text" is on-screen text.
        snippet: The matching text on one line, shortened if it is long. It is empty if `source` is "image".
        start: When the speech or on-screen text starts, in seconds. For other sources, when the shot starts.
        end: When it ends, in seconds.
    """

    source: MatchSource
    snippet: str
    start: float
    end: float


@dataclass(frozen=True)
class Hit:
    """A search result.

    Attributes:
        shot: The shot that contains the match, with corrections applied.
        score: Orders the hits of one query.
        match: What matched, and when.
        is_weak: Whether the hit is no better than those that a query for something absent gets.
    """

    shot: Shot
    score: float
    match: Match
    is_weak: bool

    def to_record(self) -> dict[str, object]:
        """Return the JSON fields of the hit. `start` and `end` are those of the match."""
        return self.shot.to_record() | {
            "start": round(self.match.start, 3),
            "end": round(self.match.end, 3),
            "score": round(self.score, 4),
            "weak": self.is_weak,
            "match": self.match.source,
            "snippet": self.match.snippet,
            "shot_start": round(self.shot.start, 3),
            "shot_end": round(self.shot.end, 3),
            "keywords": list(self.shot.keywords),
        }
