"""Recognize the files in a directory that have a media suffix but are not input media."""

import os

# Video suffixes that other formats use too: TypeScript, Qt translations, Go, Fortran and GRUB modules, and so on.
_AMBIGUOUS_SUFFIXES = frozenset(".asf .dv .mod .mts .qt .rm .tod .ts".split())
_SOURCE_CODE_SUFFIXES = frozenset(".cjs .go .js .jsx .mjs .tsx .vue".split())
_NON_VIDEO_SIGNATURES = (  # (offset, signature)
    (0, b"\x1f\x8b"),  # gzip, as in a Fortran module
    (0, b"\x7fELF"),
    (0, b"\xff\xfe"),  # UTF-16 text
    (0, b"\xfe\xff"),
    *((1080, tag) for tag in (b"M.K.", b"M!K!", b"FLT4", b"FLT8", b"4CHN", b"6CHN", b"8CHN")),  # tracker music
)
_HEADER_BYTES = 2048
_CONTROL_BYTES = frozenset(range(32)) - frozenset(b"\t\n\v\f\r\x1a\x1b")
_TRAINING_PLOT_NAME = "loss.png"
_MODEL_FILE_NAMES = frozenset({"checkpoint.safetensors", "history.csv", "model.json"})


def get_suffix(entry: os.DirEntry[str]) -> str:
    """Return the suffix in lower case."""
    return os.path.splitext(entry.name)[1].lower()


def find_non_media_names(entries: list[os.DirEntry[str]]) -> set[str]:
    """Return the names, in one directory, that have a media suffix but are another format or video2text's output.

    A file is excluded only on positive evidence, so that a damaged video still fails by name when it is opened.
    """
    names, empty_names = set(), set()
    for entry in entries:
        if get_suffix(entry) in _AMBIGUOUS_SUFFIXES and (header := _read_header(entry)) is not None:
            if not header:
                empty_names.add(entry.name)
            elif _is_non_video_header(header):
                names.add(entry.name)
    # An empty `.ts` file is a module if it is beside source code, and otherwise a failed recording.
    if empty_names and (names or any(get_suffix(entry) in _SOURCE_CODE_SUFFIXES for entry in entries)):
        names |= empty_names
    if any(entry.name in _MODEL_FILE_NAMES for entry in entries):
        names.add(_TRAINING_PLOT_NAME)
    return names


def _read_header(entry: os.DirEntry[str]) -> bytes | None:
    """Return the first bytes of a regular file, or None if it cannot be read."""
    try:
        if not entry.is_file():
            return None
        with open(entry, "rb", buffering=0) as file:
            return file.read(_HEADER_BYTES)
    except OSError:
        return None


def _is_non_video_header(header: bytes) -> bool:
    is_text = _CONTROL_BYTES.isdisjoint(header) and min(header) < 128  # erased flash memory is all 0xFF
    return is_text or any(header.startswith(signature, offset) for offset, signature in _NON_VIDEO_SIGNATURES)
