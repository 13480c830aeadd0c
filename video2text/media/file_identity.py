"""A file's content id, memoized by the file's status."""

import os
import stat
from dataclasses import dataclass
from pathlib import Path

from video2text.errors import MediaError
from video2text.media.content_id import compute_content_id


@dataclass(frozen=True)
class FileIdentity:
    """What a store records about a source file, to recognize it later.

    Attributes:
        content_id: The result of `compute_content_id`.
        signature: The file's size and timestamps when `content_id` was computed.
    """

    content_id: str
    signature: str

    def is_current(self, path: str | Path) -> bool:
        """Return whether `path` still has this signature, so that `content_id` is valid without reading the file."""
        try:
            return _format_signature(os.stat(path)) == self.signature
        except OSError:
            return False


def identify_file(path: Path, previous: FileIdentity | None = None) -> FileIdentity:
    """Return the identity of `path`. The file is read only if its signature differs from that of `previous`.

    Raises:
        MediaError: `path` is not a readable regular file.
    """
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise MediaError(f"{path}: not a regular file")
        signature = _format_signature(status)
        if previous and previous.signature == signature:
            return previous
        return FileIdentity(compute_content_id(path), signature)
    except OSError as error:
        raise MediaError(f"{path}: {error.strerror}") from error


def _format_signature(status: os.stat_result) -> str:
    """`st_ctime_ns` reveals a replacement that has the same size and modification time, as after `cp -p`."""
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"
