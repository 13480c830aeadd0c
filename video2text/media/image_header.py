"""Read the properties of an image file that Pillow does not report, or reports only within its pixel limit."""

import os
import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from PIL import TiffImagePlugin

_SIGNATURES = {
    "JPEG": rb"\xff\xd8\xff",
    "PNG": rb"\x89PNG\r\n\x1a\n",
    "GIF": rb"GIF8[79]a",
    "BMP": rb"BM.{12}[\x0c-\x7c]\0\0\0",
    "WEBP": rb"RIFF....WEBP",
    "TIFF": rb"II[*+]\0|MM\0[*+]",
    "AVIF": rb"....ftyp(?:avi[fs]|m[is]f1(?:....){1,8}?avi[fs])",
    "HEIF": rb"....ftyp(?:hei[cxms]|hev[cxms]|m[is]f1)",
}
_SIGNATURE_BYTES = 48
_JPEG_FRAME_MARKERS = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_TIFF_SEPARATE_PLANES = 2
_JPEG_SCAN_MARKER = 0xDA
_JPEG_MARKERS_WITHOUT_LENGTH = frozenset({0x00, 0x01, *range(0xD0, 0xDA)})

type Cicp = tuple[int, int]
"""The color primaries and the transfer characteristics, as numbered in ITU-T H.273."""


def identify_format(path: Path) -> str | None:
    """Return the name of the image format that the file's signature indicates, or None."""
    with path.open("rb") as file:
        header = file.read(_SIGNATURE_BYTES)
    return next((name for name, pattern in _SIGNATURES.items() if re.match(pattern, header, re.DOTALL)), None)


def read_image_size(path: Path, image_format: str) -> tuple[int, int] | None:
    """Return the stored (width, height) of a JPEG, PNG or TIFF file; None for a bad header or another format."""
    readers = {"JPEG": _read_jpeg_size, "PNG": _read_png_size, "TIFF": _read_tiff_size}
    with path.open("rb") as file, suppress(struct.error, KeyError):
        return readers[image_format](file) if image_format in readers else None
    return None


def is_planar_tiff(path: Path) -> bool:
    """Return whether a TIFF file stores each channel as a separate plane."""
    with path.open("rb") as file:
        return bool(_read_tiff_tags(file).get(TiffImagePlugin.PLANAR_CONFIGURATION) == _TIFF_SEPARATE_PLANES)


def read_png_cicp(path: Path) -> Cicp | None:
    """Return the code points in a PNG file's cICP chunk, if it has one."""
    with path.open("rb") as file:
        for name in _iter_png_header_chunks(file):
            if name == b"cICP" and len(data := file.read(2)) == 2:
                return data[0], data[1]
    return None


def read_isobmff_cicp(path: Path) -> Cicp | None:
    """Return the code points of an AVIF or HEIF file's primary image, from its `colr` box or its bitstream."""
    import av

    from video2text.media.container import open_input

    with suppress(av.FFmpegError), open_input(path) as container:
        streams = [stream for stream in container.streams.video if stream.codec_context]
        if streams:
            primary = max(streams, key=lambda stream: bool(stream.disposition & av.stream.Disposition.default))
            return primary.cctx.color_primaries, primary.cctx.color_trc
    return None


def _read_jpeg_size(file: BinaryIO) -> tuple[int, int] | None:
    previous_byte = None
    while data := file.read(1):
        byte = data[0]
        if previous_byte == 0xFF and byte != 0xFF and byte not in _JPEG_MARKERS_WITHOUT_LENGTH:
            if byte == _JPEG_SCAN_MARKER:
                return None
            if byte in _JPEG_FRAME_MARKERS:
                height, width = struct.unpack(">3xHH", file.read(7))
                return width, height
            [length] = struct.unpack(">H", file.read(2))
            file.seek(max(0, length - 2), os.SEEK_CUR)
        previous_byte = byte
    return None


def _read_png_size(file: BinaryIO) -> tuple[int, int] | None:
    return struct.unpack(">II", file.read(8)) if b"IHDR" in _iter_png_header_chunks(file) else None


def _read_tiff_size(file: BinaryIO) -> tuple[int, int]:
    tags = _read_tiff_tags(file)
    return int(tags[TiffImagePlugin.IMAGEWIDTH]), int(tags[TiffImagePlugin.IMAGELENGTH])


def _read_tiff_tags(file: BinaryIO) -> TiffImagePlugin.ImageFileDirectory_v2:
    header = file.read(16)
    is_big_tiff = b"+" in header[2:4]
    tags = TiffImagePlugin.ImageFileDirectory_v2(header if is_big_tiff else header[:8])
    file.seek(tags.next)
    tags.load(file)
    return tags


def _iter_png_header_chunks(file: BinaryIO) -> Iterator[bytes]:
    """Yield the name of each chunk before the image data, with `file` positioned at the chunk's data."""
    file.seek(8)
    while len(header := file.read(8)) == 8 and header[4:] != b"IDAT":
        next_offset = file.tell() + int.from_bytes(header[:4]) + 4
        yield header[4:]
        file.seek(next_offset)
