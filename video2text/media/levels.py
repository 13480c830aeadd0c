"""Reduce transparent and high-bit-depth images to opaque 8-bit ones in which the content stays visible."""

import numpy as np

from video2text.media.source import is_blank

_INTEGER_RANGES = [2**bit_count - 1 for bit_count in (8, 10, 12, 14, 16, 24, 31, 32)]
_FLOAT_RANGE_TOLERANCE = 0.1  # filters overshoot [0, 1] by about this much
_MIN_RANGE_FRACTION = 1 / 8  # data that spans less of its nominal range is stretched
_OUTLIER_PERCENT = 0.1  # hot and dead pixels, at each end of the histogram
_MAX_VALID_MAGNITUDE = 1e30  # raster formats mark missing data with values near the float32 limit
_STATISTICS_SIDE = 512


def flatten_alpha(rgba: np.ndarray) -> np.ndarray:
    """Convert straight RGBA of shape (height, width, 4), uint8, to RGB by compositing it over white.

    If that is blank, the image is composited over black (a white logo) or its alpha is ignored (an unused channel).
    """
    rgb, alpha = rgba[..., :3], rgba[..., 3:]
    if alpha.min() == 255:
        return np.ascontiguousarray(rgb)
    opacity = alpha / np.float32(255)
    over_white, over_black = (255 - (255 - rgb) * opacity).astype(np.uint8), (rgb * opacity).astype(np.uint8)
    candidates = over_white, over_black, np.ascontiguousarray(rgb)
    return next((image for image in candidates if not is_blank(image)), over_white)


def scale_to_uint8(samples: np.ndarray) -> np.ndarray:
    """Map integer or floating-point samples of shape (height, width) or (height, width, channels) to uint8.

    Files do not state their range, so it is the smallest conventional one that holds the data: [0, 1] for floats, or
    a bit depth. Data that fits none, or uses little of its range, is stretched. NaN becomes 0.
    """
    row_step, column_step = (max(1, side // _STATISTICS_SIDE) for side in samples.shape[:2])
    low, high = _estimate_range(samples[::row_step, ::column_step])
    scaled = np.empty(samples.shape, np.uint8)
    for start in range(0, len(samples), _STATISTICS_SIDE):  # in strips, to bound the memory of the float64 copy
        strip = samples[start : start + _STATISTICS_SIDE].astype(np.float64).clip(low, high)
        scaled[start : start + _STATISTICS_SIDE] = np.rint(np.nan_to_num((strip - low) * (255 / (high - low))))
    return scaled


def _estimate_range(samples: np.ndarray) -> tuple[float, float]:
    """Return the values to display as black and as white."""
    values = samples.astype(np.float64)
    values = values[np.abs(values) < _MAX_VALID_MAGNITUDE]
    if not values.size:
        return 0.0, 1.0
    low, high = np.percentile(values, [_OUTLIER_PERCENT, 100 - _OUTLIER_PERCENT]).tolist()
    if low == high:
        low, high = float(values.min()), float(values.max())
    is_float = samples.dtype.kind == "f"
    if low == high:
        return 0.0, 1.0 if is_float else float(np.iinfo(samples.dtype).max)
    tolerance = _FLOAT_RANGE_TOLERANCE if is_float else 0.0
    ranges = [1, *_INTEGER_RANGES]
    white = next((white for white in ranges if -tolerance * white <= low and high <= (1 + tolerance) * white), None)
    return (0.0, float(white)) if white and high - low >= _MIN_RANGE_FRACTION * white else (low, high)
