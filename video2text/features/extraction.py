"""Compute a backbone's features from sampled frames."""

import math
from collections.abc import Sequence

import numpy as np

from video2text.backbones import AnyBackbone, Backbone, BackbonePair
from video2text.backbones.custom_network import AnyNetwork
from video2text.backbones.runner import get_runner
from video2text.features.cached_frames import get_motion_sample
from video2text.media.sampling import get_uniform_indices
from video2text.media.source import FrameSample

type Features = dict[str, np.ndarray]
"""A clip's float32 arrays, by name:

- `features`: (frame_count, width), an embedding of each frame; one row for a still image
- `grid`: (cell_count, channel_count), the middle frame's square feature map in row-major order
- `motion`: (8, 48), optical flow statistics; see `compute_motion_features`
"""

_MAX_GRID_SIDE = 8  # a larger feature map is average-pooled 2×2, to limit the size of the cache
_CROP_FRACTION = 0.8


def extract_features(
    backbone: AnyBackbone,
    sample: FrameSample,
    indices: Sequence[int] | np.ndarray | None = None,
    grid_index: int | None = None,
) -> Features:
    """Run an image backbone once on each distinct frame that is needed, and a temporal one on the whole sample.

    Args:
        backbone: The network to run.
        sample: Frames of size `backbone.image_size`, at evenly spaced positions. For a temporal backbone, every
            position must be decoded, as by `sample_cached_frames`.
        indices: The positions of `sample` to compute `features` for; by default all.
        grid_index: The position of `sample` to compute `grid` for; by default the middle one of `indices`.

    Returns:
        `features` of shape (len(indices), width), and `grid` of shape (cell_count, channel_count) at the precision
        of the cache.
    """
    position_count = len(sample.indices)
    indices = np.arange(position_count) if indices is None else np.asarray(indices)
    selected_indices = np.append(indices, indices[len(indices) // 2] if grid_index is None else grid_index)
    if not isinstance(backbone, BackbonePair):
        return _extract_positions(backbone, sample, selected_indices, position_count)
    motion_sample = get_motion_sample(backbone.motion, sample)
    return concatenate_features(
        _extract_positions(backbone.appearance, sample, selected_indices, position_count),
        _extract_positions(backbone.motion, motion_sample, selected_indices, position_count),
    )


def embed_positions(network: AnyNetwork, sample: FrameSample, indices: np.ndarray) -> np.ndarray:
    """Return an image network's embeddings of the positions `indices`, of shape (len(indices), width)."""
    (embeddings, *_), rows = _run_on_distinct_frames(network, sample, indices)
    return embeddings[rows]


def concatenate_features(appearance: Features, motion: Features) -> Features:
    """Append the motion backbone's channels to each row of `features` and each cell of `grid`, from the nearest one."""
    combined = dict(appearance)
    if "features" in appearance:
        rows = get_uniform_indices(len(motion["features"]), len(appearance["features"]))
        combined["features"] = np.hstack([appearance["features"], motion["features"][rows]])
    if "grid" in appearance:
        motion_side = math.isqrt(len(motion["grid"]))
        nearest = get_uniform_indices(motion_side, math.isqrt(len(appearance["grid"])))
        cells = (nearest[:, None] * motion_side + nearest).ravel()
        combined["grid"] = np.hstack([appearance["grid"], motion["grid"][cells]])
    return combined


def extract_image_views(backbone: Backbone, image: np.ndarray) -> list[Features]:
    """Compute the features of a still image, then of random crops for augmentation, every second one mirrored."""
    import cv2

    crop_size, views = round(backbone.image_size * _CROP_FRACTION), [image]
    generator = np.random.default_rng(image.sum())
    for view in range(1, backbone.view_count):
        top, left = generator.integers(backbone.image_size - crop_size + 1, size=2)
        crop = image[top : top + crop_size, left : left + crop_size][:, :: -1 if view % 2 else 1]
        views.append(cv2.resize(crop, image.shape[:2], interpolation=cv2.INTER_CUBIC))
    if backbone.is_temporal:
        return [extract_features(backbone, FrameSample.from_frames([view])) for view in views]
    embeddings, grids = get_runner(backbone.network)(np.stack(views))
    return [
        {"features": embedding[None], "grid": _pool_grid(grid)}
        for embedding, grid in zip(embeddings, grids, strict=True)
    ]


def quantize_grid(grid: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return `grid` as the cache stores it: int8 values, and the (cell_count, 1) scale to multiply them by."""
    scale = np.abs(grid).max(axis=1, keepdims=True).clip(1e-9) / 127
    return np.rint(grid / scale).astype(np.int8), scale


def _extract_positions(backbone: Backbone, sample: FrameSample, indices: np.ndarray, position_count: int) -> Features:
    """Compute `features` at `indices[:-1]` and `grid` at `indices[-1]`, which index `position_count` positions."""
    if backbone.is_temporal:
        embeddings, grids = _run_temporal_backbone(backbone, sample)
        rows = get_uniform_indices(len(embeddings), position_count)[indices]
    else:
        (embeddings, grids), rows = _run_on_distinct_frames(backbone.network, sample, indices)
    return {"features": embeddings[rows[:-1]], "grid": np.multiply(*quantize_grid(_pool_grid(grids[rows[-1]])))}


def _run_on_distinct_frames(
    network: AnyNetwork, sample: FrameSample, indices: np.ndarray
) -> tuple[list[np.ndarray], np.ndarray]:
    """Return the network's outputs, and their row for each of the positions `indices`."""
    distinct_indices, rows = np.unique(sample.indices[indices], return_inverse=True)
    return get_runner(network)(sample.frames[distinct_indices]), rows


def _run_temporal_backbone(backbone: Backbone, sample: FrameSample) -> tuple[np.ndarray, np.ndarray]:
    """Resample to `backbone.frame_count` frames in order, with repeats. A single position gives one mean row."""
    clip = sample.frames[sample.indices[get_uniform_indices(len(sample.indices), backbone.frame_count)]]
    [embeddings], [grids] = get_runner(backbone.network)(clip[None])
    return (embeddings.mean(axis=0, keepdims=True) if len(sample.indices) == 1 else embeddings), grids


def _pool_grid(grid: np.ndarray) -> np.ndarray:
    side = math.isqrt(len(grid))
    if side <= _MAX_GRID_SIDE:
        return grid
    even_grid = np.pad(grid.reshape(side, side, -1), [(0, side % 2), (0, side % 2), (0, 0)], mode="edge")
    pooled = even_grid.reshape(len(even_grid) // 2, 2, len(even_grid) // 2, 2, -1).mean(axis=(1, 3))
    return _pool_grid(pooled.reshape(-1, grid.shape[-1]))
