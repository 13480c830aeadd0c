"""Choose the frames of a clip or of its segments, and have an endpoint caption them."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

import numpy as np

from video2text.captioning.endpoint import Endpoint
from video2text.media.images import encode_jpeg
from video2text.media.sampling import UniformReservoir, get_uniform_positions, select_uniformly
from video2text.media.seeking import iter_frames_at
from video2text.media.source import Frame, MediaSource, compute_scaled_size, is_blank, measure_duration
from video2text.runtime.files import get_cache_directory, write_atomically

_MAX_FRAME_SIDE = 896
_CANDIDATES_PER_FRAME = 2
_THUMBNAIL_SIZE = 224
_MAX_DUPLICATE_DIFFERENCE = 16  # of any thumbnail pixel, in levels of 255


def caption_clip(endpoint: Endpoint, source: MediaSource, media_name: object) -> str | None:
    """Return the endpoint's answer about a whole clip. If every frame is blank, send nothing and return None."""
    from video2text.captioning.endpoint_client import request_caption

    times = _get_candidate_times(endpoint, 0, measure_duration(source))
    jpeg_frames = _select_frames(iter_frames_at(source, times), endpoint)
    if not jpeg_frames and not source.is_still:
        jpeg_frames = _select_frames(source.iter_probe_frames(), endpoint)
    return request_caption(endpoint, jpeg_frames, media_name) if jpeg_frames else None


def caption_time_ranges(
    endpoint: Endpoint, source: MediaSource, time_ranges: Sequence[tuple[float, float]], media_name: object
) -> Iterator[str | None]:
    """Yield the endpoint's answer for each time range, or None for a blank one.

    Answers are checkpointed in the user's cache until the last one arrives, so a repeated call after a failure or an
    interruption sends only the remaining requests.

    Args:
        endpoint: The server and the prompt.
        source: The open video.
        time_ranges: Ascending, non-overlapping `(start, end)` pairs, in seconds.
        media_name: Names the video in error messages.

    Raises:
        MediaError: The video cannot be read, or a request failed.
        ModelError: The server is unreachable or rejects every request.
    """
    from video2text.captioning.endpoint_client import request_caption

    times = [time for start, end in time_ranges for time in _get_candidate_times(endpoint, start, end)]
    frames, checkpoint_paths = iter_frames_at(source, times), []
    for index in range(len(time_ranges)):
        answer = None
        if jpeg_frames := _select_frames(islice(frames, len(times) // len(time_ranges)), endpoint):
            checkpoint_paths.append(path := _get_checkpoint_path(endpoint, jpeg_frames))
            if not (answer := _read_checkpoint(path)):
                answer = request_caption(endpoint, jpeg_frames, media_name)
                _write_checkpoint(path, answer)
        if index == len(time_ranges) - 1:
            for path in checkpoint_paths:
                with suppress(OSError):
                    path.unlink()
        yield answer


def _get_candidate_times(endpoint: Endpoint, start: float, end: float) -> list[float]:
    positions = get_uniform_positions(_CANDIDATES_PER_FRAME * endpoint.frame_count)
    return [start + position * (end - start) for position in positions]


def _select_frames(frames: Iterable[Frame], endpoint: Endpoint) -> list[bytes]:
    """Encode up to `frame_count` evenly spaced frames, without blank and repeated ones."""
    images = UniformReservoir[np.ndarray](_CANDIDATES_PER_FRAME * endpoint.frame_count)
    previous = None
    for frame in frames:
        thumbnail = frame.to_rgb(_THUMBNAIL_SIZE, _THUMBNAIL_SIZE).astype(np.int16)
        is_duplicate = previous is not None and np.abs(thumbnail - previous).max() <= _MAX_DUPLICATE_DIFFERENCE
        if not is_duplicate and not is_blank(thumbnail):
            images.add_item(frame.to_rgb(*compute_scaled_size(frame.shape, _MAX_FRAME_SIDE)))
            previous = thumbnail
    return list(map(encode_jpeg, select_uniformly(images.items, min(len(images.items), endpoint.frame_count))))


def _get_checkpoint_path(endpoint: Endpoint, jpeg_frames: list[bytes]) -> Path:
    digest = hashlib.sha256(ascii((endpoint.base_url, endpoint.identity)).encode() + b"".join(jpeg_frames))
    return get_cache_directory() / "endpoint" / f"{digest.hexdigest()}.txt"


def _read_checkpoint(path: Path) -> str | None:
    with suppress(OSError, UnicodeError):
        return path.read_text("utf-8")
    return None


def _write_checkpoint(path: Path, answer: str) -> None:
    with suppress(OSError):  # with a read-only cache, an interrupted video starts again
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        with write_atomically(path) as temporary_path:
            temporary_path.write_text(answer, "utf-8")
