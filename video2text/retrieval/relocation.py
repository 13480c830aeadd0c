"""Decide what becomes of the old paths of files that an `index` run finds at new paths."""

import os
from collections import Counter
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from video2text.media.deletion import is_missing_from_device
from video2text.retrieval.database import IndexedFile
from video2text.retrieval.schema import FileState

type StateChanges = dict[Path, FileState | None]
"""A new state for each path, or None to remove the path."""


def classify_old_paths(copies: Iterable[IndexedFile]) -> StateChanges:
    """Return the changes for other paths of a content that has appeared at a new path."""
    return {
        file.path: None if is_missing_from_device(file.path, file.device) else FileState.OFFLINE
        for file in copies
        if not os.path.lexists(file.path)
    }


def classify_remaining_paths(moved_paths: Iterable[Path], files: Iterable[IndexedFile]) -> StateChanges:
    """Return the changes for the files that were in a directory that has been moved, and were not found with it.

    If most of the directory's files were found, the others were deleted or edited. Otherwise they may be in a
    directory that has yet to be indexed, so their shots are kept.

    Args:
        moved_paths: The old paths of the files that were found.
        files: The files that are still in the index.
    """

    @cache
    def find_missing_root(directory: Path) -> Path | None:
        """Return the outermost missing directory that is or contains `directory`."""
        return None if os.path.lexists(directory) else find_missing_root(directory.parent) or directory

    moved_counts = Counter(filter(None, (find_missing_root(path.parent) for path in moved_paths)))
    remaining = {
        file.path: root
        for file in (files if moved_counts else ())
        if (root := find_missing_root(file.path.parent)) is not None
        and root in moved_counts
        and is_missing_from_device(file.path, file.device)
    }
    remaining_counts = Counter(remaining.values())
    return {
        path: None if moved_counts[root] > remaining_counts[root] else FileState.DISPLACED
        for path, root in remaining.items()
    }
