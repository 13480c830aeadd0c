"""Choosing frames by their content."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from footage import draw_text_page, read_sample_frames
from video2text.backbones import BACKBONES
from video2text.captioning.frame_selection import FrameSelection, embed_selection, select_positions
from video2text.media.reader import open_media
from video2text.media.sampling import get_uniform_positions
from video2text.media.source import FrameSample


def draw_fixed_view(object_positions):
    """Return 8 noisy frames of one background. Those at `object_positions` show a square, each elsewhere."""
    random = np.random.default_rng(0)
    frames = random.integers(20, 120, (64, 64, 3)) + random.integers(-3, 4, (8, 64, 64, 3))
    for position in object_positions:
        frames[position, 20:36, 6 * position : 6 * position + 16] = 255
    return FrameSample.from_frames(list(frames.astype(np.uint8)))


def test_select_positions_takes_one_frame_if_nothing_moves():
    selection = select_positions(draw_fixed_view([]), 4)
    assert (len(selection.indices), len(selection.further_indices), selection.has_motion) == (1, 0, False)


@pytest.mark.parametrize("object_positions", [[0, 2], [3, 4], [6, 7]])
def test_select_positions_finds_object_that_passes_fixed_view(object_positions):
    assert select_positions(draw_fixed_view(object_positions), 4).indices.tolist() == object_positions


@pytest.mark.parametrize(("tinted_position", "expected"), [(None, [4]), (0, [1, 5]), (7, [1, 5])])
def test_select_positions_takes_middle_frame_of_pan_unless_colors_change(tinted_position, expected):
    scene = np.random.default_rng(0).integers(0, 256, (224, 224, 3), np.uint8)
    frames = [np.roll(scene, 5 * position, axis=1) for position in range(8)]
    if tinted_position is not None:
        frames[tinted_position][..., 0] = 255
    selection = select_positions(FrameSample.from_frames(frames), 4)
    assert (selection.indices.tolist(), selection.has_motion) == (expected, True)


@given(st.integers(1, 12), st.integers(1, 8), st.integers(0, 2**16))
def test_select_positions_returns_distinct_positions_within_limit(position_count, max_count, seed):
    frames = np.random.default_rng(seed).integers(0, 256, (position_count, 8, 8, 3), np.uint8)
    selection = select_positions(FrameSample.from_frames(list(frames)), max_count)
    indices = [*selection.indices, *selection.further_indices]
    assert 1 <= len(indices) == len(set(indices)) <= max_count
    assert set(indices) <= set(range(position_count))


def test_embed_selection_adds_frames_only_if_first_two_differ():
    bird, page = read_sample_frames()[:4], draw_text_page((320, 136))
    selection, frame_counts = FrameSelection(np.array([0, 2]), np.array([1, 3]), has_motion=True), []
    for frames in bird, [*bird[:2], page, page]:
        sample = open_media(np.stack(frames)).sample(get_uniform_positions(4), 224)
        frame_counts.append(len(embed_selection(BACKBONES["siglip"], sample, selection)))
    assert frame_counts == [2, 4]
