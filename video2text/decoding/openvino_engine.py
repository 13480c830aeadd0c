"""Inference on a CPU, from the exported graphs, without importing TensorFlow."""

import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import openvino as ov

from video2text.decoding.engine import Engine
from video2text.decoding.numpy_ops import NumpyOps
from video2text.models.conversion import load_graphs
from video2text.models.trained_model import TrainedModel, compute_weights_checksum
from video2text.runtime.openvino_compilation import compile_model, load_compiled_model

_COMPILE_OPTIONS = {"INFERENCE_PRECISION_HINT": "f32"}  # 16-bit floats would change captions between CPUs
_MIN_CACHED_WEIGHT_BYTES = 16 * 2**20  # a smaller model compiles about as fast as it loads


class OpenVinoEngine(Engine):
    """Safe to call from several threads. The constructor raises `ValueError` if the model's parts do not fit."""

    xp = NumpyOps()

    def __init__(self, model: TrainedModel) -> None:
        encoder, decoder = load_graphs(model)
        _check_graph_shapes(model, encoder, decoder)
        # Compiling takes tenths of a second, which the caller can spend on loading the backbone and decoding frames.
        executor = ThreadPoolExecutor(1)
        self._graphs = executor.submit(_compile_graphs, model, encoder, decoder)
        executor.shutdown(wait=False)
        self._weights = model.weights  # the compiled models read these arrays
        self.state_count = len(decoder.outputs) - 1 - bool(model.attended_input)

    def run_encoder(self, inputs: Sequence[np.ndarray]) -> Sequence[np.ndarray]:
        return self._graphs.result()[0].run(inputs)

    def run_decoder(self, inputs: Sequence[np.ndarray]) -> Sequence[np.ndarray]:
        return self._graphs.result()[1].run(inputs)


class _CompiledGraph:
    def __init__(self, compiled_model: ov.CompiledModel) -> None:
        self._request = compiled_model.create_infer_request()
        self._lock = threading.Lock()

    def run(self, inputs: Sequence[np.ndarray]) -> Sequence[np.ndarray]:
        with self._lock:
            self._request.infer(list(inputs), share_inputs=True, share_outputs=True)
            return [tensor.data.copy() for tensor in self._request.output_tensors]


def _compile_graphs(model: TrainedModel, encoder: ov.Model, decoder: ov.Model) -> list[_CompiledGraph]:
    if sum(array.nbytes for array in model.weights.values()) < _MIN_CACHED_WEIGHT_BYTES:
        return [_CompiledGraph(compile_model(graph, _COMPILE_OPTIONS)) for graph in (encoder, decoder)]
    dependencies = [model.graph_archive or b"", repr((model.config, compute_weights_checksum(model.weights))).encode()]
    return [
        _CompiledGraph(load_compiled_model(name, dependencies, partial(ov.Model.clone, graph), _COMPILE_OPTIONS))
        for name, graph in (("caption_encoder", encoder), ("caption_decoder", decoder))
    ]


def _check_graph_shapes(model: TrainedModel, encoder: ov.Model, decoder: ov.Model) -> None:
    input_shapes = [
        (node.friendly_name, list(node.partial_shape.get_max_shape())[1:]) for node in encoder.get_parameters()
    ]
    if input_shapes != list(model.input_shapes.items()):
        raise ValueError(f"shapes must be {dict(input_shapes)}, got {model.input_shapes}")
    if (token_count := decoder.output(0).partial_shape[1].get_length()) != len(model.vocabulary):
        raise ValueError(f"vocabulary must have {token_count} tokens, got {len(model.vocabulary)}")
