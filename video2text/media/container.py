"""Open a video file with FFmpeg, and demultiplex its main video stream."""

from collections.abc import Iterator
from pathlib import Path
from typing import Self

import av
from av.stream import Disposition

from video2text.errors import MediaError
from video2text.media.clock import DiscontinuityCorrector, Packet, PresentationClock, allows_discontinuities
from video2text.media.source import AudioOnlyError, check_duration, check_pixel_count
from video2text.runtime.cancellation import check_cancelled

# Self-contained formats only. Playlists and image sequences (hls, dash, concat, image2) would open other files.
_ALLOWED_FORMATS = (
    "mov,matroska,avi,asf,flv,mpeg,mpegts,mpegvideo,m4v,h264,hevc,ogg,rm,mxf,dv,nut,ivf,mjpeg,yuv4mpegpipe,"
    "mp3,wav,flac,aac,aiff,amr,ac3,eac3,ape,au,caf"
)
_FORMATS_WITHOUT_PTS = {"avi", "h264", "hevc"}
_IMAGE_BRANDS = {"heic", "heix", "mif1", "avif", "avis"}
_DEFAULT_FRAME_RATE = 25
# DivX and Xvid pack a B-frame with the frame before it, and then add a placeholder that may be flagged as a keyframe.
_MAX_MPEG4_PLACEHOLDER_BYTES = 19  # FFmpeg's MAX_NVOP_SIZE
# A file is truncated if it ends before this fraction of the header's duration, less the tolerance.
_MIN_COMPLETE_FRACTION = 0.95
_DURATION_TOLERANCE_SECONDS = 0.5


class NotVideoError(MediaError):
    """FFmpeg does not recognize the file as a video. It may still be an image."""


def open_input(path: Path) -> av.container.InputContainer:
    """Open a file with FFmpeg, such that it cannot make FFmpeg open another file or a URL."""
    return av.open(
        f"file:{path.absolute()}",
        container_options={"format_whitelist": _ALLOWED_FORMATS, "protocol_whitelist": "file"},
    )


class Container:
    """One pass over a file's main video stream.

    Attributes:
        damage: What was wrong with the packets read so far, if anything.
        time_base: Seconds per timestamp unit.
        origin: The file's start time, in seconds.
        header_duration: In seconds; often wrong, and 0 if the header has none.
        frame_rate: The nominal number of frames per second.
        frame_duration: The nominal duration of a frame, in timestamp units.
        has_decode_order_pts: Whether frames are reordered but the packets' timestamps follow decoding order.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.damage: str | None = None
        try:
            self.file = open_input(path)
        except av.FFmpegError as error:
            raise NotVideoError(f"{path}: {error.strerror}") from error
        try:
            self.stream = self._select_main_stream()
        except MediaError:
            self.file.close()
            raise
        self.time_base = float(self.stream.time_base)
        self.origin = (self.file.start_time or 0) / av.time_base
        self.header_duration = (self.file.duration or 0) / av.time_base
        self.frame_rate = float(self.stream.guessed_rate or _DEFAULT_FRAME_RATE)
        self.frame_duration = max(1, round(1 / self.frame_rate / self.time_base))
        self.has_decode_order_pts = self.file.format.name in _FORMATS_WITHOUT_PTS and self.stream.cctx.has_b_frames

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.file.close()

    def convert_to_seconds(self, pts: int) -> float:
        """Convert a timestamp of the video stream to seconds from the start of the file."""
        return max(0.0, pts * self.time_base - self.origin)

    def iter_packets(self) -> Iterator[tuple[int, Packet]]:
        """Yield `(pts, packet)` in decoding order, with continuous timestamps. Sets `damage` instead of failing."""
        clock = PresentationClock(self.frame_duration, use_dts=self.file.format.name in _FORMATS_WITHOUT_PTS)
        corrector = DiscontinuityCorrector() if allows_discontinuities(self.file) else None
        audio_indices = {stream.index for stream in self.file.streams.audio}
        is_mpeg4, last_end_time = self.stream.cctx.name == "mpeg4", 0.0
        try:
            for packet in self.file.demux():
                check_cancelled()
                if not packet.size:
                    continue
                is_video = packet.stream_index == self.stream.index
                if corrector and (is_video or packet.stream_index in audio_indices):
                    corrector.correct_packet(packet, self.frame_duration if is_video else 0)
                if packet.pts is not None and not packet.is_discard:
                    end_time = (packet.pts + (packet.duration or 0)) * float(packet.time_base) - self.origin
                    last_end_time = max(last_end_time, end_time)
                if not is_video:
                    continue
                if is_mpeg4 and packet.size <= _MAX_MPEG4_PLACEHOLDER_BYTES:
                    packet.is_keyframe = False
                pts = clock.assign_pts(packet)
                if packet.is_corrupt:
                    self.damage = "some packets are damaged or missing"
                check_duration(self.path, self.convert_to_seconds(pts))
                yield pts, packet
        except av.FFmpegError:
            self.damage = f"unreadable after {last_end_time:.1f} s"
        # Some headers count the duration from zero and not from `origin`.
        min_end_time = _MIN_COMPLETE_FRACTION * self.header_duration - _DURATION_TOLERANCE_SECONDS - self.origin
        if last_end_time < min_end_time and self.file.duration_estimation_method == "stream":
            self.damage = f"it ends at {last_end_time:.1f} s, but its header gives {self.header_duration:.1f} s"

    def check_duration_limit(self) -> None:
        """Raise `MediaError` if the last packets are past the duration limit. Consumes the pass."""
        try:
            self.file.seek(self.file.duration or 0)
        except av.FFmpegError:
            return
        for _ in self.iter_packets():
            pass

    def _select_main_stream(self) -> av.VideoStream:
        """Return the default video stream, or else the largest, as FFmpeg does. Cover art is excluded."""
        if self.file.metadata.get("major_brand") in _IMAGE_BRANDS:
            raise NotVideoError(f"{self.path}: the file is an image")
        streams = [stream for stream in self.file.streams.video if not stream.disposition & Disposition.attached_pic]
        if not streams and self.file.streams.audio:
            raise AudioOnlyError(f"{self.path}: no video stream (the file is audio only)")
        if not streams:
            raise MediaError(f"{self.path}: no video stream")
        if not (streams := [stream for stream in streams if stream.codec_context]):
            raise MediaError(f"{self.path}: FFmpeg has no decoder for this video's codec")
        stream = max(streams, key=lambda item: (bool(item.disposition & Disposition.default), get_pixel_count(item)))
        check_pixel_count(self.path, stream.cctx.width, stream.cctx.height)
        return stream


def get_pixel_count(stream: av.VideoStream) -> int:
    """Return the number of pixels in a frame, according to the header."""
    return stream.cctx.width * stream.cctx.height
