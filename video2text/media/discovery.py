"""Expand a command's PATH arguments into the files to process."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from video2text.errors import MediaError
from video2text.media.non_media import find_non_media_names, get_suffix
from video2text.media.source import AudioOnlyError

VIDEO_SUFFIXES = frozenset(
    ".3g2 .3gp .asf .avi .divx .dv .f4v .flv .h264 .hevc .m2t .m2ts .m2v .m4v .mjpeg .mkv .mod .mov .mp4 .mpe .mpeg"
    " .mpg .mts .mxf .ogv .qt .rm .rmvb .tod .ts .vob .webm .wmv .y4m".split()
)
IMAGE_SUFFIXES = frozenset(".apng .avif .bmp .gif .heic .heif .hif .jfif .jpe .jpeg .jpg .png .tif .tiff .webp".split())
MEDIA_SUFFIXES = VIDEO_SUFFIXES | IMAGE_SUFFIXES
MOVING_IMAGE_SUFFIXES = VIDEO_SUFFIXES | {".gif", ".apng"}
ARRAY_SUFFIXES = frozenset({".npy"})
AUDIO_SUFFIXES = frozenset(
    ".aac .ac3 .aif .aiff .amr .ape .au .caf .flac .m4a .m4b .mka .mp2 .mp3 .oga .ogg .opus .wav .weba .wma".split()
)

_SYSTEM_NAMES = frozenset(
    {"#recycle", "#snapshot", "$recycle.bin", "@eadir", "__macosx", "desktop.ini", "ehthumbs.db", "icon\r"}
    | {"lost+found", "recycler", "system volume information", "thumbs.db"}
)

type PathArgument = str | os.PathLike[str]
type PathArguments = PathArgument | Iterable[PathArgument]
"""One path or several."""


@dataclass
class DiscoveryResult:
    """The outcome of `discover_files`.

    Attributes:
        files: The files to process, each once.
        failures: An error for each directory that cannot be listed, and each directory argument without media.
        directories: The names of all entries, system files included, of each directory that was listed.
        explicit_files: Those of `files` that were arguments themselves.
        skipped_count: The number of files in directories that are not media. System files are not counted.
        skipped_audio_count: How many of the skipped files are audio.
    """

    files: list[Path] = field(default_factory=list)
    failures: list[MediaError] = field(default_factory=list)
    directories: dict[Path, set[str]] = field(default_factory=dict)
    explicit_files: set[Path] = field(default_factory=set)
    skipped_count: int = 0
    skipped_audio_count: int = 0

    def skip_if_audio_only(self, path: Path, error: MediaError) -> bool:
        """Count `path` as skipped, and return True, if `error` says that a file found in a directory is audio only.

        An MP4 or WebM file without video is recognized only when it is opened, which discovery does not do.
        """
        if not isinstance(error, AudioOnlyError) or resolve_path(path) in resolve_paths(self.explicit_files):
            return False
        self.skipped_count += 1
        self.skipped_audio_count += 1
        return True

    def format_skipped(self) -> str:
        """Return text such as `3 skipped (1 audio)` for a command's final line, or "" if nothing was skipped."""
        audio = f" ({self.skipped_audio_count} audio)" if self.skipped_audio_count else ""
        return f"{self.skipped_count} skipped{audio}" if self.skipped_count else ""


def discover_files(paths: PathArguments, suffixes: frozenset[str] = MEDIA_SUFFIXES) -> DiscoveryResult:
    """Search directories recursively, in name order.

    Args:
        paths: Files and directories. A file is accepted whatever its suffix or content.
        suffixes: The lower-case suffixes to accept in a directory.
    """
    walker = _DirectoryWalker(suffixes)
    for path in normalize_paths(paths):
        if not os.path.isdir(path):
            walker.result.explicit_files.add(path)
            walker.add_file(path, os.fspath(resolve_path(path)))
        elif not walker.walk_directory(path):
            walker.result.failures.append(MediaError(f"{path}: no videos or images in this directory"))
    return walker.result


def normalize_paths(paths: PathArguments) -> list[Path]:
    """Convert one path, or an iterable of paths, to a list."""
    return [Path(paths)] if isinstance(paths, str | os.PathLike) else [Path(path) for path in paths]


def is_system_file(name: str) -> bool:
    """Return whether a file or directory name is hidden, or is one that an operating system or a NAS creates."""
    return name.startswith(".") or name.lower() in _SYSTEM_NAMES


def contains_user_files(names: Iterable[str]) -> bool:
    """Return whether a directory listing has more than system files. An unused mount point does not."""
    return not all(map(is_system_file, names))


def resolve_path(path: Path) -> Path:
    """Return the canonical absolute path. A symlink to a file keeps its own name, because caption files use it."""
    return Path(os.path.realpath(path.parent), path.name)


def resolve_paths(paths: Iterable[Path]) -> list[Path]:
    """Apply `resolve_path` to each path, resolving each directory once."""
    resolve_directory = cache(os.path.realpath)
    return [Path(resolve_directory(os.path.dirname(path)), path.name) for path in paths]


def is_array_file(path: Path) -> bool:
    """Return whether the suffix is that of a saved feature array."""
    return path.suffix.lower() in ARRAY_SUFFIXES


class _DirectoryWalker:
    def __init__(self, suffixes: frozenset[str]) -> None:
        self.result = DiscoveryResult()
        self._suffixes = suffixes
        self._visited_paths: set[str] = set()

    def add_file(self, path: Path, real_path: str) -> None:
        if real_path not in self._visited_paths:
            self._visited_paths.add(real_path)
            self.result.files.append(path)

    def walk_directory(self, directory: Path) -> bool:
        """Add the files under `directory`. Return False if it is known to contain no media."""
        real_directory = os.path.realpath(directory)
        if real_directory in self._visited_paths:
            return True
        self._visited_paths.add(real_directory)
        try:
            entries = sorted(os.scandir(directory), key=lambda entry: entry.name)
        except OSError as error:
            self.result.failures.append(MediaError(f"{directory}: cannot list this directory ({error.strerror})"))
            return True
        self.result.directories[directory] = {entry.name for entry in entries}
        non_media_names = find_non_media_names(entries)
        has_media = False
        for entry in entries:
            suffix = get_suffix(entry)
            if is_system_file(entry.name):
                continue
            if os.path.isdir(entry):
                has_media |= self.walk_directory(directory / entry.name)
            elif suffix in self._suffixes and entry.name not in non_media_names:
                has_media = True
                self.add_file(directory / entry.name, os.path.join(real_directory, entry.name))
            else:
                self.result.skipped_count += 1
                self.result.skipped_audio_count += suffix in AUDIO_SUFFIXES
        return has_media
