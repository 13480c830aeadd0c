"""Optical flow features."""

from itertools import pairwise

import numpy as np

from video2text.media.sampling import get_uniform_indices
from video2text.media.source import FrameSample

MOTION_STEP_COUNT = 8
_IMAGE_SIZE = 64
_GRID_SIDE = 4
_FLOW_SCALE, _BRIGHTNESS_SCALE = 4, 32  # pixels and grey levels that map to tanh(1)


def compute_motion_features(sample: FrameSample) -> np.ndarray:
    """Compute optical flow (x, y) and brightness change on a 4×4 grid, between `MOTION_STEP_COUNT` uniform frames.

    An image backbone embeds each frame independently, so its features do not encode the direction of movement.

    Returns:
        float32 of shape (MOTION_STEP_COUNT, 48), in (-1, 1). The last row, and every row of a still image, is zero.
    """
    import cv2

    motion = np.zeros((MOTION_STEP_COUNT, _GRID_SIDE, _GRID_SIDE, 3), np.float32)
    if len(sample.frames) > 1:
        size, cell_size = (_IMAGE_SIZE, _IMAGE_SIZE), _IMAGE_SIZE // _GRID_SIDE
        grey_frames = [
            cv2.cvtColor(cv2.resize(sample.frames[index], size, interpolation=cv2.INTER_AREA), cv2.COLOR_RGB2GRAY)
            for index in sample.indices[get_uniform_indices(len(sample.indices), MOTION_STEP_COUNT)]
        ]
        for step, (previous, current) in enumerate(pairwise(grey_frames)):
            flow = cv2.calcOpticalFlowFarneback(
                previous,
                current,
                np.zeros((*size, 2), np.float32),
                pyr_scale=0.5,
                levels=2,
                winsize=11,
                iterations=2,
                poly_n=5,
                poly_sigma=1.1,
                flags=0,
            )
            change = np.dstack([flow / _FLOW_SCALE, (current.astype(np.float32) - previous) / _BRIGHTNESS_SCALE])
            motion[step] = np.tanh(change.reshape(_GRID_SIDE, cell_size, _GRID_SIDE, cell_size, 3).mean(axis=(1, 3)))
    return motion.reshape(MOTION_STEP_COUNT, -1)
