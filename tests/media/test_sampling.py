"""Frame selection by position."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from video2text.media.sampling import (
    UniformReservoir,
    get_displayed_indices,
    get_uniform_indices,
    get_uniform_positions,
    select_frames,
    select_uniformly,
)


def test_uniform_positions_are_interval_midpoints():
    assert get_uniform_positions(4) == [0.125, 0.375, 0.625, 0.875]


@given(st.integers(1, 500), st.integers(1, 100))
def test_all_selection_functions_choose_same_frames(frame_count, count):
    indices = get_uniform_indices(frame_count, count).tolist()
    assert indices == sorted(indices)
    assert len(set(indices)) == min(frame_count, count)
    assert select_uniformly(range(frame_count), count) == indices
    assert select_frames(np.arange(frame_count), get_uniform_positions(count)).tolist() == indices


def test_displayed_index_is_last_frame_that_started():
    assert get_displayed_indices(np.array([1, 2, 5]), np.array([0, 1, 4.9, 5, 9])).tolist() == [0, 0, 1, 2, 2]


@given(st.integers(1, 20), st.integers(2, 1000))
def test_reservoir_is_bounded_and_evenly_spaced(min_count, item_count):
    reservoir = UniformReservoir(min_count)
    for item in range(item_count):
        reservoir.add_item(item)
    assert min(min_count, item_count) <= len(reservoir.items) < 2 * min_count
    assert len(set(np.diff(reservoir.items))) <= 1
    assert reservoir.items[-1] >= item_count * (1 - 1 / min_count) - 1
