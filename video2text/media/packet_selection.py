"""Choose the packets that must be decoded to obtain some of a video's frames."""

import zlib
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
from av.packet import PacketSideData, PktSideDataT

from video2text.media.clock import Packet
from video2text.media.container import Container
from video2text.media.sampling import get_displayed_indices, get_uniform_indices

_PERSISTENT_SIDE_DATA: tuple[PktSideDataT, ...] = ("palette", "new_extradata")  # sent once, used by all later packets
_ENTROPY_SAMPLE_BYTES = 2048
_PROBE_RUN_LENGTH = 32  # packets decoded from an outlier onwards
_MIN_PROBED_GOP_COUNT = 4
_MAX_RETAINED_FILE_BYTES, _MAX_RETAINED_PACKET_COUNT = 32 << 20, 10_000

type PacketStream = Iterable[Packet | None]
"""Packets in decoding order. None marks a gap, after which decoding restarts at a keyframe."""


@dataclass(frozen=True)
class PacketTable:
    """The timing of a video's packets. A packet index counts in decoding order.

    Attributes:
        pts: Each packet's presentation timestamp.
        keyframes: The ascending indices of the keyframes, always including 0.
        displayed: The indices of the packets that no edit list removes, in presentation order.
        end_pts: When the last displayed frame ends.
        entropy_bytes: Each packet's estimated compressed size, if that was requested.
        packets: All packets of a short video, so that it is read once. Otherwise empty.
    """

    pts: np.ndarray
    keyframes: np.ndarray
    displayed: np.ndarray
    end_pts: int
    entropy_bytes: np.ndarray
    packets: Sequence[Packet] = ()

    @classmethod
    def scan(cls, container: Container, estimate_entropy: bool = False) -> PacketTable | None:
        """Read every packet without decoding it. Return None if there is none."""
        timestamps, durations, keyframes, entropy_bytes = (array("q") for _ in range(4))
        discard_flags, packets = bytearray(), list[Packet]()
        is_small_file = (container.file.size or 0) <= _MAX_RETAINED_FILE_BYTES
        for pts, packet in container.iter_packets():
            if packet.is_keyframe or not timestamps:
                keyframes.append(len(timestamps))
            timestamps.append(pts)
            durations.append(packet.duration or container.frame_duration)
            discard_flags.append(packet.is_discard)
            if estimate_entropy:
                entropy_bytes.append(_estimate_entropy_bytes(packet))
            if is_small_file and len(packets) < _MAX_RETAINED_PACKET_COUNT:
                packets.append(packet)
        if not timestamps:
            return None
        all_pts = np.array(timestamps)
        is_displayed = ~np.frombuffer(discard_flags, bool) & ((all_pts + 1) * container.time_base >= container.origin)
        displayed = np.flatnonzero(is_displayed) if is_displayed.any() else np.arange(len(all_pts))
        displayed = displayed[np.argsort(all_pts[displayed], kind="stable")]
        end_pts = int((all_pts + durations)[displayed].max())
        retained_packets = packets if len(packets) == len(all_pts) else ()
        return cls(all_pts, np.array(keyframes), displayed, end_pts, np.array(entropy_bytes), retained_packets)

    def find_targets(self, positions: Sequence[float], slack: float) -> np.ndarray:
        """Return the index of the packet to display for each position, in presentation order.

        With `slack`, that is the nearest keyframe within `slack`, or else the earliest frame within half of it.
        """
        displayed_pts = self.pts[self.displayed]
        span = self.end_pts - int(displayed_pts[0])
        target_pts = displayed_pts[0] + np.multiply(positions, span)
        targets = self.displayed[get_displayed_indices(displayed_pts, target_pts - slack * span / 2)]
        if slack and len(keyframes := np.intersect1d(self.keyframes, self.displayed)):
            distances = np.abs(self.pts[keyframes] - target_pts[:, None])
            targets = np.where(distances.min(axis=1) <= slack * span, keyframes[distances.argmin(axis=1)], targets)
        return targets[np.argsort(self.pts[targets], kind="stable")]

    def mark_dependencies(self, targets: Iterable[int], reorder_depth: int = 0, is_exact: bool = True) -> np.ndarray:
        """Return a mask of the packets from each target's keyframe to the target.

        Args:
            targets: Packet indices.
            reorder_depth: If `pts` follows decoding order, how many packets a frame may be from its own timestamp.
            is_exact: Whether to allow for a target within `reorder_depth` of its keyframe being a leading frame of an
                open GOP. Otherwise the keyframe may replace it.
        """
        mask = np.zeros(len(self.pts), bool)
        for target in targets:
            gop = np.searchsorted(self.keyframes, target, side="right") - 1
            keyframe = self.keyframes[gop]
            if gop and (self.pts[target] < self.pts[keyframe] or (is_exact and target < keyframe + reorder_depth)):
                keyframe = self.keyframes[gop - 1]  # a leading frame of an open GOP depends on the previous GOP
            mask[keyframe : target + 1 + reorder_depth] = True
        return mask

    def find_balanced_split(self, targets: np.ndarray, min_packet_count: float) -> int:
        """Return how many of `targets` precede the keyframe that halves the packets to decode for them.

        Return 0 if either half would have fewer than `min_packet_count` packets.
        """
        mask = self.mark_dependencies(targets)
        preceding_counts = (mask.cumsum() - mask)[self.keyframes]
        smaller_counts = np.minimum(preceding_counts, mask.sum() - preceding_counts)
        if smaller_counts.max() < min_packet_count:
            return 0
        first_count = np.count_nonzero(self.pts[targets] < self.pts[self.keyframes[smaller_counts.argmax()]])
        return int(first_count) % len(targets)

    def mark_probes(self, packet_budget: int) -> np.ndarray:
        """Return a mask of about `packet_budget` packets, half at evenly spaced keyframes and half at outliers.

        In a mostly blank video, the packets whose entropy is furthest from the median are where an image appears.
        """
        is_keyframe = np.zeros(len(self.pts), bool)
        is_keyframe[self.keyframes] = True
        deviations = np.zeros(len(self.pts))
        for group in (is_keyframe, ~is_keyframe):
            if group.any():
                deviations[group] = np.abs(self.entropy_bytes[group] - np.median(self.entropy_bytes[group]))
        scores = np.full(len(self.pts), -1.0)
        scores[self.displayed] = deviations[self.displayed]
        gop_ends = np.append(self.keyframes[1:], len(self.pts))
        outliers, packet_count = list[int](), 0
        for gop in np.argsort(-np.maximum.reduceat(scores, self.keyframes), kind="stable"):
            start, end = self.keyframes[gop], gop_ends[gop]
            run_end = min(end, start + scores[start:end].argmax() + _PROBE_RUN_LENGTH)
            packet_count += run_end - start
            if packet_count > packet_budget // 2 and len(outliers) >= _MIN_PROBED_GOP_COUNT:
                break
            outliers.append(run_end - 1)
        mask = self.mark_dependencies(outliers)
        mask[self.keyframes[get_uniform_indices(len(self.keyframes), packet_budget // 2)]] = True
        return mask

    def select_packets(self, container: Container, mask: np.ndarray) -> PacketStream:
        """Yield the packets whose entry in `mask` is True. Without `packets`, read `container` up to the last one."""
        packets = self.packets or (packet for _, packet in container.iter_packets())
        return _filter_packets(zip(islice(packets, int(np.flatnonzero(mask)[-1]) + 1), mask, strict=False))


def select_timely_packets(container: Container, not_before: Callable[[], float]) -> PacketStream:
    """Yield all packets, but after one that is earlier than `not_before()`, skip to the next timely keyframe."""

    def mark_packets() -> Iterator[tuple[Packet, bool]]:
        is_selected = True
        for pts, packet in container.iter_packets():
            is_late = not packet.is_discard and container.convert_to_seconds(pts) < not_before()
            is_selected = not is_late and (is_selected or packet.is_keyframe)
            yield packet, is_selected

    return _filter_packets(mark_packets())


def _filter_packets(marked_packets: Iterable[tuple[Packet, bool]]) -> PacketStream:
    """Yield the selected packets and a None at each gap. Persistent side data moves to the next selected packet."""
    pending_side_data: dict[PktSideDataT, PacketSideData] = {}
    was_selected = False
    for packet, is_selected in marked_packets:
        if is_selected:
            for name, side_data in pending_side_data.items():
                if not packet.has_sidedata(name):
                    packet.set_sidedata(side_data)
            pending_side_data.clear()
            yield packet
        else:
            for name in _PERSISTENT_SIDE_DATA:
                if packet.has_sidedata(name):
                    pending_side_data[name] = packet.get_sidedata(name)
            if was_selected:
                yield None
        was_selected = is_selected


def _estimate_entropy_bytes(packet: Packet) -> int:
    """Estimate the packet's size after compression, which varies with the content even in raw or padded video."""
    if packet.size < _ENTROPY_SAMPLE_BYTES:
        return packet.size
    sample = np.frombuffer(packet, np.uint8)[:: packet.size // _ENTROPY_SAMPLE_BYTES].tobytes()
    return packet.size * len(zlib.compress(sample, 1)) // len(sample)
