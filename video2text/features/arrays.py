"""Read features that another tool saved as `.npy` files."""

from pathlib import Path

import numpy as np

from video2text.errors import MediaError
from video2text.features.extraction import Features
from video2text.media.reader import check_readable


def read_feature_array(path: Path) -> Features:
    """Read a floating-point array of shape (frame_count, width) as `features`. Raise `MediaError` for anything else."""
    check_readable(path)
    try:
        array = np.lib.format.open_memmap(path, mode="r")
    except Exception as error:  # NumPy parses the header as Python, and propagates whatever that raises
        raise MediaError(f"{path}: not a NumPy array of numbers ({error})") from error
    if array.ndim != 2 or not array.size or array.dtype.kind != "f":
        raise MediaError(f"{path}: expected floats of shape (frames, width), got {array.dtype} {array.shape}")
    features = np.array(array, np.float32)
    if not np.isfinite(features).all():
        raise MediaError(f"{path}: some values are infinite or NaN")
    return {"features": features}


def get_array_fingerprint(width: int) -> str:
    """Return the fingerprint of `.npy` features, of which only the width is known."""
    return f"unknown extractor/{width} values"
