"""Detect shot boundaries in one pass: cuts, fades, dissolves and slide changes, but not flashes or camera shake."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from statistics import median

import numpy as np

from video2text.media.slide_detection import (
    SlideChangeDetector,
    SlideDetectionOptions,
    exceeds_overlay,
    is_camera_change,
)
from video2text.media.source import Frame, is_blank

_THUMBNAIL_WIDTH, _THUMBNAIL_HEIGHT = 32, 18
_LUMA_SCALE = 3  # the luma thumbnail has this many times the width and the height
_LUMA_WEIGHTS = np.array([0.299, 0.587, 0.114], np.float32)  # ITU-R BT.601
_MIN_WINDOW_LENGTH = 3  # frames on each side, whatever the frame rate
_BRIGHTNESS_BIN_EDGES = -0.8, 0, 0.8
_TINT_BIN_EDGES = -0.45, -0.12, 0.12, 0.45


@dataclass(frozen=True)
class ShotDetectionOptions:
    """Thresholds for `detect_shots`.

    A difference is a value of `compute_difference`, and a frame's jump is its difference from the last frame that was
    not flat. Contrast is a thumbnail's standard deviation, in levels of 255.

    Attributes:
        min_frame_interval_seconds: Frames that follow an analyzed frame more closely are skipped.
        window_seconds: The time on each side of a frame that decides whether a shot begins at it.
        min_shot_seconds: The minimum time between two boundaries.
        min_contrast: A blank frame with less contrast is flat, as in the middle of a fade.
        contrast_offset: Added to the contrast before normalizing by it, so that noise is not amplified.
        image_interval_seconds: The time between the frames that are kept at full size.
        image_jump: After a larger jump, a frame is kept early.
        min_image_interval_seconds: The minimum time between frames that are kept early.
        min_cut_jump: The smallest jump that can be a cut.
        peak_seconds: A jump is no cut if one of the next two, within this time, is larger by `peak_ratio`.
        peak_ratio: See `peak_seconds`.
        pause_seconds: After this time without a frame that is not flat, a jump need not stand out from the motion.
        motion_ratio: A cut's jump is at least `motion_ratio * motion + motion_margin`, where motion is the larger
            of the median jumps before and after it.
        motion_margin: See `motion_ratio`.
        min_color_change: Above this histogram distance, the next two thresholds replace the previous two.
        recolored_motion_ratio: See `min_color_change`.
        recolored_motion_margin: See `min_color_change`.
        min_persistence_ratio: The fraction of the jump by which every later frame must differ from every earlier one.
        max_shake_pixels: The camera movement that is compensated, in thumbnail pixels.
        min_compensated_ratio: The fraction of the jump that must remain after that compensation.
        min_dissolve_shot_seconds: The minimum time from the last boundary to a dissolve.
        min_dissolve_difference: Between the two ends of the window.
        max_dissolve_jump_ratio: The largest jump in a dissolve, as a fraction of that difference.
        dissolve_contrast_range: The middle frame's contrast relative to the ends'. An even mix of two images has
            0.71, and the middle of a pan or a zoom has 1.
        min_incoming_ratio: The weight of the incoming image in the middle frame, relative to the outgoing one.
        max_dissolve_residual_ratio: The error of that mixture, as a fraction of the difference between the ends.
        slides: The thresholds for slide changes.
    """

    min_frame_interval_seconds: float = 1 / 31
    window_seconds: float = 0.5
    min_shot_seconds: float = 0.5
    min_contrast: float = 2.5
    contrast_offset: float = 3.0
    image_interval_seconds: float = 0.4
    image_jump: float = 0.6
    min_image_interval_seconds: float = 0.1
    min_cut_jump: float = 0.2
    peak_seconds: float = 0.15
    peak_ratio: float = 1.3
    pause_seconds: float = 0.9
    motion_ratio: float = 2.5
    motion_margin: float = 0.1
    min_color_change: float = 0.4
    recolored_motion_ratio: float = 1.15
    recolored_motion_margin: float = 0.15
    min_persistence_ratio: float = 0.6
    max_shake_pixels: int = 2
    min_compensated_ratio: float = 0.55
    min_dissolve_shot_seconds: float = 1.5
    min_dissolve_difference: float = 0.6
    max_dissolve_jump_ratio: float = 0.6
    dissolve_contrast_range: tuple[float, float] = (0.5, 0.81)
    min_incoming_ratio: float = 0.7
    max_dissolve_residual_ratio: float = 0.65
    slides: SlideDetectionOptions = field(default_factory=SlideDetectionOptions)


@dataclass
class FrameStatistics:
    """What shot detection and segmentation use of one frame.

    Attributes:
        time: When the frame is first displayed, in seconds.
        end: When it, and any skipped frames after it, end.
        shape: The display width and height.
        normalized_thumbnail: Shape (18, 32, 3), without brightness and contrast, so that fades change it little.
        luma: Shape (54, 96), int16, in levels of 255.
        contrast: The standard deviation of the thumbnail before normalization.
        is_flat: Whether the frame is one uniform grey level.
        jump: The difference from the last frame that was not flat.
        image: The frame at the requested size, for a few frames each second.
        begins_shot: Whether a shot begins at this frame.
        is_dissolve: Whether it begins with a dissolve. A subject that comes close to the camera can look like one.
    """

    time: float
    end: float
    shape: tuple[int, int]
    normalized_thumbnail: np.ndarray
    luma: np.ndarray
    contrast: float
    is_flat: bool
    jump: float = 0.0
    image: np.ndarray | None = None
    begins_shot: bool = False
    is_dissolve: bool = False


def compute_difference(first: np.ndarray, second: np.ndarray) -> float:
    """Return the mean absolute difference of normalized thumbnails: about 0.1 for small motion, 1 if unrelated."""
    return float(np.abs(first - second).sum()) / first.size


def detect_shots(
    frames: Iterable[Frame], size: int, options: ShotDetectionOptions | None = None
) -> Iterator[FrameStatistics]:
    """Yield each analyzed frame's statistics, with `begins_shot` set. About one second of frames is in memory.

    Args:
        frames: In presentation order.
        size: The width and height of `FrameStatistics.image`.
        options: The thresholds, if not the defaults.
    """
    options = options or ShotDetectionOptions()
    detector = _BoundaryDetector(options)
    for statistics in _compute_statistics(frames, size, options):
        detector.after.append(statistics)
        while (
            len(detector.after) > _MIN_WINDOW_LENGTH
            and statistics.time - detector.after[0].time > options.window_seconds
        ):
            yield detector.classify_next_frame()
    while detector.after:
        yield detector.classify_next_frame()


def _compute_statistics(frames: Iterable[Frame], size: int, options: ShotDetectionOptions) -> Iterator[FrameStatistics]:
    current = last_visible = None
    image_time, is_image_blank = -np.inf, False
    for frame in frames:
        if current and frame.time - current.time < options.min_frame_interval_seconds:
            current.end = max(current.end, frame.end)
            continue
        current = _measure_frame(frame, size, options)
        if last_visible:
            current.jump = compute_difference(last_visible.normalized_thumbnail, current.normalized_thumbnail)
        image_age = frame.time - image_time
        if (
            image_age >= options.image_interval_seconds
            or (current.jump > options.image_jump and image_age > options.min_image_interval_seconds)
            or (is_image_blank and not current.is_flat and np.ptp(current.luma) >= options.slides.min_level_change)
        ):
            current.image, image_time = frame.to_rgb(size, size), frame.time
            is_image_blank = is_blank(current.image)
        if not current.is_flat:
            last_visible = current
        yield current


def _measure_frame(frame: Frame, size: int, options: ShotDetectionOptions) -> FrameStatistics:
    image = frame.to_rgb(_LUMA_SCALE * _THUMBNAIL_WIDTH, _LUMA_SCALE * _THUMBNAIL_HEIGHT).astype(np.float32)
    luma = np.rint(np.einsum("yxc,c->yx", image, _LUMA_WEIGHTS)).astype(np.int16)
    rows = image.reshape(_THUMBNAIL_HEIGHT, _LUMA_SCALE, _THUMBNAIL_WIDTH, _LUMA_SCALE, 3).sum(axis=1)
    thumbnail = np.rint(np.einsum("yxic->yxc", rows) / _LUMA_SCALE**2)
    thumbnail -= thumbnail.sum() / thumbnail.size
    contrast = float(np.vdot(thumbnail, thumbnail) / thumbnail.size) ** 0.5
    # Downscaling erases thin text, so a low-contrast frame with any detail is checked at full size.
    is_flat = contrast < options.min_contrast and bool(
        np.ptp(luma) < options.slides.min_level_change or is_blank(frame.to_rgb(size, size))
    )
    normalized_thumbnail = thumbnail / (contrast + options.contrast_offset)
    return FrameStatistics(frame.time, frame.end, frame.shape, normalized_thumbnail, luma, contrast, is_flat)


class _BoundaryDetector:
    """Classifies `after[0]` from the frames around it.

    `before` omits flat frames, so that a fade through black compares the images on its two sides.
    """

    def __init__(self, options: ShotDetectionOptions) -> None:
        self.before: deque[FrameStatistics] = deque()
        self.after: deque[FrameStatistics] = deque()
        self._options = options
        self._shot_start: float | None = None
        self._slide_detector: SlideChangeDetector | None = None

    def classify_next_frame(self) -> FrameStatistics:
        """Remove and return `after[0]`, with `begins_shot` set."""
        before, current = self.before, self.after[0]
        while len(before) > _MIN_WINDOW_LENGTH and before[0].time < before[-1].time - self._options.window_seconds:
            before.popleft()
        current.begins_shot = self._shot_start is None or self._is_boundary(current.time - self._shot_start)
        if current.begins_shot:
            self._shot_start, self._slide_detector = current.time, None
        if not current.is_flat:
            before.append(current)
            self._slide_detector = self._slide_detector or SlideChangeDetector(
                current.luma, current.time, self._options.slides
            )
        return self.after.popleft()

    def _is_boundary(self, shot_seconds: float) -> bool:
        if self.after[0].is_flat or not self.before:
            return False
        is_slide_change = self._detect_slide_change()
        if shot_seconds < self._options.min_shot_seconds:
            return False
        if is_slide_change or self._is_cut():
            return True
        self.after[0].is_dissolve = shot_seconds >= self._options.min_dissolve_shot_seconds and self._is_dissolve()
        return self.after[0].is_dissolve

    def _detect_slide_change(self) -> bool:
        time = self.after[0].time
        window = [other.luma for other in self.after if other.time - time <= self._options.window_seconds]
        return self._slide_detector is not None and self._slide_detector.detect_change(
            time, window, self.after[-1].end - time
        )

    def _is_cut(self) -> bool:
        """Return whether the jump stands out from the motion around it, and leads to a new image that persists."""
        options, previous, current = self._options, self.before[-1], self.after[0]
        if current.jump < options.min_cut_jump:
            return False
        later = [other for other in self.after if not other.is_flat]
        if any(
            other.jump > options.peak_ratio * current.jump and other.time - current.time < options.peak_seconds
            for other in later[1:3]
        ):
            return False
        if current.time - previous.time <= options.pause_seconds and not self._exceeds_motion(later):
            return False
        # Normalization magnifies a subtitle or a clock on a plain image. Dark footage has smaller differences.
        min_level_change = min(options.slides.min_level_change, max(previous.contrast, current.contrast) / 2)
        is_changed = np.abs(current.luma - previous.luma) >= min_level_change
        if is_changed.any() and not exceeds_overlay(is_changed, options.slides):
            return False
        # After a flash or a jolt, some later frame resembles some earlier one.
        earlier = np.stack([other.normalized_thumbnail for other in self.before])
        nearest = min(np.abs(earlier - other.normalized_thumbnail).mean(axis=(1, 2, 3)).min() for other in later)
        if nearest <= options.min_persistence_ratio * current.jump:
            return False
        compensated = _compute_compensated_difference(
            previous.normalized_thumbnail, current.normalized_thumbnail, options.max_shake_pixels
        )
        return compensated > options.min_compensated_ratio * current.jump and not is_camera_change(
            previous.luma, current.luma, options.slides
        )

    def _exceeds_motion(self, later: list[FrameStatistics]) -> bool:
        options, previous, current = self._options, self.before[-1], self.after[0]
        motion = max(median(other.jump for other in side) for side in (self.before, later[1:]) if side)
        return current.jump >= options.motion_ratio * motion + options.motion_margin or (
            current.jump > options.recolored_motion_ratio * motion + options.recolored_motion_margin
            and _compute_color_change(previous.normalized_thumbnail, current.normalized_thumbnail)
            > options.min_color_change
        )

    def _is_dissolve(self) -> bool:
        """Return whether the frame is an even mix of the window's two different ends, with no cut between them."""
        options, first, middle, last = self._options, self.before[0], self.after[0], self.after[-1]
        difference = compute_difference(first.normalized_thumbnail, last.normalized_thumbnail)
        if last.is_flat or difference < options.min_dissolve_difference:
            return False
        max_jump = max(other.jump for other in (*list(self.before)[1:], *self.after))
        if max_jump > options.max_dissolve_jump_ratio * difference:
            return False
        min_ratio, max_ratio = options.dissolve_contrast_range
        if not min_ratio < middle.contrast / np.sqrt((first.contrast**2 + last.contrast**2) / 2) < max_ratio:
            return False
        ends = np.stack([first.normalized_thumbnail.ravel(), last.normalized_thumbnail.ravel()], axis=1)
        weights = np.linalg.lstsq(ends, middle.normalized_thumbnail.ravel())[0]
        outgoing, incoming = weights / (np.array([first.contrast, last.contrast]) + options.contrast_offset)
        residual = compute_difference(ends @ weights, middle.normalized_thumbnail.ravel())
        return bool(
            incoming > options.min_incoming_ratio * outgoing > 0
            and residual < options.max_dissolve_residual_ratio * difference
        )


