"""Build a pretrained network as a Keras model."""

from collections.abc import Sequence
from typing import Literal

import keras
import numpy as np
from keras import layers, ops

from video2text.backbones.graph import GELU_SIGMOID_SLOPE, Activation, Network
from video2text.backbones.pretrained_weights import PretrainedWeights
from video2text.runtime.tensors import Tensor


def build_keras_model(network: Network, precision: str = "float32") -> keras.Model:
    """Build `network` with its pretrained weights. The outputs are float32 under any `precision` dtype policy."""
    graph = KerasGraph(PretrainedWeights(network.weights.fetch()), precision)
    outputs = [ops.cast(output, "float32") for output in network.build_graph(graph)]
    return keras.Model(graph.input, outputs, name=network.name)


class KerasGraph:
    """Implements `Graph`. Feature maps have shape (batch_size, height, width, channels)."""

    input: Tensor

    def __init__(self, weights: PretrainedWeights, precision: str) -> None:
        self.weights = weights
        self._policy = keras.DTypePolicy(precision)
        # ~/.keras/keras.json can change the default data format.
        self._spatial_options = {"dtype": self._policy, "data_format": "channels_last"}

    def create_image_input(
        self, size: int, mean: Sequence[float], std: Sequence[float], frame_count: int | None = None
    ) -> Tensor:
        image_shape = size, size, 3
        self.input = keras.Input((frame_count, *image_shape) if frame_count else image_shape, dtype="uint8")
        images = self.reshape(self.input, (-1, *image_shape)) if frame_count else self.input
        return (ops.cast(images, "float32") / 255 - np.array(mean, np.float32)) / np.array(std, np.float32)

    def create_token_input(self, name: str, length: int) -> Tensor:
        self.input = keras.Input((length,), dtype="int32")
        table = self.weights[f"{name}.weight"]
        return self._apply_layer(layers.Embedding(*table.shape, dtype=self._policy), self.input, table)

    def create_padding_mask(self) -> Tensor:
        return ops.not_equal(self.input, 0)[:, None, None, :]

    def create_causal_mask(self, length: int) -> Tensor:
        return np.tri(length, dtype=bool)[None, None]

    def conv(
        self, name: str, x: Tensor, stride: int = 1, padded: bool = True, norm: tuple[str, float] | None = None
    ) -> Tensor:
        kernel, bias = self.weights.read_layer(name, norm)
        filter_count, input_channels, *size = kernel.shape
        if padded and max(size) > 1:  # PyTorch pads symmetrically; at stride 2, Keras's "same" does not
            x = layers.ZeroPadding2D([side // 2 for side in size], **self._spatial_options)(x)
        if input_channels == 1:
            layer = layers.DepthwiseConv2D(size, stride, depthwise_initializer="zeros", **self._spatial_options)
            return self._apply_layer(layer, x, kernel.transpose(2, 3, 0, 1), bias)
        layer = layers.Conv2D(
            filter_count, size, stride, kernel_initializer="zeros", name=name, **self._spatial_options
        )
        return self._apply_layer(layer, x, kernel.transpose(2, 3, 1, 0), bias)

    def dense(self, name: str, x: Tensor, rows: slice = slice(None)) -> Tensor:
        kernel, bias = (parameter[rows] for parameter in self.weights.read_layer(name))
        layer = layers.Dense(len(kernel), kernel_initializer="zeros", dtype=self._policy)
        return self._apply_layer(layer, x, kernel.reshape(len(kernel), -1).T, bias)

    def layer_norm(self, name: str, x: Tensor, epsilon: float) -> Tensor:
        return self._apply_layer(
            layers.LayerNormalization(epsilon=epsilon, dtype=self._policy), x, *self.weights.read_layer(name)
        )

    def activate(self, kind: Activation, x: Tensor) -> Tensor:
        if kind == "gelu_sigmoid":
            return x * ops.sigmoid(x * GELU_SIGMOID_SLOPE)
        if kind.startswith("gelu"):
            return ops.gelu(x, approximate=kind == "gelu_tanh")
        return getattr(ops, kind)(x)

    def pool(self, kind: Literal["max", "mean"], x: Tensor, size: int, stride: int, padding: int = 0) -> Tensor:
        x = layers.ZeroPadding2D(padding, **self._spatial_options)(x)
        layer_class = layers.MaxPooling2D if kind == "max" else layers.AveragePooling2D
        return layer_class(size, stride, **self._spatial_options)(x)

    def global_average_pool(self, x: Tensor) -> Tensor:
        return ops.mean(x, axis=(1, 2), keepdims=True)

    def concatenate(self, feature_maps: Sequence[Tensor]) -> Tensor:
        return ops.concatenate(feature_maps, axis=-1)

    def flatten_spatial(self, x: Tensor) -> Tensor:
        return self._reshape(x, -1, x.shape[-1])

    def flatten(self, x: Tensor) -> Tensor:
        return self._reshape(ops.transpose(x, (0, 3, 1, 2)), -1)

    def reshape(self, x: Tensor, shape: Sequence[int]) -> Tensor:
        return ops.reshape(x, shape)

    def concatenate_tokens(self, sequences: Sequence[Tensor]) -> Tensor:
        return ops.concatenate(sequences, axis=1)

    def slice_tokens(self, x: Tensor, start: int, stop: int) -> Tensor:
        return x[:, start:stop]

    def average_tokens(self, x: Tensor) -> Tensor:
        return ops.mean(x, axis=1)

    def select_last_token(self, x: Tensor) -> Tensor:
        return x[:, -1]

    def broadcast_constant(self, values: np.ndarray, like: Tensor) -> Tensor:
        return ops.cast(ops.zeros_like(like[:, :1, :1]) + values[None], like.dtype)

    def attend(self, query: Tensor, key: Tensor, value: Tensor, head_count: int, mask: Tensor = None) -> Tensor:
        width = query.shape[-1]
        query, key, value = (self._reshape(x, -1, head_count, width // head_count) for x in (query, key, value))
        scores = ops.einsum("bqhd,bkhd->bhqk", query * (width // head_count) ** -0.5, key)
        if mask is not None:
            scores = ops.where(mask, scores, -1e4)
        return self._reshape(ops.einsum("bhqk,bkhd->bqhd", ops.softmax(scores), value), -1, width)

    def _reshape(self, x: Tensor, *shape: int) -> Tensor:
        return layers.Reshape(shape, dtype=self._policy)(x)

    @staticmethod
    def _apply_layer(layer: keras.Layer, x: Tensor, *weights: np.ndarray) -> Tensor:
        y = layer(x)
        layer.set_weights(weights)
        return y
