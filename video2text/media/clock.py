"""Assign continuous timestamps to packets, where the file's own are missing, restart or jump."""

from dataclasses import dataclass
from typing import Any

import av
from av.format import Flags

# The thresholds of the ffmpeg command (`-dts_delta_threshold`, and `ts_discontinuity_detect`).
_MAX_FORWARD_GAP_SECONDS = 10.0
_MAX_BACKWARD_STEP_SECONDS = 0.1

type Packet = av.Packet[Any]


def allows_discontinuities(file: av.container.InputContainer) -> bool:
    """Return whether the file's format allows its clock to jump."""
    return bool(file.format.flags & Flags.ts_discont.value)


@dataclass
class _StreamPosition:
    """The corrected decoding interval of a stream's latest packet, in seconds."""

    start: float
    end: float


class DiscontinuityCorrector:
    """Removes clock jumps from formats that allow them, such as MPEG-TS and MPEG-PS, as the ffmpeg command does.

    All streams share one offset, which keeps audio and video synchronized.
    """

    def __init__(self) -> None:
        self._offset_seconds = 0.0
        self._positions: dict[int, _StreamPosition] = {}

    def correct_packet(self, packet: Packet, default_duration: int) -> None:
        """Shift the packet's timestamps in place. `default_duration` is in units of its time base."""
        dts = packet.pts if packet.dts is None else packet.dts
        if dts is None:
            return
        time_base = float(packet.time_base)
        start = dts * time_base + self._offset_seconds
        previous = self._positions.get(packet.stream_index)
        if previous and not (
            previous.start - _MAX_BACKWARD_STEP_SECONDS <= start <= previous.end + _MAX_FORWARD_GAP_SECONDS
        ):
            self._offset_seconds += previous.end - start
            start = previous.end
        duration = (packet.duration or default_duration) * time_base
        self._positions[packet.stream_index] = _StreamPosition(start, start + duration)
        packet.dts = round(start / time_base)
        if packet.pts is not None:
            # The demuxer derives a missing pts from a later packet, which may be on the other side of a jump.
            delay = packet.pts - dts
            is_plausible = 0 <= delay * time_base <= _MAX_FORWARD_GAP_SECONDS + duration
            packet.pts = packet.dts + (delay if is_plausible else default_duration)


class PresentationClock:
    """Gives each video packet a presentation timestamp, in units of the stream's time base.

    Args:
        frame_duration: The nominal duration of a frame.
        use_dts: Whether the container stores decoding timestamps only.
    """

    def __init__(self, frame_duration: int, use_dts: bool) -> None:
        self._frame_duration = frame_duration
        self._use_dts = use_dts
        self._offset = 0
        self._latest_pts: int | None = None

    def assign_pts(self, packet: Packet) -> int:
        """Set and return `packet.pts`. A missing one is extrapolated, and a restart at a keyframe is continued."""
        stored_pts = packet.dts if self._use_dts else packet.pts
        next_pts = 0 if self._latest_pts is None else self._latest_pts + self._frame_duration
        pts = next_pts if stored_pts is None else stored_pts + self._offset
        # Packets that an edit list discards overlap the displayed ones in time, and are not a restart.
        if not packet.is_discard:
            if self._latest_pts is not None and packet.is_keyframe and pts < self._latest_pts:
                self._offset += next_pts - pts
                pts = next_pts
            self._latest_pts = pts if self._latest_pts is None else max(self._latest_pts, pts)
        packet.pts = pts
        return pts
