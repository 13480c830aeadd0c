"""Distinguish a file that was deleted or moved from one on a drive that is not mounted."""

from functools import cached_property
from pathlib import Path

from video2text.media.discovery import (
    DiscoveryResult,
    PathArguments,
    contains_user_files,
    normalize_paths,
    resolve_paths,
)


def get_device_id(directory: Path) -> str:
    """Return the id of the file system that holds `directory`, or "" if it cannot be read."""
    try:
        return str(directory.stat().st_dev)
    except OSError:
        return ""


def is_missing_from_device(path: Path, device_id: str) -> bool:
    """Return whether `path` does not exist although its file system, `device_id`, is still mounted there.

    Once the same content is found at another path, this identifies a move, even out of a directory that was not read.
    """
    try:
        path.lstat()
    except FileNotFoundError, NotADirectoryError:
        return bool(device_id) and next(filter(None, map(get_device_id, path.parents)), "") == device_id
    except OSError:
        pass
    return False


class DeletionDetector:
    """Decides from one run's directory listings which previously recorded files are gone.

    Args:
        paths: The run's PATH arguments.
        discovery: The result of `discover_files(paths)`.
    """

    def __init__(self, paths: PathArguments, discovery: DiscoveryResult) -> None:
        self._discovery = discovery
        self._roots = {path.resolve() for path in normalize_paths(paths) if path in discovery.directories}
        self._listings = {directory.resolve(): names for directory, names in discovery.directories.items()}

    def is_deleted(self, path: Path, device_id: str) -> bool:
        """Return whether a directory that was listed shows that `path` is gone.

        Args:
            path: A result of `resolve_path`.
            device_id: `get_device_id(path.parent)` when the file was recorded, or "" if that is unknown.
        """
        child = path
        for directory in path.parents:
            if (names := self._listings.get(directory)) is not None:
                if child.name in names:
                    return False
                if child == path and directory in self._media_directories:
                    return True  # device ids can change between mounts
                # A mount point without its drive is empty, or is on another file system than the file was.
                if directory in self._roots and not contains_user_files(names):
                    return False
                return bool(device_id) and get_device_id(directory) == device_id
            child = directory
        return False

    @cached_property
    def _media_directories(self) -> set[Path]:
        return {path.parent for path in resolve_paths(self._discovery.files)}
