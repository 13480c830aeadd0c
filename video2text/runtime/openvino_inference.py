"""Run a compiled OpenVINO model so that Ctrl-C and cancellation interrupt it."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np
import openvino as ov

from video2text.runtime.cancellation import POLL_SECONDS, check_cancelled

type InferenceFunction = Callable[[np.ndarray], list[np.ndarray]]
"""Maps a batch of inputs to the model's outputs, each with one row for each input."""


def create_inference_function(compiled_model: ov.CompiledModel) -> InferenceFunction:
    """Wrap a model with one input, whose batch size is dynamic or 1. The function serves one thread at a time."""
    request = compiled_model.create_infer_request()
    has_dynamic_batch = compiled_model.input().partial_shape[0].is_dynamic

    def infer(batch: np.ndarray) -> list[np.ndarray]:
        if has_dynamic_batch:
            return _run_request(request, batch)
        outputs = [_run_request(request, row[None]) for row in batch]
        return [np.concatenate(rows) for rows in zip(*outputs, strict=True)]

    return infer


def _run_request(request: ov.InferRequest, batch: np.ndarray) -> list[np.ndarray]:
    check_cancelled()
    try:
        request.start_async(batch)
        while not request.wait_for(round(1000 * POLL_SECONDS)):
            check_cancelled()
    except BaseException:
        request.cancel()
        with suppress(RuntimeError):  # reports the cancellation
            request.wait()
        raise
    return list(request.results.values())