def _compute_compensated_difference(first: np.ndarray, second: np.ndarray, max_shift: int) -> float:
    """Return the smallest difference over all translations of up to `max_shift` pixels."""
    center = second[max_shift : len(second) - max_shift, max_shift : second.shape[1] - max_shift]
    windows = np.lib.stride_tricks.sliding_window_view(first, center.shape)
    return float(np.abs(windows - center).mean(axis=(2, 3, 4, 5)).min())


def _compute_color_change(first: np.ndarray, second: np.ndarray) -> float:
    """Return the total variation distance between the color histograms of two normalized thumbnails."""
    return float(np.abs(_compute_color_histogram(first) - _compute_color_histogram(second)).sum() / 2)


def _compute_color_histogram(thumbnail: np.ndarray) -> np.ndarray:
    red, green, blue = thumbnail.reshape(-1, 3).T
    bin_counts = len(_BRIGHTNESS_BIN_EDGES) + 1, len(_TINT_BIN_EDGES) + 1, len(_TINT_BIN_EDGES) + 1
    coordinates = (
        np.digitize(green, _BRIGHTNESS_BIN_EDGES),
        np.digitize(red - green, _TINT_BIN_EDGES),
        np.digitize(blue - green, _TINT_BIN_EDGES),
    )
    bins = np.ravel_multi_index(coordinates, bin_counts)
    return np.bincount(bins, minlength=np.prod(bin_counts)) / len(bins)
