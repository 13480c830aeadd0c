"""Read when a file was recorded."""

from contextlib import suppress
from datetime import datetime
from pathlib import Path

from PIL import ExifTags

from video2text.media.image_header import identify_format

# Apple's tag has the local time zone, and survives an export that resets `creation_time`.
_CONTAINER_DATE_TAGS = "com.apple.quicktime.creationdate", "creation_time"
_LAST_UNSET_CLOCK_YEAR = 1970  # a device without a clock writes its format's epoch: 1904 or 1970


def read_recording_date(path: Path) -> str:
    """Return the date and time in ISO 8601: from the file's metadata, or else its modification time.

    The result has no UTC offset if the metadata has none, as in most EXIF data.
    """
    date = None
    with suppress(Exception):  # malformed metadata raises many unrelated types, and never fails a readable file
        image_format = identify_format(path)
        date = _read_exif_date(path, image_format) if image_format else _read_container_date(path)
    if date is None or date.year <= _LAST_UNSET_CLOCK_YEAR:
        date = datetime.fromtimestamp(path.stat().st_mtime).astimezone()
    return date.isoformat(timespec="seconds")


def _read_exif_date(path: Path, image_format: str) -> datetime | None:
    from video2text.media.image_decoding import open_image

    with open_image(path, image_format) as image:
        if image_format == "PNG" and "exif" not in image.info:  # `getexif` would decode the whole image
            return None
        tags = image.getexif().get_ifd(ExifTags.IFD.Exif)
    text = tags[ExifTags.Base.DateTimeOriginal].strip("\0 ")
    with suppress(KeyError, ValueError):
        return datetime.strptime(text + tags[ExifTags.Base.OffsetTimeOriginal].strip("\0 "), "%Y:%m:%d %H:%M:%S%z")
    return datetime.strptime(text, "%Y:%m:%d %H:%M:%S")


def _read_container_date(path: Path) -> datetime | None:
    from video2text.media.container import open_input

    with open_input(path) as file:
        for tag in _CONTAINER_DATE_TAGS:
            with suppress(KeyError, ValueError):
                return datetime.fromisoformat(file.metadata[tag])
    return None
