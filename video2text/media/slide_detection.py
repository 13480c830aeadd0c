"""Detect slide changes, which alter too few pixels for cut detection, while ignoring subtitles, clocks and cursors."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


@dataclass(frozen=True)
class SlideDetectionOptions:
    """Thresholds for slide changes. Levels are of 255, and pixels are those of the luma thumbnail.

    Attributes:
        min_level_change: The difference from which a pixel counts as changed.
        min_hold_seconds: How long the old slide must have been static. The seconds of a clock are not.
        min_settle_seconds: How long the new slide must be displayed. A flash is shorter.
        max_transition_seconds: The longest wipe or dissolve between two slides.
        motion_margin_pixels: Changes this close to a moving region, such as a presenter's camera, are ignored.
        subtitle_fraction: The fraction of the height, at the bottom, in which changes are ignored.
        min_changed_fraction: Of all pixels. A cursor changes fewer.
        min_column_fraction: The fraction of the columns that must contain a change. A clock spans fewer.
        max_plain_gradient: The largest difference between neighboring pixels of a plain background.
        min_plain_fraction: The fraction of the pixels that makes a background plain.
        min_textured_height_fraction: The height that the changes must span on any other background, where a
            single line of text is a title overlay.
        max_shift_pixels: The largest camera movement that is compensated.
        min_residual_ratio: The fraction of the change that must remain after compensating movement and exposure.
    """

    min_level_change: int = 8
    min_hold_seconds: float = 1.2
    min_settle_seconds: float = 0.4
    max_transition_seconds: float = 2.0
    motion_margin_pixels: int = 3
    subtitle_fraction: float = 0.28
    min_changed_fraction: float = 0.005
    min_column_fraction: float = 0.15
    max_plain_gradient: int = 1
    min_plain_fraction: float = 0.65
    min_textured_height_fraction: float = 0.2
    max_shift_pixels: int = 4
    min_residual_ratio: float = 0.5


class SlideChangeDetector:
    """Finds, within one shot, a change from one static image to another.

    Args:
        luma: The shot's first luma thumbnail, shape (height, width), int16.
        time: Its time in seconds.
        options: The thresholds.
    """

    def __init__(self, luma: np.ndarray, time: float, options: SlideDetectionOptions) -> None:
        self._options = options
        self._previous_luma = luma
        self._reference_luma = luma.copy()  # each pixel's value at its last change, so that slow drift is noticed
        self._change_times = np.full(luma.shape, time)
        self._static_since: float | None = time
        self._last_slide: tuple[np.ndarray, float] | None = None  # the last frame of a static run, and its time

    def detect_change(self, time: float, window: Sequence[np.ndarray], window_seconds: float) -> bool:
        """Process the next frame, and return whether a new slide begins at it.

        Args:
            time: The frame's time in seconds.
            window: The luma thumbnails of the frame and of those in the next `min_settle_seconds` or more.
            window_seconds: The time for which `window` is displayed.
        """
        luma = window[0]
        is_change = window_seconds >= self._options.min_settle_seconds and (
            self._detect_abrupt_change(time, window) or self._detect_transition(time, window)
        )
        is_changed = self._find_changes(self._reference_luma, luma)
        np.copyto(self._reference_luma, luma, where=is_changed)
        np.copyto(self._change_times, time, where=is_changed)
        self._previous_luma = luma
        return is_change

    def _detect_abrupt_change(self, time: float, window: Sequence[np.ndarray]) -> bool:
        """Return whether a region changes in this frame alone. Other regions may be moving."""
        options, before, after = self._options, self._previous_luma, window[0]
        is_changed = self._find_changes(before, after)
        is_moving = self._change_times > time - options.min_hold_seconds
        if not exceeds_overlay(is_changed & ~is_moving, options):
            return False
        is_moving |= np.ptp(window, axis=0) >= options.min_level_change
        is_moving = _dilate_mask(is_moving, options.motion_margin_pixels)
        is_changed &= ~is_moving
        if not exceeds_overlay(is_changed, options):
            return False
        changed_height = np.ptp(np.flatnonzero(_crop_subtitles(is_changed, options).any(axis=1))) / len(after)
        # With one frame in the window, as in time-lapse footage, nothing shows that a textured image is static.
        is_static_block = len(window) > 1 and changed_height >= options.min_textured_height_fraction
        if not is_static_block and not _has_plain_background(after, options):
            return False
        return not is_camera_change(before, np.where(is_moving, before, after), options)

    def _detect_transition(self, time: float, window: Sequence[np.ndarray]) -> bool:
        """Return whether this frame ends a gradual change between two static images with plain backgrounds."""
        options, luma = self._options, window[0]
        is_static = not exceeds_overlay(self._find_changes(luma, window[-1]), options)
        if not is_static:
            if self._static_since is not None and time - self._static_since >= options.min_hold_seconds:
                self._last_slide = luma, time
            self._static_since = None
        if not is_static or self._static_since is not None:
            return False
        self._static_since = time
        if self._last_slide is None:
            return False
        (before, before_time), self._last_slide = self._last_slide, None
        is_changed = self._find_changes(before, luma) & (np.ptp(window, axis=0) < options.min_level_change)
        return (
            time - before_time <= options.max_transition_seconds + options.min_settle_seconds
            and exceeds_overlay(is_changed, options)
            and _has_plain_background(before, options)
            and _has_plain_background(luma, options)
            and not is_camera_change(before, luma, options)
        )

    def _find_changes(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        return np.abs(after - before) >= self._options.min_level_change


def exceeds_overlay(is_changed: np.ndarray, options: SlideDetectionOptions) -> bool:
    """Return whether a mask of shape (height, width) covers more than subtitles, a clock or a cursor would."""
    content = _crop_subtitles(is_changed, options)
    return bool(
        np.count_nonzero(content) >= options.min_changed_fraction * is_changed.size
        and np.count_nonzero(content.any(axis=0)) >= options.min_column_fraction * content.shape[1]
    )


def _crop_subtitles(image: np.ndarray, options: SlideDetectionOptions) -> np.ndarray:
    return image[: round(len(image) * (1 - options.subtitle_fraction))]


def _blur_image(image: np.ndarray) -> np.ndarray:
    """Apply a 3×3 binomial filter, which removes the aliasing of thin text."""
    padded = np.pad(image.astype(np.float32), 1, "edge")
    rows = padded[:-2] + 2 * padded[1:-1] + padded[2:]
    return (rows[:, :-2] + 2 * rows[:, 1:-1] + rows[:, 2:]) / 16


def _dilate_mask(mask: np.ndarray, radius: int) -> np.ndarray:
    for axis in (0, 1):
        padding = [(radius, radius) if index == axis else (0, 0) for index in (0, 1)]
        mask = sliding_window_view(np.pad(mask, padding), 2 * radius + 1, axis).any(axis=-1)
    return mask


def _has_plain_background(luma: np.ndarray, options: SlideDetectionOptions) -> bool:
    gradient = np.maximum(np.abs(np.diff(luma, axis=0))[:, 1:], np.abs(np.diff(luma, axis=1))[1:])
    return bool((gradient <= options.max_plain_gradient).mean() >= options.min_plain_fraction)


def is_camera_change(before: np.ndarray, after: np.ndarray, options: SlideDetectionOptions) -> bool:
    """Return whether a small translation and a change of exposure explain the difference between two thumbnails."""
    margin = options.max_shift_pixels + 1
    target = _blur_image(after)[margin:-margin, margin:-margin]
    shifted = sliding_window_view(_blur_image(before), target.shape)
    errors = np.square(shifted - target).mean(axis=(2, 3))
    row, column = np.unravel_index(errors[1:-1, 1:-1].argmin(), errors[1:-1, 1:-1].shape)
    # A linear combination of the best shift and its eight neighbors models subpixel movement and gain.
    neighbors = shifted[row : row + 3, column : column + 3].reshape(9, -1)
    predictors = np.vstack([neighbors, np.ones(target.size)])
    # The normal equations are 10×10; `lstsq` on all pixels would start BLAS threads, at many times the cost.
    gram, correlations = (
        np.einsum("ip,jp->ij", predictors, predictors),
        np.einsum("ip,p->i", predictors, target.ravel()),
    )
    residual = np.einsum("i,ip->p", np.linalg.lstsq(gram, correlations)[0], predictors) - target.ravel()
    # The fit predicts at least the mean, so a slide with less ink than the last is compared with its own variance.
    baseline = min(errors[margin, margin], target.var())
    return bool(np.square(residual).mean() < options.min_residual_ratio**2 * baseline)
