"""Read the text in one frame, with RapidOCR's packaged models on OpenVINO."""

import math
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import rapidocr

from video2text.errors import ModelError
from video2text.media.source import Frame
from video2text.runtime.cancellation import check_cancelled
from video2text.transcription.text_tracking import TextLine

_MODEL_FILES = {"Det": "PP-OCRv6_det_small.onnx", "Rec": "PP-OCRv6_rec_small.onnx"}
_MAX_RECOGNITION_PIXELS = 7680 * 4320
_MAX_DETECTION_SIDE = 4096
_MIN_CHARACTER_COUNT = 2  # an icon or a round object is often read as one character
_MIN_FRAME_SIDE = 8
_PROBE_BOX_COUNT = 6
_MIN_WIDTH_COVERAGE = 0.6


@dataclass(frozen=True)
class _Pass:
    """The settings of one pass. Only detection runs on a scaled frame; lines are recognized at full resolution."""

    pixel_fraction: float
    pixel_range: tuple[int, int]
    min_box_score: float
    min_text_score: float


_PROBE_PASS = _Pass(0.25, (640 * 360, 1024 * 576), min_box_score=0.3, min_text_score=0.6)
_FULL_PASS = _Pass(1.0, (1024 * 576, 2048 * 1152), min_box_score=0.4, min_text_score=0.8)

_engine_lock = threading.Lock()  # the engine has one inference request for each model


def read_text_lines(frame: Frame) -> list[TextLine]:
    """Return the frame's lines in reading order. Most frames without text cost only a low-resolution detection."""
    if min(frame.shape) < _MIN_FRAME_SIDE or not len(probe_boxes := _detect_boxes(frame, _PROBE_PASS)):
        return []
    image = _convert_to_bgr(frame, min(math.prod(frame.shape), _MAX_RECOGNITION_PIXELS))
    widths, heights = np.ptp(probe_boxes, axis=1).T
    elongated_boxes = probe_boxes[np.argsort(-widths / heights)[:_PROBE_BOX_COUNT]]
    if not any(_recognize_lines(image, elongated_boxes, _PROBE_PASS)):
        return []
    boxes = _merge_boxes(_detect_boxes(frame, _FULL_PASS), probe_boxes)
    return _sort_lines(list(_recognize_lines(image, boxes, _FULL_PASS)))


def _detect_boxes(frame: Frame, settings: _Pass) -> np.ndarray:
    """Return the corners of each line as fractions of the frame's size, shape (box_count, 4, 2)."""
    pixel_count = np.clip(math.prod(frame.shape) * settings.pixel_fraction, *settings.pixel_range)
    image = _convert_to_bgr(frame, min(pixel_count, _MAX_DETECTION_SIDE**2 * min(frame.shape) / max(frame.shape)))
    with _engine_lock:
        check_cancelled()
        boxes = _load_engine()(image, use_det=True, use_rec=False, box_thresh=settings.min_box_score).boxes
    if boxes is None:
        return np.empty((0, 4, 2))
    return boxes[np.ptp(boxes, axis=1).min(axis=1) > 0] / image.shape[1::-1]


def _merge_boxes(boxes: np.ndarray, probe_boxes: np.ndarray) -> np.ndarray:
    """Use the probe's box where `boxes` cover little of it. At full size, the detector misses isolated short lines."""
    is_kept, added_boxes = np.ones(len(boxes), bool), []
    minima, maxima = boxes.min(axis=1), boxes.max(axis=1)
    for probe_box in probe_boxes:
        size = np.ptp(probe_box, axis=0)
        overlaps = np.minimum(maxima, probe_box.max(axis=0)) - np.maximum(minima, probe_box.min(axis=0))
        is_on_line = (overlaps[:, 0] > 0) & (2 * overlaps[:, 1] > np.minimum(size[1], (maxima - minima)[:, 1]))
        if overlaps[is_on_line, 0].sum() < _MIN_WIDTH_COVERAGE * size[0]:
            added_boxes.append(probe_box[None])
            is_kept &= ~(is_on_line & (2 * overlaps[:, 0] > (maxima - minima)[:, 0]))
    return np.concatenate([boxes[is_kept], *added_boxes])


def _recognize_lines(image: np.ndarray, boxes: np.ndarray, settings: _Pass) -> Iterator[TextLine]:
    for box in boxes:  # one at a time, as a batch is padded to its longest line
        with _engine_lock:
            check_cancelled()
            engine = _load_engine()
            corners = (box * image.shape[1::-1]).astype(np.float32)
            result = engine.recognize_txt(engine.crop_text_regions(image, corners[None]))
        line = TextLine(" ".join(result.txts[0].split()), (*box.min(axis=0).tolist(), *box.max(axis=0).tolist()))
        if result.scores[0] >= settings.min_text_score and len(line.key) >= _MIN_CHARACTER_COUNT:
            yield line


def _sort_lines(lines: list[TextLine]) -> list[TextLine]:
    """Sort rows from top to bottom, and the lines of a row from left to right."""
    rows: list[list[TextLine]] = []
    for line in sorted(lines, key=lambda item: item.box[1] + item.box[3]):
        if not rows or (line.box[1] + line.box[3]) / 2 > rows[-1][0].box[3]:
            rows.append([])
        rows[-1].append(line)
    return [line for row in rows for line in sorted(row, key=lambda item: item.box[0])]


def _convert_to_bgr(frame: Frame, pixel_count: float) -> np.ndarray:
    scale = math.sqrt(pixel_count / math.prod(frame.shape))
    width, height = (max(32, round(side * scale)) for side in frame.shape)
    return np.ascontiguousarray(frame.to_rgb(width, height)[..., ::-1])


@cache
def _load_engine() -> Any:
    parameters: dict[str, object] = {
        "Global.log_level": "error",
        "Global.use_cls": False,
        "Global.use_preprocess_img": False,
        "Det.limit_type": "max",
        "Det.limit_side_len": 2 * _MAX_DETECTION_SIDE,
    }
    for task, name in _MODEL_FILES.items():
        # With explicit paths, RapidOCR downloads nothing.
        path = Path(rapidocr.__file__).with_name("models") / name
        if not path.exists():
            raise ModelError(f'{path}: missing; run `pip install ".[ocr]"` in the video2text checkout')
        parameters |= {f"{task}.engine_type": rapidocr.EngineType.OPENVINO, f"{task}.model_path": str(path)}
    return rapidocr.RapidOCR(params=parameters)
