"""Locate keyframes through a container's index, without demultiplexing the packets between them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import av

from video2text.media.container import Container
from video2text.media.packet_selection import PacketStream

_FULLY_INDEXED_FORMATS = {"avi", "mov,mp4,m4a,3gp,3g2,mj2"}


@dataclass(frozen=True)
class IndexedKeyframes:
    """The keyframes that are nearest to some positions in a video.

    Attributes:
        timestamps: The decoding timestamp of each position's keyframe.
        end_timestamp: When the video's last frame ends.
    """

    timestamps: list[int]
    end_timestamp: int

    @classmethod
    def find(cls, container: Container, positions: Sequence[float], slack: float) -> IndexedKeyframes | None:
        """Search the index without reading a packet. Return None if a position has no keyframe within `slack`."""
        if not _has_usable_index(container):
            return None
        index = container.stream.index_entries
        start = index[0].timestamp
        span = index[len(index) - 1].timestamp - start + container.frame_duration
        timestamps = []
        for position in positions:
            target = start + round(position * span)
            neighbors = (index.search_timestamp(target, backward=backward) for backward in (True, False))
            entry = min(
                (index[entry_index] for entry_index in neighbors if entry_index >= 0),
                key=lambda candidate: abs(candidate.timestamp - target),
                default=None,
            )
            if entry is None or entry.is_discard or abs(entry.timestamp - target) > slack * span:
                return None
            timestamps.append(entry.timestamp)
        return cls(timestamps, start + span)

    def read_packets(self, container: Container) -> PacketStream:
        """Yield each keyframe's packet and a gap after it. Stop at the first keyframe that cannot be read."""
        for timestamp in self.timestamps:
            # The index has decoding timestamps, and a seek takes a presentation timestamp, which may be later.
            try:
                container.file.seek(timestamp, stream=container.stream, backward=False)
            except av.FFmpegError:
                return
            keyframe = next((packet for _, packet in container.iter_packets() if packet.is_keyframe), None)
            if keyframe is None:
                return
            yield keyframe
            yield None


def compute_max_gop_seconds(container: Container) -> float:
    """Return the longest time from a keyframe to the next, or to the last frame. Infinite without a usable index."""
    if not _has_usable_index(container):
        return math.inf
    index = container.stream.index_entries
    inner_timestamps = (entry.timestamp for entry in index if entry.is_keyframe)
    timestamps = index[0].timestamp, *inner_timestamps, index[len(index) - 1].timestamp
    return max(end - start for start, end in pairwise(timestamps)) * container.time_base


def _has_usable_index(container: Container) -> bool:
    """Return whether the index lists every frame of a complete file, and any keyframe can be decoded on its own."""
    stream, index = container.stream, container.stream.index_entries
    if container.file.format.name not in _FULLY_INDEXED_FORMATS or len(index) < 2 or len(index) != stream.frames:
        return False
    if 0 < stream.cctx.bits_per_coded_sample <= 8:  # a seek would skip the packets that carry the palette
        return False
    first, last = index[0], index[len(index) - 1]
    return last.pos + last.size <= (container.file.size or 0) and not (first.is_discard or last.is_discard)
