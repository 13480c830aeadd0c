"""Read a caption file or a clip list within the size limit."""

from pathlib import Path

from video2text import limits
from video2text.errors import LabelError

_ENCODING_ADVICE = 'not UTF-8 text; save it as UTF-8 (in Excel, "CSV UTF-8")'


def check_size(path: Path, byte_count: int) -> None:
    """Raise `LabelError` if `byte_count` exceeds the limit for a caption file."""
    if byte_count > limits.MAX_CAPTION_FILE_BYTES:
        raise LabelError(
            f"{path}: {byte_count:,} bytes is over the limit of {limits.MAX_CAPTION_FILE_BYTES >> 30} GiB "
            "for a caption file"
        )


def read_bytes(path: Path) -> bytes:
    """Read the whole file, unless it exceeds the size limit."""
    try:
        check_size(path, path.stat().st_size)
        return path.read_bytes()
    except OSError as error:
        raise LabelError(f"{path}: {error.strerror}") from error


def decode_text(path: Path, content: bytes) -> str:
    """Decode the `content` of `path` as UTF-8, without a byte order mark."""
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line_number = error.object.count(b"\n", 0, error.start) + 1
        raise LabelError(f"{path}, line {line_number}: {_ENCODING_ADVICE}") from error
    if "\0" in text:
        raise LabelError(f"{path}: {_ENCODING_ADVICE}")
    return text
