"""Frame selection by position in a clip."""

from collections.abc import Sequence

import numpy as np

type FramePositions = Sequence[float] | None
"""Fractions of a clip's duration, in [0, 1). None selects every frame."""


def get_uniform_positions(count: int) -> list[float]:
    """Return the midpoints of `count` equal intervals of [0, 1)."""
    return [(index + 0.5) / count for index in range(count)]


def get_frame_indices(frame_count: int, positions: Sequence[float]) -> np.ndarray:
    """Return the index of the frame at each position, for `frame_count` frames of equal duration."""
    return (np.array(positions) * frame_count).astype(int)


def get_uniform_indices(frame_count: int, count: int) -> np.ndarray:
    """Return `count` evenly spaced indices below `frame_count`, with repeats if `count` is larger."""
    return get_frame_indices(frame_count, get_uniform_positions(count))


def get_displayed_indices(start_times: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Return the index of the frame that is displayed at each of `times`, given the frames' ascending `start_times`."""
    return np.searchsorted(start_times, times, side="right").clip(1) - 1


def select_frames(frames: np.ndarray, positions: FramePositions) -> np.ndarray:
    """Return the rows at `positions`. Rows are read one at a time, which is fastest for an HDF5 dataset."""
    if positions is None:
        return frames[()]
    return np.stack([frames[index] for index in get_frame_indices(len(frames), positions).tolist()])


def select_uniformly[Item](items: Sequence[Item], count: int) -> list[Item]:
    """Return `count` evenly spaced items, with repeats if there are fewer."""
    return [items[index] for index in get_uniform_indices(len(items), count).tolist()]


class UniformReservoir[Item]:
    """Keeps evenly spaced items of a stream of unknown length.

    Attributes:
        items: Fewer than `2 * min_count` items, and at least `min_count` once that many were added.
    """

    def __init__(self, min_count: int) -> None:
        self.items: list[Item] = []
        self._min_count = min_count
        self._added_count = 0
        self._stride = 1

    def add_item(self, item: Item) -> None:
        """Append the stream's next item, if it falls on the current stride."""
        if self._added_count % self._stride == 0:
            self.items.append(item)
        self._added_count += 1
        if len(self.items) >= 2 * self._min_count:
            self.items, self._stride = self.items[::2], 2 * self._stride
