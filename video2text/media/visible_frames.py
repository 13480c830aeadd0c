"""Sample the frames of a clip that are not blank."""

import numpy as np

from video2text.media.sampling import UniformReservoir, get_uniform_positions, select_uniformly
from video2text.media.source import FrameSample, MediaSource, is_blank

_MIN_PROBE_COUNT = 16
_MIN_VISIBLE_FRACTION = 0.25  # of the uniform probes; with fewer, they represent the visible part poorly


def sample_visible_frames(source: MediaSource, count: int, size: int) -> FrameSample | None:
    """Sample frames evenly from the parts of `source` that are not blank, however short those are.

    Uniform positions are tried first, then `source.iter_probe_frames`, whose cost is bounded.

    Args:
        source: An open video, image or frame array.
        count: The number of frames to return. Frames repeat if fewer are visible.
        size: The width and height to stretch each frame to.

    Returns:
        A sample with `count` indices in presentation order, or None if every frame examined is blank.
    """
    probe_count = 1 if source.is_still else max(_MIN_PROBE_COUNT, count)
    probes = source.sample(get_uniform_positions(probe_count), size)
    images = [image for image in probes.frames[probes.indices] if not is_blank(image)]
    if not source.is_still and len(images) < _MIN_VISIBLE_FRACTION * probe_count:
        reservoir = UniformReservoir[np.ndarray](probe_count)
        for frame in source.iter_probe_frames():
            if not is_blank(image := frame.to_rgb(size, size)):
                reservoir.add_item(image)
        images = reservoir.items or images
    return FrameSample.from_frames(select_uniformly(images, count), probes.shape) if images else None
