"""The routes that browse, search and cluster the library."""

import threading
from collections.abc import Callable, Iterable
from functools import cache
from typing import TYPE_CHECKING

import numpy as np
from flask import Response, abort, request

from video2text import limits
from video2text.media.discovery import MEDIA_SUFFIXES
from video2text.media.reader import open_media
from video2text.media.sampling import get_uniform_positions
from video2text.retrieval.corrections import compute_overlap
from video2text.retrieval.database import Shot
from video2text.retrieval.embeddings import QUERY_FRAME_COUNT, SIGLIP
from video2text.retrieval.hits import Hit
from video2text.retrieval.library import Library
from video2text.web.descriptions import Description
from video2text.web.messages import JsonObject, read_page, read_time_range
from video2text.web.server_state import ServerState

if TYPE_CHECKING:
    from video2text.retrieval.clustering import Cluster

_DEFAULT_PAGE_SIZE = 24
_DEFAULT_CLUSTER_SHOT_COUNT = 60


class LibraryRoutes:
    def __init__(self, state: ServerState) -> None:
        self._state = state
        self._clusters: tuple[object, list[Cluster]] = None, []
        self._cluster_lock = threading.Lock()

    def get_status(self) -> JsonObject:
        library = self._state.find_library()
        counts = library.index.count_rows() if library else {"files": 0, "shots": 0, "corrections": 0}
        return counts | {
            "model": self._state.captioner.name,
            "index": str(self._state.index_directory),
            "upload_limit": limits.MAX_UPLOAD_BYTES,
            "media_suffixes": sorted(MEDIA_SUFFIXES),
        }

    def list_shots(self) -> JsonObject:
        library, (offset, top) = self._state.find_library(), read_page(_DEFAULT_PAGE_SIZE)
        shots, total = (library.list_shots(offset, top), library.index.count_rows()["shots"]) if library else ([], 0)
        return _format_page(self._format_shots(shots), offset, total)

    def search_shots(self) -> JsonObject:
        """Search for the sentence `q`, or for what is `like` a file or its range from `start` to `end`."""
        library, (offset, top) = self._state.find_library(), read_page(_DEFAULT_PAGE_SIZE)
        response: JsonObject = {}
        hits: list[Hit] = []
        if library and (media_id := request.args.get("like")):
            hits, response["example"] = self._search_like(library, media_id, top + 1, offset)
        elif library:
            hits = library.search(request.args.get("q", ""), top + 1, offset=offset)
        records = self._format_shots(hit.shot for hit in hits[:top])
        results = [record | hit.to_record() for record, hit in zip(records, hits, strict=False)]
        return response | {"results": results, "offset": offset, "more": len(hits) > top}

    def list_clusters(self) -> JsonObject:
        _, top = read_page(_DEFAULT_CLUSTER_SHOT_COUNT)
        clusters = [
            {
                "name": cluster.name,
                "size": len(cluster.shots),
                "distinct": len(cluster.duplicate_sets),
                "shots": self._format_shots(cluster.shots[:top]),
            }
            for cluster in self._get_clusters()
        ]
        return {"clusters": clusters}

    def list_cluster_shots(self) -> JsonObject:
        """Return a page of the cluster `name`, with each set of near-duplicates collapsed into its first shot."""
        name, (offset, top) = request.args.get("name", ""), read_page(_DEFAULT_PAGE_SIZE)
        cluster = next((cluster for cluster in self._get_clusters() if cluster.name == name), None)
        if cluster is None:
            abort(404, f"there is no cluster named {name!r}")
        duplicate_sets = cluster.duplicate_sets[offset : offset + top]
        records = self._format_shots(shots[0] for shots in duplicate_sets)
        results = [r | {"duplicates": len(shots) - 1} for r, shots in zip(records, duplicate_sets, strict=True)]
        return _format_page(results, offset, len(cluster.duplicate_sets))

    def get_thumbnail(self, shot_id: int) -> Response:
        library = self._state.find_library()
        thumbnail = library.index.get_thumbnail(shot_id) if library else None
        return Response(thumbnail or abort(404, f"there is no shot with id {shot_id}"), mimetype="image/jpeg")

    def _search_like(self, library: Library, media_id: str, top: int, offset: int) -> tuple[list[Hit], JsonObject]:
        """Return the hits, and the path and the times of the example."""
        time_range, file = read_time_range(), self._state.find_indexed_file(media_id)
        times = dict(zip(("start", "end"), time_range or (None, None), strict=True))
        if file and time_range and (shots := library.index.list_shots(file.content_id)):
            shot = max(shots, key=lambda shot: compute_overlap((shot.start, shot.end), time_range))
            if shot.id is not None:
                return library.search_like_shot(shot.id, top, offset=offset), {"path": str(file.path)} | times
        entry = self._state.get_entry(media_id)
        duration = Description(self._state, entry).describe_file()["duration"] if time_range else 0
        frames = None
        if time_range and duration:
            seconds = np.interp(get_uniform_positions(QUERY_FRAME_COUNT), (0, 1), time_range)
            positions = np.minimum(seconds / duration, np.nextafter(1, 0)).tolist()
            frames = open_media(entry.path).sample(positions, SIGLIP.image_size).frames
        hits = library.search_like(entry.path if frames is None else frames, top, offset=offset)
        return hits, {"path": str(entry.name)} | times

    def _get_clusters(self) -> list[Cluster]:
        """Return the clusters, which are cached until the index changes."""
        if not (library := self._state.find_library()):
            return []
        with self._cluster_lock:
            if (revision := library.index.connection.get_revision()) != self._clusters[0]:
                self._clusters = revision, library.clusters()
            return self._clusters[1]

    def _format_shots(self, shots: Iterable[Shot]) -> list[JsonObject]:
        """Return each shot's record, with its `media` id, its `thumbnail` URL and whether its file is `missing`."""
        is_missing: Callable[[str], bool] = cache(self._is_missing)
        return [
            shot.to_record()
            | {
                "media": str(shot.file_id),
                "thumbnail": None if shot.id is None else f"/api/shots/{shot.id}/thumbnail",
                "missing": is_missing(str(shot.file_id)),
            }
            for shot in shots
        ]

    def _is_missing(self, media_id: str) -> bool:
        file = self._state.find_indexed_file(media_id)
        return file is None or self._state.media_store.verify_identity(file) is None


def _format_page(results: list[JsonObject], offset: int, total: int) -> JsonObject:
    return {"results": results, "offset": offset, "more": offset + len(results) < total, "total": total}
