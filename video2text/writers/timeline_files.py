"""The files that `timeline --write` saves beside each video."""

import logging
from pathlib import Path

from video2text.text.spreadsheet import BOM
from video2text.writers.sidecars import SidecarNamer, is_older_than_source, write_sidecar

SUMMARY = "summary"

_EXTENSIONS = {"chapters": "ffmeta", SUMMARY: "summary.txt"}

log = logging.getLogger(__name__)


class TimelineFiles:
    """Names and writes a video's outputs. An existing file may hold edits, so it is kept unless `overwrite` is set.

    Args:
        kinds: A `--format` name, and `SUMMARY` if that is requested.
        overwrite: Whether to replace existing files.
    """

    def __init__(self, kinds: list[str], overwrite: bool) -> None:
        self._namers = {kind: SidecarNamer(_EXTENSIONS.get(kind, kind)) for kind in kinds}
        self._overwrite = overwrite

    def select_pending_kinds(self, video: Path) -> list[str]:
        """Return the outputs to write for `video`, and log those that are kept."""
        kinds = []
        for kind, namer in self._namers.items():
            path = namer.get_path(video)
            if self._overwrite or not path.exists(follow_symlinks=False):
                kinds.append(kind)
            elif is_older_than_source(path, video):
                log.warning("%s is older than %s and was kept; --overwrite replaces it", path, video)
            else:
                log.info("%s is already there and was kept", path)
        return kinds

    def write_output(self, video: Path, kind: str, text: str) -> Path:
        """Write one output atomically, and return its path."""
        path = self._namers[kind].get_path(video)
        write_sidecar(path, BOM + text if kind == "csv" else text, self._overwrite)
        return path
