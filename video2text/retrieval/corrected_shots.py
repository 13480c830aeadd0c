"""What an index's corrections change in its shots, resolved once for all queries."""

from collections import defaultdict
from contextlib import suppress

import numpy as np

from video2text.errors import StoreError
from video2text.retrieval.corrections import Correction, CorrectionStore, compute_overlap, match_corrections
from video2text.retrieval.database import ContentShot, Index
from video2text.retrieval.embeddings import embed_caption


class CorrectedShots:
    """A snapshot of the corrections of the files that appear in results.

    Attributes:
        revision: The connection's revision when the snapshot was taken.
        corrections: Those corrections.
        shots_by_id: Each shot that a correction applies to, with that caption.
        shots_by_correction: The shots of each correction id.
        standalone_shots: For each correction that applies to no shot, a shot with its time range, by correction id.
    """

    def __init__(self, index: Index, store: CorrectionStore) -> None:
        self.revision = index.connection.get_revision()
        self.corrections: list[Correction] = []
        self.shots_by_id: dict[int | None, ContentShot] = {}
        self.shots_by_correction: dict[int, list[ContentShot]] = defaultdict(list)
        self.standalone_shots: dict[int, ContentShot] = {}
        self._store = store
        self._embeddings: np.ndarray | None = None
        corrections_by_content = defaultdict(list)
        for correction in store.list_corrections():
            corrections_by_content[correction.content_id].append(correction)
        for content_id, corrections in corrections_by_content.items():
            if index.list_copies(content_id):
                self._add_file(index.list_shots(content_id), corrections)

    def get_embeddings(self) -> np.ndarray:
        """Return the unit text embedding of each of `corrections`, of shape (correction_count, 768)."""
        if self._embeddings is None:
            self._embeddings = np.array([embed_correction(self._store, item) for item in self.corrections])
        return self._embeddings

    def _add_file(self, shots: list[ContentShot], corrections: list[Correction]) -> None:
        self.corrections += corrections
        for shot, correction in match_corrections(shots, corrections):
            if correction:
                self.shots_by_id[shot.id] = shot
                self.shots_by_correction[correction.id].append(shot)
        for correction in corrections:
            if correction.id not in self.shots_by_correction:
                time_range = correction.time_range or (0.0, shots[-1].end if shots else 0.0)
                overlapping = [
                    shot for shot in shots if compute_overlap(time_range, (shot.start, shot.end)) > 0
                ] or shots
                thumbnail_id = overlapping[0].id if overlapping else None
                shot = ContentShot(thumbnail_id, correction.content_id, *time_range, correction.caption, 1.0)
                self.standalone_shots[correction.id] = shot


def embed_correction(store: CorrectionStore, correction: Correction) -> np.ndarray:
    """Return the embedding of the correction's caption, and store it if it is new and the index is writable."""
    if correction.embedding is not None:
        return correction.embedding
    embedding = embed_caption(correction.caption)
    with suppress(StoreError):
        store.store_embedding(correction.id, embedding)
    return embedding
