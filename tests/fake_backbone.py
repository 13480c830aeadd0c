"""A fast substitute for the backbones, for tests of which frames and files reach them."""

import numpy as np

from video2text.features import extraction


def install_fake_backbone(monkeypatch):
    """Make a frame's embedding its mean color and its grid 7×7 pixels. Return a list that receives each batch size."""
    batch_sizes = []

    def run_backbone(frames):
        batch_sizes.append(len(frames))
        grids = frames[:, 16::32, 16::32].reshape(len(frames), -1, 3).astype(np.float32)
        return frames.mean(axis=(1, 2), dtype=np.float32), grids

    monkeypatch.setattr(extraction, "get_runner", lambda _: run_backbone)
    return batch_sizes
