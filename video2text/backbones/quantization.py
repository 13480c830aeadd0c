"""Static int8 quantization for OpenVINO: uint8 activations for each tensor, int8 weights for each output channel.

An x86 CPU without VNNI adds the products of two adjacent input channels in a saturating int16. With activations up to
255, the sum of two adjacent weights must therefore not exceed 128 in magnitude.
"""

import numpy as np
import openvino as ov
from openvino import opset15 as op

from video2text.backbones.openvino_graph import (
    convolve,
    create_channel_constant,
    move_channels_first,
    move_channels_last,
)
from video2text.runtime.openvino_compilation import compile_model
from video2text.runtime.tensors import Tensor

MAX_INT8, MAX_UINT8 = 127, 255


def apply_pointwise_convolution(x: Tensor, input_range: np.ndarray, kernel: np.ndarray, bias: np.ndarray) -> Tensor:
    """Apply a dense layer to a sequence in int8, as a convolution with one output pixel for each token.

    On AVX2, OpenVINO's int8 matrix product is no faster than float32, but its int8 convolution is twice as fast. The
    transposes are optimized away only if the batch size is static and the bias is added between them.

    The input is shifted to start at zero, and the bias undoes that. With a zero point instead, OpenVINO would sum the
    kernel at every load.
    """
    integers, scale = quantize_weight_pairs(kernel[..., None, None])
    low, high = _compute_quantization_bounds(input_range)
    feature_map = fake_quantize(move_channels_first(op.unsqueeze(x, 1)), low, high, shift=-low)
    bias = bias + low * (integers.sum(axis=1, keepdims=True) * scale).ravel()
    y = convolve(feature_map, dequantize(integers, scale))
    return op.squeeze(move_channels_last(y + create_channel_constant(bias)), 1)


def quantize_weights(kernel: np.ndarray, max_weight: int) -> tuple[np.ndarray, np.ndarray]:
    """Return integers in [-max_weight, max_weight] and each output channel's scale. `kernel` may be overwritten."""
    rows = kernel.reshape(len(kernel), -1)
    scale = np.maximum(rows.max(axis=1), -rows.min(axis=1)).clip(1e-9)[:, None] / max_weight
    rows /= scale
    if kernel.ndim == 4:
        rows = _round_preserving_sum(rows).clip(-max_weight, max_weight)
    return np.rint(rows, out=rows).reshape(kernel.shape), scale.reshape(-1, *[1] * (kernel.ndim - 1))


def quantize_weight_pairs(kernel: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Quantize a kernel with the finest scale at which no pair of adjacent input channels can saturate int16.

    Two adjacent weights are rarely both large, so the scale is about 1.5 times finer than with 7-bit weights.
    `kernel` has shape (output_channels, input_channels, ...), with an even number of input channels.
    """
    taps = kernel.reshape(*kernel.shape[:2], -1)
    peaks = np.maximum(np.abs(taps).max(axis=(1, 2)), np.abs(taps[:, 0::2] + taps[:, 1::2]).max(axis=(1, 2)))
    has_many_taps = taps.shape[2] > 1  # rounding then moves a weight by up to a whole step
    scale = peaks.clip(1e-9)[:, None, None] / (MAX_INT8 - has_many_taps)
    integers = _round_preserving_sum(taps / scale)
    return integers.reshape(kernel.shape), scale.reshape(-1, *[1] * (kernel.ndim - 1))


def _round_preserving_sum(weights: np.ndarray) -> np.ndarray:
    """Round so that the sum over the last axis is kept, and an edge detector stays invariant to brightness."""
    if weights.shape[-1] == 1:
        return np.rint(weights)
    return np.diff(np.rint(weights.cumsum(axis=-1)), prepend=0)


def detect_vnni() -> bool:
    """Return True if int8 products accumulate without saturating. A test convolution also detects a capped ISA."""
    channel_count, input_shape = 64, (1, 64, 8, 8)
    parameter = op.parameter(list(input_shape), np.float32)
    kernel = dequantize(*quantize_weights(np.ones((channel_count, channel_count, 1, 1), np.float32), MAX_INT8))
    probe = compile_model(ov.Model([op.result(convolve(fake_quantize(parameter, 0, 1), kernel))], [parameter]))
    return np.allclose(probe(np.ones(input_shape, np.float32))[0], channel_count, rtol=0.02)


def quantize_activations(x: Tensor, input_range: np.ndarray) -> Tensor:
    return fake_quantize(x, *_compute_quantization_bounds(input_range))


def _compute_quantization_bounds(input_range: np.ndarray) -> tuple[float, float]:
    """Return the lowest and the highest of 256 levels that span `input_range` and include zero exactly."""
    minimum, maximum = min(input_range[0].min(), 0), input_range[1].max()
    step = (maximum - minimum) / MAX_UINT8
    low = np.round(minimum / step) * step
    return low, low + MAX_UINT8 * step


def fake_quantize(x: Tensor, low: float, high: float, shift: float = 0.0) -> Tensor:
    """Round `x` to 256 levels in [low, high], and add `shift`."""
    bounds = [op.constant(np.float32(bound)) for bound in (low, high, low + shift, high + shift)]
    if x.get_type_name() != "MaxPool":
        return op.fake_quantize(x, *bounds, MAX_UINT8 + 1)
    # Quantization commutes with max pooling. Placed before it, it lets the preceding layer write uint8.
    x.input(0).replace_source_output(op.fake_quantize(x.input_value(0), *bounds, MAX_UINT8 + 1).output(0))
    return x


def dequantize(integers: np.ndarray, scale: np.ndarray) -> Tensor:
    return op.convert(op.constant(integers.astype(np.int8)), np.float32) * op.constant(scale)
