"""The routes of one file: upload, playback, timeline and exports."""

import io
import json
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from flask import Response, abort, request, send_file

from video2text.captioning.caption import BLANK_CAPTION
from video2text.captioning.summarization import summarize_segments
from video2text.errors import Video2TextError
from video2text.media.images import encode_jpeg
from video2text.media.preview import write_preview
from video2text.media.reader import open_media
from video2text.media.source import compute_scaled_size
from video2text.retrieval.database import Shot
from video2text.retrieval.hit_export import export_hit
from video2text.retrieval.hits import Hit, Match
from video2text.runtime.cancellation import JobCancelled
from video2text.text.spreadsheet import BOM
from video2text.web.descriptions import PLAYABLE_MIME_TYPES, Description
from video2text.web.messages import (
    JsonObject,
    read_flag,
    read_json_object,
    read_time_range,
    receive_upload,
    send_attachment,
)
from video2text.web.server_state import ServerState
from video2text.writers.subtitles import SEGMENT_FORMATTERS, SUBTITLE_CONTENTS, FormatOptions
from video2text.writers.xmp import XmpPacket

EXPORT_FORMATS = {
    "vtt": ("{0.stem}.vtt", "text/vtt"),
    "srt": ("{0.stem}.srt", "application/x-subrip"),
    "txt": ("{0.stem}.txt", "text/plain"),
    "json": ("{0.stem}.json", "application/jsonl"),
    "csv": ("{0.stem}.csv", "text/csv"),
    "chapters": ("{0.stem}.ffmeta", "text/plain"),
    "summary": ("{0.stem}.summary.txt", "text/plain"),
    "xmp": ("{0.name}.xmp", "application/rdf+xml"),
}
"""The template of the download's name, which is that of the command line's file, and the MIME type."""

_STILL_PREVIEW_SIZE = 1280


class MediaRoutes:
    def __init__(self, state: ServerState) -> None:
        self._state = state

    def caption_upload(self) -> JsonObject:
        """Caption the request's file. This route needs no token, so it must not use the index or other uploads."""
        store = self._state.media_store
        with receive_upload(store) as (name, upload), store.open_temporary_upload(name, upload) as entry:
            return Description(self._state, entry).caption_file()

    def upload_media(self) -> JsonObject:
        with receive_upload(self._state.media_store) as (name, upload):
            entry = self._state.media_store.add_upload(name, upload)
        try:
            description = Description(self._state, entry)
            entry.is_corrected = bool(description.list_corrections())
            return description.describe_file()
        except BaseException:
            self._state.media_store.remove_entry(entry.id)
            raise

    def get_media_info(self, media_id: str) -> JsonObject:
        return self._get_description(media_id).describe_file()

    def delete_media(self, media_id: str) -> JsonObject:
        self._state.media_store.remove_entry(media_id)
        return {}

    def check_media(self, media_id: str) -> JsonObject:
        """Respond as the other routes would to a missing file, but without inference."""
        return {"id": self._state.get_entry(media_id).id}

    def get_file(self, media_id: str) -> Response:
        path = self._state.get_entry(media_id).path
        mime_type = PLAYABLE_MIME_TYPES.get(path.suffix.lower(), "application/octet-stream")
        return send_file(path, mime_type, download_name="video")

    def get_preview(self, media_id: str) -> Response:
        entry = self._state.get_entry(media_id)
        with entry.rename_in_errors():
            source = open_media(entry.path)
            if source.is_still:
                frame = next(source.iter_frames())
                image = frame.to_rgb(*compute_scaled_size(frame.shape, _STILL_PREVIEW_SIZE))
                return Response(encode_jpeg(image), mimetype="image/jpeg")
            preview_path = entry.scratch_directory / "preview.mp4"
            with entry.preview_lock:
                if not preview_path.exists():
                    write_preview(entry.path, preview_path)
        return send_file(preview_path, "video/mp4")

    def stream_timeline(self, media_id: str) -> Response:
        """Send each segment as a line of JSON as soon as it is ready."""
        description = self._get_description(media_id)
        description.entry.is_opened = True

        def generate_lines() -> Iterator[str]:
            try:
                yield from (json.dumps(record) + "\n" for record in description.iter_segment_records())
            except Video2TextError as error:
                yield json.dumps({"error": str(error)}) + "\n"
            except JobCancelled:  # without this line, a client would take the timeline for complete
                yield json.dumps({"error": "the server is stopping"}) + "\n"

        return Response(generate_lines(), mimetype="application/jsonl")

    def transcribe_media(self, media_id: str) -> JsonObject:
        """Add `speech` or `ocr` to the timeline and the exports, until the entry is evicted."""
        description, body = self._get_description(media_id), read_json_object()
        for option in [option for option in ("speech", "ocr") if read_flag(body, option)]:
            description.transcribe(option)
        return {"transcribed": description.list_transcribed_options()}

    def export_description(self, media_id: str, format_name: str) -> Response:
        """Send what `timeline --write` or `predict --sidecar xmp` would save, with corrections applied."""
        description, (name_template, mime_type) = self._get_description(media_id), EXPORT_FORMATS[format_name]
        content = _format_description(description, format_name).encode(errors="replace")
        return send_attachment(io.BytesIO(content), mime_type, name_template.format(description.entry.name))

    def export_cut(self, media_id: str) -> Response:
        """Send the range from `start` to `end`, as `search --export` would write it."""
        entry = self._state.get_entry(media_id)
        start, end = read_time_range() or abort(400, "start and end are required")
        shot = Shot(None, entry.identity.content_id, start, end, "", 1.0, file_id=0, path=entry.path)
        content = tempfile.TemporaryFile()  # noqa: SIM115 (the response closes it)
        with tempfile.TemporaryDirectory(dir=entry.scratch_directory) as directory:
            with entry.rename_in_errors():
                cut_path = export_hit(Hit(shot, 0.0, Match("image", "", start, end), False), Path(directory))
            with cut_path.open("rb") as cut:
                shutil.copyfileobj(cut, content)
        content.seek(0)
        name = f"{entry.name.stem}_{start * 1000:.0f}-{end * 1000:.0f}{cut_path.suffix}"
        return send_attachment(content, "application/octet-stream", name)

    def _get_description(self, media_id: str) -> Description:
        return Description(self._state, self._state.get_entry(media_id))


def _format_description(description: Description, format_name: str) -> str:
    if format_name == "xmp":
        record, packet = description.describe_file(), XmpPacket()
        if (caption := record.get("correction") or record["caption"]) != BLANK_CAPTION:
            packet.set_description(caption)
        packet.add_keywords(record.get("keywords", ()))
        return packet.serialize()
    if format_name == "summary":
        return summarize_segments(list(description.iter_segments())) + "\n"
    requested = description.list_transcribed_options()
    contents = request.args.get("subtitles", "both" if "speech" in requested else "descriptions")
    if contents not in SUBTITLE_CONTENTS:
        abort(400, f"subtitles must be one of {', '.join(SUBTITLE_CONTENTS)}, got {contents!r}")
    options = FormatOptions(requested, contents)
    chunks = SEGMENT_FORMATTERS[format_name](description.iter_segments(), str(description.entry.name), options)
    return (BOM if format_name == "csv" else "") + "".join(chunks)
