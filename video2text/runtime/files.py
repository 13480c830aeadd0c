"""Locations of the package's own files, and atomic writes."""

import errno
import hashlib
import os
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

SAMPLE_VIDEO = Path(__file__).parent.with_name("sample.mp4")


def get_cache_directory() -> Path:
    """Return the directory for compiled models and manually downloaded weights."""
    default_directory = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "video2text"
    return Path(os.environ.get("VIDEO2TEXT_HOME") or default_directory)


@contextmanager
def write_atomically(path: Path, *, sync: bool = False) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` if the block succeeds. A killed process leaves `path` intact.

    Args:
        path: The destination. Missing parent directories are created.
        sync: Flush the content before the rename and the directory entries after it, so that the file also
            survives a power failure. Use it before deleting data that `path` supersedes.
    """
    created_directories = [parent for parent in path.parents if not parent.exists()] if sync else []
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        yield temporary_path
        if sync:
            sync_to_disk(temporary_path)
        os.replace(temporary_path, path)
        if sync:
            for entry in (path, *created_directories):
                sync_to_disk(entry.parent)
    except OSError as error:
        if error.errno and error.filename in (None, str(temporary_path)):  # write() errors carry no filename
            error.filename = str(path)
        raise
    finally:
        with suppress(OSError):  # on a read-only file system, this error would mask the original one
            temporary_path.unlink()


@contextmanager
def create_atomically(path: Path) -> Iterator[Path]:
    """Like `write_atomically`, but raise `FileExistsError` if `path` exists."""
    with write_atomically(path) as temporary_path:
        yield temporary_path
        path.touch(exist_ok=False)


def sync_to_disk(path: Path) -> None:
    """Flush a file's content, or a directory's entries, to the storage device."""
    if sys.platform == "win32" and path.is_dir():  # Windows cannot open a directory
        return
    descriptor = os.open(path, os.O_RDWR if sys.platform == "win32" else os.O_RDONLY)
    try:
        os.fsync(descriptor)
        if sys.platform == "darwin":  # there, fsync leaves the data in the drive's cache
            import fcntl

            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # some network file systems do not support syncing
            raise
    finally:
        os.close(descriptor)


def get_file_signature(path: Path) -> str:
    """Return the file's size and modification time as `SIZE:MTIME_NS`."""
    status = path.stat()
    return f"{status.st_size}:{status.st_mtime_ns}"


def compute_sha256(path: Path) -> str:
    """Return the hexadecimal SHA-256 digest of the file."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
