"""Convert a frame that FFmpeg decoded into the upright sRGB image that a player displays."""

from dataclasses import dataclass
from itertools import compress
from pathlib import Path

import av
import av.filter
import numpy as np
from av.video.reformatter import VideoReformatter

from video2text.media import color
from video2text.media.levels import flatten_alpha, scale_to_uint8
from video2text.media.source import translate_errors

_MAX_PIXEL_ASPECT_RATIO = 16  # a ratio beyond this, or below its inverse, is a corrupt tag
_MIN_BICUBIC_WIDTH = 128  # area averaging is faster for smaller outputs
_FIELD_BLENDING_FACTOR = 4  # downscaling by this factor blends the two fields, so deinterlacing is unnecessary
_MIN_DECIMATED_HEIGHT = 540  # with fewer rows, thin text would be lost
_EVEN_ROWS = "field=top"  # a view of every second row, which is the top field of an interlaced frame
_TRANSPOSE = "transpose=cclock_flip"

# Matrix coefficients, as numbered in ITU-T H.273.
_UNSPECIFIED_MATRIX, _BT2020_MATRIX = 2, 9
_SWSCALE_MATRICES = {1, 2, 4, 5, 6, 7, 9}
_BT2020_VARIANT_MATRICES = {10, 14}  # constant luminance and ICtCp


class FrameConverter:
    """Scales the frames of one stream, with one cached scaler for each output size. Not thread-safe.

    Args:
        path: The file, for error messages.
        pixel_aspect_ratio: The stream's.
        approximate: Whether a tall frame may be scaled from a subset of its rows, in proportionally less time.
    """

    def __init__(self, path: Path, pixel_aspect_ratio: float, approximate: bool = False) -> None:
        self.path = path
        is_plausible = 1 / _MAX_PIXEL_ASPECT_RATIO <= pixel_aspect_ratio <= _MAX_PIXEL_ASPECT_RATIO
        self.pixel_aspect_ratio = pixel_aspect_ratio if is_plausible else 1.0
        self._approximate = approximate
        self._scalers: dict[tuple[int, int], VideoReformatter] = {}

    def convert_frame(self, frame: av.VideoFrame, width: int, height: int) -> np.ndarray:
        """Return the upright frame in sRGB, with shape (height, width, 3), uint8.

        It is rotated before it is scaled, so that a rotation tag gives exactly the pixels of a rotated encoding.
        """
        _replace_unsupported_matrix(frame)
        transfer, primaries, components = frame.color_trc, frame.color_primaries, frame.format.components
        orientation_filters = _list_orientation_filters(frame)
        min_row_count = _FIELD_BLENDING_FACTOR * (width if _TRANSPOSE in orientation_filters else height)
        if frame.interlaced_frame and frame.height < min_row_count:
            frame = _apply_filters(frame, _EVEN_ROWS)
        while self._approximate and frame.height // 2 >= max(_MIN_DECIMATED_HEIGHT, min_row_count):
            frame = _apply_filters(frame, _EVEN_ROWS)
        if orientation_filters:
            frame = _apply_filters(frame, *orientation_filters)
        if transfer in color.HDR_TRANSFERS:
            return color.convert_cicp_to_srgb(self._scale_frame(frame, width, height, "rgb48le"), primaries, transfer)
        if frame.format.has_palette or any(component.is_alpha for component in components):
            return flatten_alpha(self._scale_frame(frame, width, height, "rgba"))
        if len(components) == 1 and components[0].bits >= 16:  # scientific cameras use only part of this range
            return np.dstack([scale_to_uint8(self._scale_frame(frame, width, height, "gray16le"))] * 3)
        return self._scale_frame(frame, width, height, "rgb24")

    def _scale_frame(self, frame: av.VideoFrame, width: int, height: int, pixel_format: str) -> np.ndarray:
        if (width, height) not in self._scalers:
            self._scalers[width, height] = VideoReformatter()
        scaled_frame = self._scalers[width, height].reformat(
            frame,
            width,
            height,
            pixel_format,
            src_color_range=frame.color_range,
            interpolation="BICUBIC" if width >= _MIN_BICUBIC_WIDTH else "AREA",
            threads=1,
        )
        return scaled_frame.to_ndarray()


@dataclass(frozen=True)
class VideoFrame:
    """A decoded frame of a video. Implements `Frame`."""

    av_frame: av.VideoFrame
    time: float
    end: float
    converter: FrameConverter

    @property
    def shape(self) -> tuple[int, int]:
        """The display width and height."""
        width, height = max(1, round(self.av_frame.width * self.converter.pixel_aspect_ratio)), self.av_frame.height
        return (height, width) if _TRANSPOSE in _list_orientation_filters(self.av_frame) else (width, height)

    def to_rgb(self, width: int, height: int) -> np.ndarray:
        """Return the upright frame in sRGB, stretched to shape (height, width, 3), uint8."""
        with translate_errors(self.converter.path):
            return np.ascontiguousarray(self.converter.convert_frame(self.av_frame, width, height))


def _list_orientation_filters(frame: av.VideoFrame) -> list[str]:
    """Return the filters that turn the frame upright.

    FFmpeg's display matrix maps (x, y) to (ax + cy, bx + dy). Its rotation angle alone would omit mirroring.
    """
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return []
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
    is_transposed = abs(b) > abs(a)
    horizontal, vertical = (c, b) if is_transposed else (a, d)
    return list(compress([_TRANSPOSE, "hflip", "vflip"], [is_transposed, horizontal < 0, vertical < 0]))


def _replace_unsupported_matrix(frame: av.VideoFrame) -> None:
    """Retag a frame whose color matrix swscale refuses with the closest one that it accepts."""
    if frame.colorspace not in _SWSCALE_MATRICES and not (frame.colorspace == 0 and frame.format.is_rgb):
        frame.colorspace = _BT2020_MATRIX if frame.colorspace in _BT2020_VARIANT_MATRICES else _UNSPECIFIED_MATRIX


def _apply_filters(frame: av.VideoFrame, *filters: str) -> av.VideoFrame:
    """Apply FFmpeg filters in order, each given as `NAME` or `NAME=ARGUMENTS`."""
    graph = av.filter.Graph()
    graph.threads = 1
    nodes = [graph.add(*description.split("=", 1)) for description in filters]
    graph.link_nodes(graph.add_buffer(template=frame), *nodes, graph.add("buffersink")).configure()
    graph.vpush(frame)
    return graph.vpull()
