"""Validate what a network returns."""

from collections.abc import Sequence

import numpy as np

from video2text.errors import ModelError


def check_outputs_finite(network_name: str, outputs: Sequence[np.ndarray]) -> None:
    """Raise `ModelError` for infinite or NaN values, which would otherwise be cached as features."""
    if not all(np.isfinite(output).all() for output in outputs):
        raise ModelError(f"backbone {network_name!r} returned infinite or NaN values")
