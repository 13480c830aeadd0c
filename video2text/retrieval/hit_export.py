"""Cut the time range of a hit out of its file, at full resolution and with its audio."""

import shutil
from pathlib import Path

from video2text.media.reader import open_media
from video2text.media.source import AudioOnlyError
from video2text.media.transcoding import EncodingOptions, transcode_range
from video2text.retrieval.export import sanitize_file_name
from video2text.retrieval.hits import Hit
from video2text.runtime.files import write_atomically

_MAX_STEM_BYTES = 180
_CONTENT_ID_LENGTH = 8
_SPEECH_MARGIN_SECONDS = 0.25  # recognized times are approximate, and a cut must not clip a word
_ENCODING_OPTIONS = EncodingOptions({"preset": "veryfast", "crf": "18"})


def export_hit(hit: Hit, directory: Path) -> Path:
    """Write a hit as H.264 and AAC in an MP4 file, or as M4A for an audio file. A still image is copied.

    Args:
        hit: A search result. Its match gives the time range.
        directory: Created if it does not exist. The name in it depends on the file's name, content and time range.

    Returns:
        The file that was written.

    Raises:
        MediaError: The hit's file cannot be read.
    """
    path, start, end = hit.shot.path, hit.match.start, hit.match.end
    stem = sanitize_file_name(path.stem).encode()[:_MAX_STEM_BYTES].decode(errors="ignore")
    stem += f"_{hit.shot.content_id.rpartition(':')[2][:_CONTENT_ID_LENGTH]}"
    try:
        source = open_media(path)
    except AudioOnlyError:
        source = None
    if source and source.is_still:
        with write_atomically(target := directory / f"{stem}{path.suffix}") as temporary_path:
            shutil.copyfile(path, temporary_path)
        return target
    if start == end:  # a match of the name of a file without shots
        start, end = 0.0, float("inf")
    else:
        stem += f"_{round(start * 1000)}-{round(end * 1000)}"
    if hit.match.source == "speech":
        start, end = max(0.0, start - _SPEECH_MARGIN_SECONDS), end + _SPEECH_MARGIN_SECONDS
    target = directory / f"{stem}{'.mp4' if source else '.m4a'}"
    transcode_range(path, source, target, start, end, _ENCODING_OPTIONS)
    return target
