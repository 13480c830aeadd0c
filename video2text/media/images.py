"""Still and animated image files as a `MediaSource`."""

import io
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageSequence

from video2text.errors import Video2TextError
from video2text.media.image_decoding import DecodedImage, convert_image, decode_still, open_image, read_cicp
from video2text.media.image_header import identify_format, read_image_size
from video2text.media.sampling import get_displayed_indices
from video2text.media.source import FrameSample, check_pixel_count, translate_errors
from video2text.runtime.cancellation import check_cancelled

_ANIMATED_FORMATS = {"AVIF", "GIF", "PNG", "WEBP"}  # the further images of a JPEG, TIFF or HEIF file are not frames
_DEFAULT_FRAME_MILLISECONDS = 100  # what browsers use if the file gives no duration
_JPEG_QUALITY = 80


@dataclass(frozen=True)
class ImageFrame:
    """A still image, or one frame of an animation. Implements `Frame`."""

    path: Path
    image: DecodedImage
    time: float = 0.0
    end: float = 0.0

    @property
    def shape(self) -> tuple[int, int]:
        """The upright width and height."""
        return self.image.pixels.size

    def to_rgb(self, width: int, height: int) -> np.ndarray:
        """Return the upright frame in sRGB, stretched to shape (height, width, 3), uint8."""
        with translate_errors(self.path):
            return self.image.to_rgb(width, height)


class ImageSource:
    """An image file, still or animated. Implements `MediaSource`."""

    origin = 0.0

    def __init__(self, path: Path, image_format: str) -> None:
        self.path = path
        self.damage: str | None = None
        self.duration = 0.0
        self._format = image_format
        if size := read_image_size(path, image_format):
            check_pixel_count(path, *size)
        self.is_still = not self._is_animated()

    @classmethod
    def open(cls, path: Path) -> ImageSource | None:
        """Open `path`, or return None if it is not an image."""
        with translate_errors(path):
            image_format = identify_format(path)
            return cls(path, image_format) if image_format else None

    def sample(self, positions: Sequence[float], size: int, slack: float = 0.0) -> FrameSample:
        """Return the frames that are displayed at `positions`; see `MediaSource.sample`."""
        if self.is_still:
            still = self._decode_still(size)
            return FrameSample.from_frames([still.to_rgb(size, size)] * len(positions), still.shape)
        start_times = np.array([frame.time for frame in self.iter_frames()])
        indices = get_displayed_indices(start_times, np.multiply(positions, self.duration)).tolist()
        images = {index: frame.to_rgb(size, size) for index, frame in enumerate(self.iter_frames()) if index in indices}
        return FrameSample.from_frames([images[index] for index in indices])

    def iter_frames(self, not_before: Callable[[], float] | None = None, sparse: bool = False) -> Iterator[ImageFrame]:
        """Yield every frame in order."""
        if self.is_still:
            yield self._decode_still(None)
            return
        with translate_errors(self.path), open_image(self.path, self._format) as image:
            time, cicp = 0.0, read_cicp(self.path, image)
            try:
                for page in ImageSequence.Iterator(image):
                    check_cancelled()
                    check_pixel_count(self.path, *page.size)
                    decoded = convert_image(page, cicp)
                    self.duration = time + (page.info.get("duration") or _DEFAULT_FRAME_MILLISECONDS) / 1000
                    yield ImageFrame(self.path, decoded, time, self.duration)
                    time = self.duration
            except Exception as error:
                if not time or isinstance(error, Video2TextError):
                    raise
                self.damage = f"damaged after {time:.1f} s"

    def iter_probe_frames(self) -> Iterator[ImageFrame]:
        """Yield every frame, as each one depends on the previous one."""
        return self.iter_frames()

    def _is_animated(self) -> bool:
        """Return whether there are several frames. A file that Pillow cannot open may still decode as a still."""
        if self._format in _ANIMATED_FORMATS:
            with suppress(Exception), open_image(self.path, self._format) as image:
                return bool(getattr(image, "is_animated", False))
        return False

    def _decode_still(self, output_size: int | None) -> ImageFrame:
        with translate_errors(self.path):
            image = decode_still(self.path, self._format, output_size)
        if image.is_partial:
            self.damage = "the image is damaged or truncated"
        return ImageFrame(self.path, image)


def encode_jpeg(image: np.ndarray) -> bytes:
    """Encode an RGB image of shape (height, width, 3), uint8."""
    buffer = io.BytesIO()
    Image.fromarray(image).save(buffer, "JPEG", quality=_JPEG_QUALITY)
    return buffer.getvalue()
