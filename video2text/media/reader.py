"""Open a file or an array as a `MediaSource`."""

import os
import stat
from collections.abc import Callable
from pathlib import Path

import numpy as np

from video2text.errors import MediaError
from video2text.media.discovery import IMAGE_SUFFIXES
from video2text.media.source import MediaSource

type Media = str | os.PathLike[str] | np.ndarray


def open_media(media: Media) -> MediaSource:
    """Open a video, an image or RGB frames. A file's content determines its format.

    Args:
        media: A path, or uint8 frames of shape (frame_count, height, width, 3) or (height, width, 3).

    Raises:
        MediaError: The file is unreadable, is not a video or an image, or exceeds a limit.
    """
    if not isinstance(media, str | os.PathLike):
        from video2text.media.frame_array import ArraySource

        return ArraySource(media)
    path = Path(media)
    check_readable(path)
    # The suffix only decides which reader is imported and tried first.
    readers: list[Callable[[Path], MediaSource | None]] = [_open_video, _open_image]
    for reader in reversed(readers) if path.suffix.lower() in IMAGE_SUFFIXES else readers:
        if source := reader(path):
            return source
    raise MediaError(f"{path}: not a video or an image, or its header is damaged or incomplete")


def get_media_name(media: Media) -> object:
    """Return what names `media` in a message."""
    return "frames" if isinstance(media, np.ndarray) else media


def check_readable(path: Path) -> None:
    """Raise `MediaError` unless `path` is a readable, non-empty regular file."""
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise MediaError(f"{path}: not a regular file")
        path.open("rb").close()
    except OSError as error:
        raise MediaError(f"{path}: {error.strerror}") from error
    if status.st_size == 0:
        raise MediaError(f"{path}: the file is empty")


def _open_video(path: Path) -> MediaSource | None:
    from video2text.media.video import VideoSource

    return VideoSource.open(path)


def _open_image(path: Path) -> MediaSource | None:
    from video2text.media.images import ImageSource

    return ImageSource.open(path)
