"""Assign presentation timestamps to decoded frames, where the packets' timestamps follow decoding order."""

import math
from collections import deque
from collections.abc import Iterable

import av

from video2text.media.clock import Packet

MAX_REORDER_DEPTH = 16
"""The maximum number of frames that a decoder holds back."""


class ReorderedFrameClock:
    """Gives the decoder's nth output the timestamp of its nth input, from one keyframe up to the next flush.

    A decoder that starts in an open GOP drops the leading frames, which follow the keyframe in decoding order and are
    displayed before it. The first outputs are therefore held until their own packets show how many were dropped.
    """

    def __init__(self) -> None:
        self._pending_pts: deque[int] = deque()
        self._held_frames: list[av.VideoFrame] = []
        self._is_aligned = False

    def assign_pts(self, packet: Packet | None, frames: Iterable[av.VideoFrame]) -> list[av.VideoFrame]:
        """Take the decoder's input (None to flush) and its output. Return the frames whose `pts` is now final."""
        if packet is not None:
            self._pending_pts.append(packet.pts or 0)
        self._held_frames += frames
        if not self._is_aligned:
            dropped_count = self._count_dropped_packets()
            may_change = dropped_count or len(self._held_frames) < 2
            if may_change and packet is not None and len(self._held_frames) <= MAX_REORDER_DEPTH:
                return []
            self._discard_pts(dropped_count)
            self._is_aligned = True
        ready_frames, self._held_frames = self._held_frames, []
        for frame in ready_frames:
            frame.pts = self._pending_pts.popleft() if self._pending_pts else None
        self._discard_pts(len(self._pending_pts) - 2 * MAX_REORDER_DEPTH)  # bounds the drift from damaged packets
        return ready_frames

    def _count_dropped_packets(self) -> int:
        """Count the packets without an output that precede the second packet with one."""
        decoded_pts = sorted({frame.pts for frame in self._held_frames if frame.pts is not None})
        end_pts = decoded_pts[1] if len(decoded_pts) > 1 else math.inf
        missing_count = sum(pts < end_pts for pts in self._pending_pts) - len(decoded_pts[:1])
        return min(missing_count, len(self._pending_pts) - len(self._held_frames))

    def _discard_pts(self, count: int) -> None:
        for _ in range(count):
            self._pending_pts.popleft()
