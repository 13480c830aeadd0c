"""The interface that videos, images and frame arrays share."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np

from video2text import limits
from video2text.errors import MediaError, Video2TextError

_DURATION_PROBE_SIZE = 32
_BLANK_MAX_DEVIATION = 2.0  # standard deviation of each channel, in levels of 255


class AudioOnlyError(MediaError):
    """The file is valid, but has audio and no video stream."""


class Frame(Protocol):
    """A decoded frame. Color conversion and scaling are deferred to `to_rgb`."""

    @property
    def time(self) -> float:
        """The presentation time, in seconds from the start of the file."""

    @property
    def end(self) -> float:
        """`time` plus the frame's duration."""

    @property
    def shape(self) -> tuple[int, int]:
        """The display width and height, after rotation and with square pixels."""

    def to_rgb(self, width: int, height: int) -> np.ndarray:
        """Return the upright frame in sRGB, stretched to shape (height, width, 3), uint8."""


@dataclass(frozen=True)
class FrameSample:
    """Frames sampled from a clip, with consecutive duplicates stored once.

    Attributes:
        frames: Shape (distinct_count, size, size, 3), uint8.
        indices: Shape (position_count,): the row of `frames` for each requested position.
        shape: A still image's width and height before it was stretched; only the ratio is meaningful.
    """

    frames: np.ndarray
    indices: np.ndarray
    shape: tuple[int, int] = (1, 1)

    @classmethod
    def from_frames(cls, frames: Sequence[np.ndarray], shape: tuple[int, int] = (1, 1)) -> FrameSample:
        """Build a sample from one or more frames of shape (size, size, 3)."""
        distinct_frames, indices = [frames[0]], []
        for frame in frames:
            if frame is not distinct_frames[-1] and not np.array_equal(frame, distinct_frames[-1]):
                distinct_frames.append(frame)
            indices.append(len(distinct_frames) - 1)
        return cls(np.stack(distinct_frames), np.array(indices), shape)


class MediaSource(Protocol):
    """An open video, image or frame array. Its methods raise `MediaError` if no frame can be decoded.

    Attributes:
        is_still: Whether the source is a single image.
        damage: What was wrong with the data read so far, if some of it had to be left out.
        origin: The container's start time in seconds. Frame times are relative to it, as in FFmpeg.
        duration: In seconds. Reliable once the source has been sampled or read to its end.
    """

    is_still: bool
    damage: str | None
    origin: float
    duration: float

    def sample(self, positions: Sequence[float], size: int, slack: float = 0.0) -> FrameSample:
        """Return the frames that are displayed at `positions`.

        Args:
            positions: Ascending fractions of the duration, in [0, 1).
            size: The width and height to stretch each frame to.
            slack: How far a frame may be from its position, as a fraction of the duration, if it decodes faster.
                A video of up to about 10 s of 720p ignores it, so that its sample is independent of its keyframes.
        """

    def iter_frames(self, not_before: Callable[[], float] | None = None, sparse: bool = False) -> Iterator[Frame]:
        """Yield decoded frames in presentation order.

        Args:
            not_before: Returns the earliest time, in seconds, that is still required. After an earlier packet,
                decoding may skip to the next keyframe at or after that time.
            sparse: Whether a high-resolution video may be decoded for downscaled use only: without its
                non-reference frames and, above 1440p and with frequent keyframes, without the deblocking filter.
        """

    def iter_probe_frames(self) -> Iterator[Frame]:
        """Yield all frames in presentation order or, of a long video, a bounded number that are likely to differ."""


@contextmanager
def translate_errors(path: Path) -> Iterator[None]:
    """Convert any exception from a decoding library into a `MediaError` that names the file and the cause."""
    try:
        yield
    except Video2TextError:
        raise
    except Exception as error:  # PyAV, Pillow and OpenCV raise many unrelated types on bad input
        cause = getattr(error, "strerror", None) or str(error).strip() or type(error).__name__
        raise MediaError(f"{path}: cannot be decoded; the file is damaged or unsupported ({cause})") from error


def measure_duration(source: MediaSource) -> float:
    """Return the duration in seconds from the frames' own times, as a header's is often wrong."""
    if not source.is_still:
        source.sample([0.0], _DURATION_PROBE_SIZE)
    return source.duration


def check_pixel_count(path: Path, width: int, height: int) -> None:
    """Raise `MediaError` if a frame of this size exceeds `limits.MAX_PIXELS`."""
    if width * height > limits.MAX_PIXELS:
        raise MediaError(f"{path}: {width}×{height} is over the limit of {limits.MAX_PIXELS:,} pixels")


def check_duration(path: Path, seconds: float) -> None:
    """Raise `MediaError` if a time in the file exceeds `limits.MAX_DURATION_HOURS`."""
    if seconds > limits.MAX_DURATION_HOURS * 3600:
        raise MediaError(f"{path}: longer than the limit of {limits.MAX_DURATION_HOURS} hours; split it first")


def is_blank(image: np.ndarray) -> bool:
    """Return whether an image of shape (height, width, 3) is one uniform color."""
    pixels = image[::2, ::2]
    subset = pixels[::4, ::4, 1]
    if subset.var() * subset.size >= _BLANK_MAX_DEVIATION**2 * pixels[..., 1].size:  # a lower bound, and much faster
        return False
    channels = pixels.reshape(-1, 3).T.astype(np.float32, order="C")
    return bool(channels.std(axis=1).max() < _BLANK_MAX_DEVIATION)


def compute_scaled_size(shape: tuple[int, int], max_side: int) -> tuple[int, int]:
    """Shrink a (width, height) to at most `max_side`, and round both to even numbers, as video encoders require."""
    scale = min(1.0, max_side / max(shape))
    width, height = (max(2, round(side * scale / 2) * 2) for side in shape)
    return width, height
