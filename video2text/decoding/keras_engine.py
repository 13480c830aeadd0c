"""Inference through Keras. A whole search is one compiled call, so a GPU copies only the finished beams to the host."""

import math
import threading
from collections.abc import Callable, Sequence

import keras
from keras import ops

from video2text.decoding.beam_search import Beams, SearchOptions
from video2text.decoding.engine import Engine
from video2text.models.fast_layers import accelerate_model
from video2text.models.keras_models import CaptionNetwork
from video2text.runtime.tensors import Tensor, pad_batch

_BATCH_SIZE_MULTIPLE = 32  # each batch size is compiled separately


class KerasEngine(Engine):
    """Safe to call from several threads. It reads the network's current weights, so it also serves during training."""

    xp = ops

    def __init__(self, network: CaptionNetwork) -> None:
        self._encoder, self._decoder = map(accelerate_model, network.models[1:])
        self._compiled_searches: dict[tuple[int, ...], _CompiledFunction] = {}
        self._lock = threading.Lock()
        self.state_count = network.state_count

    def run_encoder(self, inputs: Sequence[Tensor]) -> Sequence[Tensor]:
        return keras.tree.flatten(self._encoder(keras.tree.pack_sequence_as(self._encoder.input, inputs)))

    def run_decoder(self, inputs: Sequence[Tensor]) -> Sequence[Tensor]:
        return keras.tree.flatten(self._decoder(list(inputs)))

    def decode_tokens(self, inputs: Sequence[Tensor], token_ids: Sequence[int]) -> list[Sequence[Tensor]]:
        return keras.tree.map_structure(ops.convert_to_numpy, super().decode_tokens(inputs, token_ids))

    def search_beams(self, inputs: Sequence[Tensor], options: SearchOptions, repeat_count: int = 1) -> Beams:
        """Between calls, `options` may differ in its beam size only."""
        clip_count = len(inputs[0])
        batch_size = 1 if clip_count == 1 else math.ceil(clip_count / _BATCH_SIZE_MULTIPLE) * _BATCH_SIZE_MULTIPLE
        padded_inputs = [pad_batch(array, batch_size) for array in inputs]

        def run_search(tensors: Sequence[Tensor]) -> tuple[Tensor, ...]:
            return tuple(Engine.search_beams(self, tensors, options, repeat_count))

        with self._lock:
            key = batch_size, options.beam_size, repeat_count
            if key not in self._compiled_searches:
                self._compiled_searches[key] = _CompiledFunction(run_search, [self._encoder, self._decoder])
            outputs = self._compiled_searches[key].predict_on_batch(padded_inputs)
        return Beams(*(output[: clip_count * repeat_count] for output in outputs))


class _CompiledFunction(keras.Model):
    """Compiles a function of some models with XLA, on any Keras backend."""

    def __init__(self, function: Callable[[Sequence[Tensor]], Tensor], models: list[keras.Model]) -> None:
        super().__init__(name="beam_search", dtype="float32")
        self.function, self.models = function, models
        self.built = True
        self.compile(jit_compile=True)

    def call(self, inputs: Sequence[Tensor]) -> Tensor:
        return self.function(inputs)
