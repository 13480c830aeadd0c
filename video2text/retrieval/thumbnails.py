"""Create, decode and compare the JPEG thumbnails of shots."""

import io

import numpy as np
from PIL import Image

from video2text.media.images import encode_jpeg
from video2text.media.source import compute_scaled_size

THUMBNAIL_SIZE = 224
_COMPARISON_GRID = 32, 32


def create_thumbnail(frame: np.ndarray, display_shape: tuple[int, int]) -> bytes:
    """Encode a square (size, size, 3) frame with the aspect ratio of `display_shape`, a width and a height."""
    return encode_jpeg(np.asarray(Image.fromarray(frame).resize(compute_scaled_size(display_shape, THUMBNAIL_SIZE))))


def decode_thumbnail(jpeg: bytes) -> np.ndarray:
    """Return (height, width, 3) uint8."""
    return np.asarray(Image.open(io.BytesIO(jpeg)).convert("RGB"))


def compute_thumbnail_distance(first: bytes, second: bytes) -> int:
    """Return the largest difference, in levels of 255, between the mean colors of corresponding grid cells."""
    first_cells, second_cells = (
        np.asarray(Image.fromarray(decode_thumbnail(jpeg)).resize(_COMPARISON_GRID, Image.Resampling.BOX), np.int16)
        for jpeg in (first, second)
    )
    return int(np.abs(first_cells - second_cells).max())
