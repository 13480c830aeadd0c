"""Choose, by their content, the frames of a sample that are worth running a backbone on."""

from dataclasses import dataclass

import numpy as np

from video2text.backbones.custom_network import AnyNetwork
from video2text.features.extraction import embed_positions
from video2text.media.sampling import get_uniform_indices
from video2text.media.source import FrameSample
from video2text.runtime.tensors import l2_normalize

_THUMBNAIL_STRIDE = 4
_MIN_FOREGROUND_DIFFERENCE = 24  # from the median frame, in levels of 255
_MIN_MOTION_FRACTION = 0.002  # of the pixels, in the frame with the most foreground
_MAX_FIXED_VIEW_FRACTION = 0.05  # of the pixels, in the median frame
_COLOR_LEVEL_COUNT = 4  # histogram bins for each channel
_MAX_SAME_SCENE_COLOR_CHANGE = 0.25  # below it, two frames' SigLIP embeddings have a cosine similarity of about 0.9
_SAME_SCENE_SIMILARITY = 0.75  # cosine similarity of two frames' SigLIP embeddings


@dataclass(frozen=True)
class FrameSelection:
    """Positions of a sample.

    Attributes:
        indices: The positions that are always embedded.
        further_indices: The positions to add if those show different scenes.
        has_motion: Whether anything in the sample moves.
    """

    indices: np.ndarray
    further_indices: np.ndarray
    has_motion: bool


def select_positions(sample: FrameSample, max_count: int) -> FrameSelection:
    """Select up to `max_count` positions, of which half are always embedded.

    A fixed view is represented by the frames with the most foreground, so that an object that passes through it is
    seen. Otherwise they are evenly spaced, but the middle one is enough if nothing moves or the colors barely change.
    """
    position_count, none = len(sample.indices), np.zeros(0, int)
    middle = get_uniform_indices(position_count, 1)
    thumbnails = sample.frames[:, ::_THUMBNAIL_STRIDE, ::_THUMBNAIL_STRIDE][sample.indices]
    differences = np.abs(thumbnails - np.median(thumbnails, axis=0)).max(axis=-1)
    foreground_fractions = (differences > _MIN_FOREGROUND_DIFFERENCE).mean(axis=(1, 2))
    if foreground_fractions.max() < _MIN_MOTION_FRACTION:
        return FrameSelection(middle, none, has_motion=False)
    uniform_indices = np.unique(get_uniform_indices(position_count, max_count))
    indices = uniform_indices[::2]
    if np.median(foreground_fractions) < _MAX_FIXED_VIEW_FRACTION:
        indices = np.sort(np.argsort(-foreground_fractions, kind="stable")[: len(indices)])
    elif len(indices) == 1 or _compute_color_changes(thumbnails, middle[0]).max() < _MAX_SAME_SCENE_COLOR_CHANGE:
        return FrameSelection(middle, none, has_motion=True)
    return FrameSelection(indices, np.setdiff1d(uniform_indices[1::2], indices), has_motion=True)


def embed_selection(network: AnyNetwork, sample: FrameSample, selection: FrameSelection) -> np.ndarray:
    """Return the embeddings of the selected frames, of shape (frame_count, width)."""
    embeddings = embed_positions(network, sample, selection.indices)
    similarities = l2_normalize(embeddings) @ l2_normalize(embeddings[0])
    if len(selection.further_indices) and similarities.min() < _SAME_SCENE_SIMILARITY:
        return np.concatenate([embeddings, embed_positions(network, sample, selection.further_indices)])
    return embeddings


def _compute_color_changes(images: np.ndarray, reference_index: int) -> np.ndarray:
    """Return the total variation distance of each image's color histogram from that of `images[reference_index]`."""
    bins = images.reshape(len(images), -1, 3) // (256 // _COLOR_LEVEL_COUNT) @ _COLOR_LEVEL_COUNT ** np.arange(3)
    histograms = np.stack([np.bincount(row, minlength=_COLOR_LEVEL_COUNT**3) for row in bins]) / bins.shape[1]
    return np.asarray(np.abs(histograms - histograms[reference_index]).sum(axis=1) / 2)
