"""Build a pretrained network as a floating-point OpenVINO model."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import openvino as ov
from openvino import opset15 as op

from video2text.backbones.graph import GELU_SIGMOID_SLOPE, Activation
from video2text.backbones.pretrained_weights import PretrainedWeights
from video2text.runtime.tensors import Tensor

MASKED_LOGIT = -1e4


class OpenVinoGraph:
    """Implements `Graph`. Feature maps have shape (batch_size, channels, height, width)."""

    input: Tensor

    def __init__(self, weights: PretrainedWeights) -> None:
        self.weights = weights

    def create_model(self, outputs: Sequence[Tensor]) -> ov.Model:
        return ov.Model([op.result(output) for output in outputs], [self.input])

    def create_image_input(
        self, size: int, mean: Sequence[float], std: Sequence[float], frame_count: int | None = None
    ) -> Tensor:
        image_shape = size, size, 3
        self.input = op.parameter([-1, frame_count, *image_shape] if frame_count else [-1, *image_shape], np.uint8)
        self._pixels = self.reshape(self.input, (-1, *image_shape)) if frame_count else self.input
        scale, shift = 1 / (255 * np.array(std, np.float32)), -np.divide(mean, std)
        return convert_to_feature_map(self._pixels) * create_channel_constant(scale) + create_channel_constant(shift)

    def create_token_input(self, name: str, length: int) -> Tensor:
        self.input = op.parameter([-1, length], np.int32)
        embedding_matrix = op.constant(self.weights[f"{name}.weight"].astype(np.float16))
        return op.convert(op.gather(embedding_matrix, self.input, 0), np.float32)

    def create_padding_mask(self) -> Tensor:
        is_padding = op.convert(op.equal(self.input, np.int32(0)), np.float32)
        return op.unsqueeze(is_padding * op.constant(np.float32(MASKED_LOGIT)), [1, 2])

    def create_causal_mask(self, length: int) -> Tensor:
        return op.constant(np.triu(np.full((1, 1, length, length), MASKED_LOGIT, np.float32), k=1))

    def conv(
        self, name: str, x: Tensor, stride: int = 1, padded: bool = True, norm: tuple[str, float] | None = None
    ) -> Tensor:
        kernel, bias = self.weights.read_layer(name, norm)
        return self._apply_conv(name, x, kernel, bias, stride, padded)

    def _apply_conv(
        self, name: str, x: Tensor, kernel: np.ndarray, bias: np.ndarray, stride: int, padded: bool
    ) -> Tensor:
        return self._apply_conv_kernel(name, x, kernel, stride, padded) + create_channel_constant(bias)

    def _apply_conv_kernel(self, name: str, x: Tensor, kernel: np.ndarray, stride: int, padded: bool) -> Tensor:
        padding = compute_padding(kernel, padded)
        if kernel.shape[1] == 1:
            return op.group_convolution(x, kernel[:, None], [stride, stride], padding, padding, [1, 1])
        return convolve(x, op.constant(kernel), stride, padding)

    def dense(self, name: str, x: Tensor, rows: slice = slice(None)) -> Tensor:
        kernel, bias = (parameter[rows] for parameter in self.weights.read_layer(name))
        return self._apply_dense(name, x, kernel.reshape(len(kernel), -1), bias)

    def _apply_dense(self, name: str, x: Tensor, kernel: np.ndarray, bias: np.ndarray) -> Tensor:
        return op.matmul(x, op.constant(kernel), transpose_a=False, transpose_b=True) + op.constant(bias)

    def layer_norm(self, name: str, x: Tensor, epsilon: float) -> Tensor:
        scale, shift = self.weights.read_layer(name)
        return op.mvn(x, [-1], True, epsilon, "inside_sqrt") * op.constant(scale) + op.constant(shift)

    def activate(self, kind: Activation, x: Tensor) -> Tensor:
        if kind == "gelu_sigmoid":
            return op.swish(x, np.float32(GELU_SIGMOID_SLOPE))
        if kind.startswith("gelu"):
            return op.gelu(x, "tanh" if kind == "gelu_tanh" else "erf")
        return {"relu": op.relu, "silu": op.swish, "sigmoid": op.sigmoid}[kind](x)

    def pool(self, kind: Literal["max", "mean"], x: Tensor, size: int, stride: int, padding: int = 0) -> Tensor:
        strides, pads, window = [stride] * 2, [padding] * 2, [size] * 2
        if kind == "max":
            return ov.opset1.max_pool(x, strides, pads, pads, window)
        return op.avg_pool(x, strides, pads, pads, window, exclude_pad=False)

    def global_average_pool(self, x: Tensor) -> Tensor:
        return op.reduce_mean(x, [2, 3], keep_dims=True)

    def concatenate(self, feature_maps: Sequence[Tensor]) -> Tensor:
        return op.concat(list(feature_maps), 1)

    def flatten_spatial(self, x: Tensor) -> Tensor:
        return op.transpose(op.reshape(x, [0, 0, get_axis_size(x, 2) * get_axis_size(x, 3)], True), [0, 2, 1])

    def flatten(self, x: Tensor) -> Tensor:
        return op.reshape(x, [0, get_axis_size(x, 1) * get_axis_size(x, 2) * get_axis_size(x, 3)], True)

    def reshape(self, x: Tensor, shape: Sequence[int]) -> Tensor:
        return op.reshape(x, list(shape), False)

    def concatenate_tokens(self, sequences: Sequence[Tensor]) -> Tensor:
        return op.concat(list(sequences), 1)

    def slice_tokens(self, x: Tensor, start: int, stop: int) -> Tensor:
        return op.slice(x, [start], [stop], [1], [1])

    def average_tokens(self, x: Tensor) -> Tensor:
        return op.reduce_mean(x, [1])

    def select_last_token(self, x: Tensor) -> Tensor:
        return op.gather(x, get_axis_size(x, 1) - 1, 1)

    def broadcast_constant(self, values: np.ndarray, like: Tensor) -> Tensor:
        if len(values) == get_axis_size(like, 1):
            return op.constant(values[None])  # a position embedding: the addition to `like` broadcasts it
        shape = op.concat([op.gather(op.shape_of(like), [0], 0), op.constant(np.array(values.shape))], 0)
        return op.broadcast(op.constant(values[None]), shape)

    def attend(self, query: Tensor, key: Tensor, value: Tensor, head_count: int, mask: Tensor = None) -> Tensor:
        width = get_axis_size(query, 2)
        head_shape = [0, 0, head_count, width // head_count]
        operands = [op.transpose(op.reshape(x, head_shape, True), [0, 2, 1, 3]) for x in (query, key, value)]
        attended = op.scaled_dot_product_attention(*operands, mask)
        return op.reshape(op.transpose(attended, [0, 2, 1, 3]), [0, 0, width], True)


def convolve(x: Tensor, kernel: Tensor, stride: int = 1, padding: Sequence[int] = (0, 0)) -> Tensor:
    return op.convolution(x, kernel, [stride, stride], list(padding), list(padding), [1, 1])


def compute_padding(kernel: np.ndarray, padded: bool) -> list[int]:
    """Return the (vertical, horizontal) padding on each side."""
    return [kernel_size // 2 if padded else 0 for kernel_size in kernel.shape[2:]]


def convert_to_feature_map(images: Tensor) -> Tensor:
    """Convert (batch_size, height, width, 3) uint8 images to a float feature map."""
    return move_channels_first(op.convert(images, np.float32))


def move_channels_first(x: Tensor) -> Tensor:
    return op.transpose(x, [0, 3, 1, 2])


def move_channels_last(x: Tensor) -> Tensor:
    return op.transpose(x, [0, 2, 3, 1])


def create_channel_constant(values: np.ndarray) -> Tensor:
    """Return one value for each channel, shaped to broadcast over a feature map."""
    return op.constant(values.astype(np.float32).reshape(1, -1, 1, 1))


def get_axis_size(x: Tensor, axis: int) -> int:
    return int(x.get_output_partial_shape(0)[axis].get_length())
