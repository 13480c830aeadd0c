"""RGB frames in memory as a `MediaSource`."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from video2text.errors import MediaError
from video2text.media.image_decoding import resize_image
from video2text.media.sampling import get_frame_indices
from video2text.media.source import FrameSample
from video2text.runtime.cancellation import check_cancelled

_FRAME_RATE = 25


@dataclass(frozen=True)
class ArrayFrame:
    """One frame of an array. Implements `Frame`."""

    pixels: np.ndarray
    time: float
    end: float

    @property
    def shape(self) -> tuple[int, int]:
        """The width and height."""
        return self.pixels.shape[1], self.pixels.shape[0]

    def to_rgb(self, width: int, height: int) -> np.ndarray:
        """Return the frame stretched to shape (height, width, 3), uint8."""
        return np.asarray(resize_image(Image.fromarray(self.pixels), width, height))


class ArraySource:
    """Frames of shape (frame_count, height, width, 3) or (height, width, 3), at 25 fps. Implements `MediaSource`."""

    origin = 0.0
    damage: str | None = None

    def __init__(self, frames: np.ndarray) -> None:
        array = np.asarray(frames)
        if array.dtype != np.uint8 or array.ndim not in (3, 4) or array.shape[-1] != 3 or not array.size:
            raise MediaError(
                f"frames must be RGB uint8 of shape (frames, height, width, 3) or (height, width, 3), "
                f"got {array.dtype} {array.shape}"
            )
        self._frames = array.reshape(-1, *array.shape[-3:])
        self.is_still = len(self._frames) == 1
        self.duration = len(self._frames) / _FRAME_RATE

    def sample(self, positions: Sequence[float], size: int, slack: float = 0.0) -> FrameSample:
        """Return the frames at `positions`; see `MediaSource.sample`."""
        frames = map(self._get_frame, get_frame_indices(len(self._frames), positions).tolist())
        return FrameSample.from_frames([frame.to_rgb(size, size) for frame in frames], self._get_frame(0).shape)

    def iter_frames(self, not_before: Callable[[], float] | None = None, sparse: bool = False) -> Iterator[ArrayFrame]:
        """Yield every frame in order."""
        return map(self._get_frame, range(len(self._frames)))

    def iter_probe_frames(self) -> Iterator[ArrayFrame]:
        """Yield every frame in order."""
        return self.iter_frames()

    def _get_frame(self, index: int) -> ArrayFrame:
        check_cancelled()
        return ArrayFrame(self._frames[index], index / _FRAME_RATE, (index + 1) / _FRAME_RATE)
