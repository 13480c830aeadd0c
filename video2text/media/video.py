"""Decode a video file: every frame, or only the packets that a sample requires."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

import av
import numpy as np

from video2text import limits
from video2text.errors import MediaError
from video2text.media.container import Container, NotVideoError, get_pixel_count
from video2text.media.keyframe_index import IndexedKeyframes, compute_max_gop_seconds
from video2text.media.packet_selection import PacketStream, PacketTable, select_timely_packets
from video2text.media.pixels import FrameConverter, VideoFrame
from video2text.media.reordering import MAX_REORDER_DEPTH, ReorderedFrameClock
from video2text.media.sample_recorder import SampleRecorder, SampleRequest
from video2text.media.sampling import get_displayed_indices, get_frame_indices
from video2text.media.source import FrameSample, translate_errors
from video2text.runtime.devices import get_core_count

_HIGH_RESOLUTION_PIXELS = 1024 * 576  # up to this size, a decoder's own threads cost more than they save
_MAX_DECODER_THREADS = 16  # FFmpeg's MAX_AUTO_THREADS
_MAX_DEBLOCKED_PIXELS = 2560 * 1440  # above this size, downscaling to a model's input averages out block edges
# Without deblocking, the error grows from each keyframe. Within these times it stays under 1.5 levels at 224×224.
_MAX_UNDEBLOCKED_GOP_SECONDS = {"h264": 5.0, "hevc": 1.5}
_MIN_SPARSE_FRAME_RATE = 23  # from this rate, skipping one or two consecutive frames loses no shot
_FRAME_SKIPPING_CODECS = {"h264", "hevc", "mpeg2video"}  # those that skip non-reference frames correctly
_EXACT_SAMPLE_PIXEL_BUDGET = 3 * 10**8  # about 10 s of 720p
_MIN_PIXELS_PER_THREAD = 4 * 10**6  # decoding them takes about twice as long as opening the file again
_MAX_RECORDED_SECONDS = 120  # a longer video is rarely one shot, and has keyframes near any positions
_MIN_RECORDED_FRACTION = 1 / 3  # of the packets; a sample that needs fewer is cheaper to decode on demand
_PROBE_PIXEL_BUDGET = 10**9
_PROBE_FRAME_COUNT_RANGE = 256, 4096


class VideoSource:
    """A video file. Implements `MediaSource`."""

    is_still = False

    def __init__(self, path: Path) -> None:
        self.path = path
        self.damage: str | None = None
        self._decoder_error = "the video is damaged or empty"
        self._recorder: SampleRecorder | None = None
        with translate_errors(path):
            container = Container(path)
        self._unused_container: Container | None = container
        self.origin, self.duration = container.origin, container.header_duration
        self._total_pixel_count = container.header_duration * container.frame_rate * get_pixel_count(container.stream)
        if self.duration > limits.MAX_DURATION_HOURS * 3600:  # the header alone is not reliable enough to refuse
            with self._open_container() as container:
                container.check_duration_limit()

    @classmethod
    def open(cls, path: Path) -> VideoSource | None:
        """Open `path`, or return None if it is not a video."""
        try:
            return cls(path)
        except NotVideoError:
            return None

    def iter_frames(self, not_before: Callable[[], float] | None = None, sparse: bool = False) -> Iterator[VideoFrame]:
        """Yield decoded frames in presentation order; see `MediaSource.iter_frames`."""
        with self._open_container() as container:
            frame, stream, recorder = None, container.stream, self._recorder
            can_skip = sparse and _is_high_resolution(stream) and (stream.average_rate or 0) >= _MIN_SPARSE_FRAME_RATE
            packets = select_timely_packets(container, not_before or (lambda: 0.0))
            target_pts = set(recorder.target_pts if recorder else ()) if can_skip else None
            skip_deblocking = sparse and not recorder and _can_skip_deblocking(container)
            for frame in self._decode_packets(
                container, packets, target_pts, skip_deblocking=skip_deblocking, approximate=sparse
            ):
                if recorder:
                    recorder.record_frame(frame)
                yield frame
        if frame is None:
            raise self._create_no_frames_error()
        self.duration = frame.end

    def iter_probe_frames(self) -> Iterator[VideoFrame]:
        """Yield all frames or, above a pixel budget, evenly spaced keyframes and the frames at unusual packets."""
        with self._scan_packets(estimate_entropy=True) as (container, table):
            pixel_count = max(1, get_pixel_count(container.stream))
            frame_budget = int(np.clip(_PROBE_PIXEL_BUDGET // pixel_count, *_PROBE_FRAME_COUNT_RANGE))
            mask = table.mark_probes(frame_budget) if len(table.pts) > frame_budget else np.ones(len(table.pts), bool)
            yield from self._decode_packets(container, table.select_packets(container, mask))

    def iter_frames_near(self, times: Sequence[float]) -> Iterator[VideoFrame]:
        """Yield, in presentation order, the frames that are displayed at `times` and those that they depend on."""
        with self._scan_packets() as (container, table):
            start_times = table.pts[table.displayed] * container.time_base - container.origin
            targets = table.displayed[get_displayed_indices(start_times, np.array(times))]
            frame = None
            for frame in self._decode_targets(container, table, targets):
                yield frame
        if frame is None:
            yield from self.iter_frames()

    def sample(self, positions: Sequence[float], size: int, slack: float = 0.0) -> FrameSample:
        """Return the frames that are displayed at `positions`; see `MediaSource.sample`."""
        request = SampleRequest(tuple(positions), size, slack := self._limit_slack(slack))
        if self._recorder and not self.damage and (images := self._recorder.get_images(request)):
            return FrameSample.from_frames(images)
        if slack and (images := self._sample_indexed_keyframes(positions, size, slack)):
            return FrameSample.from_frames(images)
        with self._scan_packets() as (container, table):
            images = self._convert_targets(container, table, table.find_targets(positions, slack), request)
        return FrameSample.from_frames(images or self._sample_decodable_frames(positions, size))

    def record_sample(self, positions: Sequence[float], size: int, slack: float = 0.0) -> None:
        """Have `iter_frames` keep the frames of this `sample`, if decoding them separately would be slow."""
        if not 0 < self.duration <= _MAX_RECORDED_SECONDS:
            return
        request = SampleRequest(tuple(positions), size, slack := self._limit_slack(slack))
        with translate_errors(self.path):
            container = self._get_unused_container()
            if container.has_decode_order_pts or (slack and IndexedKeyframes.find(container, positions, slack)):
                return
        with self._open_container() as container:
            if (table := PacketTable.scan(container)) is None:
                return
            targets = table.find_targets(positions, slack)
            if table.mark_dependencies(targets).mean() >= _MIN_RECORDED_FRACTION:
                self._recorder = SampleRecorder(request, table, targets)

    def _limit_slack(self, slack: float) -> float:
        return 0.0 if self._total_pixel_count <= _EXACT_SAMPLE_PIXEL_BUDGET else slack

    def _get_unused_container(self) -> Container:
        """Return the container for the next pass. Opening one costs as much as decoding about ten frames."""
        self._unused_container = self._unused_container or Container(self.path)
        return self._unused_container

    @contextmanager
    def _open_container(self) -> Iterator[Container]:
        """Start a new pass over the file. Any error within it becomes a `MediaError`."""
        with translate_errors(self.path), self._get_unused_container() as container:
            self._unused_container = None
            yield container

    @contextmanager
    def _scan_packets(self, estimate_entropy: bool = False) -> Iterator[tuple[Container, PacketTable]]:
        """Yield a container for `PacketTable.select_packets`, and the table. Sets `duration`."""
        with self._open_container() as container:
            table = PacketTable.scan(container, estimate_entropy)
            self.damage = container.damage or self.damage
            if table is None:
                raise self._create_no_frames_error()
            self.duration = container.convert_to_seconds(table.end_pts)
            if table.packets:
                yield container, table
                return
        with self._open_container() as container:
            yield container, table

    def _sample_indexed_keyframes(self, positions: Sequence[float], size: int, slack: float) -> list[np.ndarray]:
        """Decode the keyframe nearest to each position. Return [] if one is not within `slack` or is unreadable."""
        with translate_errors(self.path):
            keyframes = IndexedKeyframes.find(self._get_unused_container(), positions, slack)
        if keyframes is None:
            return []
        with self._open_container() as container:
            frames = self._decode_packets(container, keyframes.read_packets(container), use_frame_threads=False)
            images = [frame.to_rgb(size, size) for frame in frames]
        self.duration = container.convert_to_seconds(keyframes.end_timestamp)
        return images if len(images) == len(positions) else []

    def _sample_decodable_frames(self, positions: Sequence[float], size: int) -> list[np.ndarray]:
        """Spread `positions` over the frames that can be decoded; for when none of the targets can."""
        times = np.array([frame.time for frame in self.iter_frames()])
        return _convert_frames_at(self.iter_frames(), times[get_frame_indices(len(times), positions)].tolist(), size)

    def _convert_targets(
        self, container: Container, table: PacketTable, targets: np.ndarray, request: SampleRequest
    ) -> list[np.ndarray]:
        """Return each target's image, or [] on failure. A small video's two halves are decoded in parallel."""

        def convert_frames(container: Container, targets: np.ndarray) -> list[np.ndarray]:
            times = list(map(container.convert_to_seconds, table.pts[targets].tolist()))
            frames = self._decode_targets(container, table, targets, is_exact=not request.slack)
            return _convert_frames_at(frames, times, request.size)

        def convert_with_second_decoder(targets: np.ndarray) -> list[np.ndarray]:
            with Container(self.path) as second_container:
                return convert_frames(second_container, targets)

        min_packet_count = _MIN_PIXELS_PER_THREAD / max(1, get_pixel_count(container.stream))
        can_split = table.packets and not _is_high_resolution(container.stream)
        if not (can_split and (first_count := table.find_balanced_split(targets, min_packet_count))):
            return convert_frames(container, targets)
        with ThreadPoolExecutor(1) as executor:
            future = executor.submit(convert_with_second_decoder, targets[first_count:])
            first_images, second_images = convert_frames(container, targets[:first_count]), future.result()
        return first_images + second_images if first_images and second_images else []

    def _decode_targets(
        self, container: Container, table: PacketTable, targets: np.ndarray, is_exact: bool = True
    ) -> Iterator[VideoFrame]:
        """Decode the packets with the indices `targets`, and their dependencies."""
        # Without true timestamps, a target is known only by its index in the output, which the decoder delays.
        reorder_depth = MAX_REORDER_DEPTH if container.has_decode_order_pts else 0
        packets = table.select_packets(container, table.mark_dependencies(targets, reorder_depth, is_exact))
        return self._decode_packets(container, packets, set(table.pts[targets].tolist()))

    def _decode_packets(
        self,
        container: Container,
        packets: PacketStream,
        target_pts: set[int] | None = None,
        *,
        use_frame_threads: bool = True,
        skip_deblocking: bool = False,
        approximate: bool = False,
    ) -> Iterator[VideoFrame]:
        """Decode packets, skipping damaged ones. With `target_pts`, other non-reference frames may be skipped."""
        if container.has_decode_order_pts or container.stream.cctx.name not in _FRAME_SKIPPING_CODECS:
            target_pts = None
        is_sparse = approximate and target_pts is not None
        decoder = _configure_decoder(container, use_frame_threads, skip_deblocking, is_sparse)
        converter = FrameConverter(self.path, float(container.stream.sample_aspect_ratio or 1), approximate)
        clock, pts = ReorderedFrameClock(), 0
        for packet in chain(packets, [None]):
            if packet is not None and target_pts is not None:
                decoder.skip_frame = "DEFAULT" if packet.pts in target_pts else "NONREF"
            try:
                frames = decoder.decode(packet)
            except av.FFmpegError as error:
                frames, self.damage = [], self.damage or "some frames are damaged"
                self._decoder_error = f"the video is damaged or unsupported ({decoder.name}: {error.strerror})"
            for frame in clock.assign_pts(packet, frames) if container.has_decode_order_pts else frames:
                if frame.is_corrupt:
                    self.damage = self.damage or "some frames are damaged"
                pts = pts + container.frame_duration if frame.pts is None else frame.pts
                end = container.convert_to_seconds(pts + (frame.duration or container.frame_duration))
                yield VideoFrame(frame, container.convert_to_seconds(pts), end, converter)
            if packet is None and decoder.is_open:
                decoder.flush_buffers()
                clock = ReorderedFrameClock()
        self.damage = container.damage or self.damage

    def _create_no_frames_error(self) -> MediaError:
        return MediaError(f"{self.path}: no frame can be decoded; {self._decoder_error}")


def _is_high_resolution(stream: av.VideoStream) -> bool:
    return get_pixel_count(stream) > _HIGH_RESOLUTION_PIXELS


def _can_skip_deblocking(container: Container) -> bool:
    max_gop_seconds = _MAX_UNDEBLOCKED_GOP_SECONDS.get(container.stream.cctx.name, 0)
    is_large = get_pixel_count(container.stream) > _MAX_DEBLOCKED_PIXELS
    return is_large and compute_max_gop_seconds(container) < max_gop_seconds


def _configure_decoder(
    container: Container, use_frame_threads: bool, skip_deblocking: bool, is_sparse: bool
) -> av.VideoCodecContext:
    """Return the stream's decoder, with the options that must be set before its first packet."""
    stream, decoder = container.stream, container.stream.cctx
    decoder.options = {
        "max_pixels": str(limits.MAX_PIXELS),
        "skip_loop_filter": "all" if skip_deblocking else "default",
    }
    decoder.thread_type = "AUTO" if use_frame_threads else "SLICE"
    if is_sparse:  # a skipped frame occupies a thread too, so FFmpeg's default (cores + 1) leaves some cores idle
        decoder.thread_count = min(get_core_count() + 3, _MAX_DECODER_THREADS)
    else:
        decoder.thread_count = 0 if _is_high_resolution(stream) else 1
    return decoder


def _convert_frames_at(frames: Iterable[VideoFrame], times: list[float], size: int) -> list[np.ndarray]:
    """Convert the first frame at or after each ascending time, or else the last frame. Return [] without frames."""
    images: list[np.ndarray] = []
    frame = None
    for frame in frames:
        if repeat_count := sum(time <= frame.time for time in times[len(images) :]):
            images += [frame.to_rgb(size, size)] * repeat_count
    if frame and len(images) < len(times):
        images += [frame.to_rgb(size, size)] * (len(times) - len(images))
    return images
