"""Decode with a network's current weights while it trains."""

from collections.abc import Callable, Sequence

import keras
import numpy as np

from video2text.decoding.engine import Engine
from video2text.decoding.numpy_ops import NumpyOps
from video2text.models.fast_layers import accelerate_model
from video2text.models.keras_models import CaptionNetwork


class KerasStepEngine(Engine):
    """Searches in NumPy and calls Keras once per step. Unlike `KerasEngine`, it compiles little and allows sampling."""

    xp = NumpyOps()

    def __init__(self, network: CaptionNetwork) -> None:
        self._encoder, self._decoder = map(_create_predict_function, network.models[1:])
        self.state_count = network.state_count

    def run_encoder(self, inputs: Sequence[np.ndarray]) -> Sequence[np.ndarray]:
        return self._encoder(inputs)

    def run_decoder(self, inputs: Sequence[np.ndarray]) -> Sequence[np.ndarray]:
        return self._decoder(inputs)


def _create_predict_function(model: keras.Model) -> Callable[[Sequence[np.ndarray]], list[np.ndarray]]:
    fast_model = accelerate_model(model)
    run_model = fast_model.predict_on_batch
    if keras.backend.backend() == "tensorflow":  # `predict_on_batch` would run the whole batch on every replica
        import tensorflow as tf

        run_model = tf.function(lambda tensors: fast_model(tensors), reduce_retracing=True, autograph=False)

    def predict(inputs: Sequence[np.ndarray]) -> list[np.ndarray]:
        arrays = [array.astype(tensor.dtype, copy=False) for array, tensor in zip(inputs, model.inputs, strict=True)]
        return list(map(np.asarray, keras.tree.flatten(run_model(keras.tree.pack_sequence_as(model.input, arrays)))))

    return predict
