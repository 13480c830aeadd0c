"""Build a pretrained network as an OpenVINO model whose calibrated layers run in int8."""

from collections.abc import Mapping, Sequence

import numpy as np
import openvino as ov
from openvino import opset15 as op

from video2text.backbones.graph import Activation
from video2text.backbones.openvino_graph import (
    OpenVinoGraph,
    compute_padding,
    convert_to_feature_map,
    convolve,
    create_channel_constant,
)
from video2text.backbones.pretrained_weights import PretrainedWeights
from video2text.backbones.quantization import (
    MAX_INT8,
    MAX_UINT8,
    apply_pointwise_convolution,
    dequantize,
    fake_quantize,
    quantize_activations,
    quantize_weight_pairs,
    quantize_weights,
)
from video2text.backbones.winograd import apply_winograd_convolution
from video2text.runtime.tensors import Tensor

_MAX_INT7 = 63
# With fewer input channels or rows, the time that Winograd's algorithm saves does not justify its error.
_MIN_WINOGRAD_CHANNELS, _MIN_WINOGRAD_HEIGHT = 256, 28
_SMOOTHING_STRENGTH = 0.6  # SmoothQuant's alpha

type NamedArrays = Mapping[str, np.ndarray]


class QuantizedGraph(OpenVinoGraph):
    """An `OpenVinoGraph` whose calibrated layers run in int8. The other layers stay in floating point.

    Args:
        weights: The pretrained weights.
        ranges: For each layer to quantize, the minimum and maximum of its input: shape (2, channels) for a sequence,
            and otherwise (2, 1).
        factors: Low-rank kernels `NAME/down` (3 × 1) and `NAME/across` (1 × 3) that replace the convolution `NAME`.
        has_vnni: The result of `detect_vnni`.
    """

    def __init__(self, weights: PretrainedWeights, ranges: NamedArrays, factors: NamedArrays, has_vnni: bool) -> None:
        super().__init__(weights)
        self._ranges = ranges
        self._factors = factors
        self._has_vnni = has_vnni
        self._requires_static_batch = False
        self._last_feature_map: Tensor = None

    def create_model(self, outputs: Sequence[Tensor]) -> ov.Model:
        if self._requires_static_batch and self._last_feature_map is not None:
            # Dense layers on one vector for each image are limited by reading their weights, so they stay batched.
            self.input = _loop_over_batch(self.input, self._last_feature_map)
            return super().create_model(outputs)
        model = super().create_model(outputs)
        if self._requires_static_batch:
            _set_batch_size_to_one(model)
        return model

    def create_image_input(
        self, size: int, mean: Sequence[float], std: Sequence[float], frame_count: int | None = None
    ) -> Tensor:
        self._pixel_mean, self._pixel_std = MAX_UINT8 * np.array([mean, std], np.float32)[..., None, None]
        self._images = super().create_image_input(size, mean, std, frame_count)
        return self._images

    def get_input_range(self, name: str, x: Tensor) -> np.ndarray | None:
        """Return the calibrated range of the layer's input `x`, or None if the layer stays in floating point."""
        return self._ranges[name].astype(np.float32) if name in self._ranges else None

    def activate(self, kind: Activation, x: Tensor) -> Tensor:
        if kind == "gelu_tanh":  # OpenVINO's exact GELU is faster, and differs by under 0.0005
            kind = "gelu"
        if x.get_type_name() != "Transpose":
            return super().activate(kind, x)
        # Applied before the transpose, so that it cancels with that of the next Winograd convolution.
        return op.transpose(super().activate(kind, x.input_value(0)), x.input_value(1))

    def flatten(self, x: Tensor) -> Tensor:
        self._last_feature_map = x
        return super().flatten(x)

    def _apply_conv(
        self, name: str, x: Tensor, kernel: np.ndarray, bias: np.ndarray, stride: int, padded: bool
    ) -> Tensor:
        _, channel_count, height, _ = x.get_output_partial_shape(0).get_min_shape()
        is_large = channel_count >= _MIN_WINOGRAD_CHANNELS and height >= _MIN_WINOGRAD_HEIGHT
        is_unsigned = name in self._ranges and self._ranges[name].min() >= 0
        is_supported = is_unsigned and kernel.shape[1:] == (channel_count, 3, 3) and stride == 1 and padded
        if self._has_vnni or not (is_large and is_supported):
            return super()._apply_conv(name, x, kernel, bias, stride, padded)
        self._requires_static_batch = True
        return apply_winograd_convolution(x, kernel, bias)

    def _apply_conv_kernel(self, name: str, x: Tensor, kernel: np.ndarray, stride: int, padded: bool) -> Tensor:
        if f"{name}/down" in self._factors:
            for factor_name in (f"{name}/down", f"{name}/across"):
                factor = self._factors[factor_name].astype(np.float32)
                x = self._apply_conv_kernel(factor_name, x, factor, stride, padded)
            return x
        input_range = self.get_input_range(name, x)
        if input_range is None or kernel.shape[1] == 1:
            return super()._apply_conv_kernel(name, x, kernel, stride, padded)
        padding = compute_padding(kernel, padded)
        if x is self._images:
            return self._convolve_pixels(kernel, stride, padding)
        integers, scale = quantize_weights(kernel, MAX_INT8) if self._has_vnni else quantize_weight_pairs(kernel)
        return convolve(quantize_activations(x, input_range), dequantize(integers, scale), stride, padding)

    def _convolve_pixels(self, kernel: np.ndarray, stride: int, padding: list[int]) -> Tensor:
        """Apply the first convolution to the uint8 input itself, with the standardization folded into the kernel."""
        pads = op.constant(np.array([0, *padding, 0]))
        padded_images = op.pad(
            self._pixels, pads, pads, "constant", op.constant(np.uint8(self._pixel_mean.mean().round()))
        )
        x = fake_quantize(convert_to_feature_map(padded_images), 0, MAX_UINT8)
        integers, scale = quantize_weights(kernel / self._pixel_std, MAX_INT8 if self._has_vnni else _MAX_INT7)
        offset = create_channel_constant(-(integers * scale * self._pixel_mean).sum(axis=(1, 2, 3)))
        return convolve(x, dequantize(integers, scale), stride) + offset

    def _apply_dense(self, name: str, x: Tensor, kernel: np.ndarray, bias: np.ndarray) -> Tensor:
        input_range = self.get_input_range(name, x)
        if input_range is None:
            return super()._apply_dense(name, x, kernel, bias)
        if is_sequence(x):
            # SmoothQuant (Xiao et al., 2022): a Transformer's few outlier channels would take most of the uint8 range,
            # so part of their magnitude is moved into the kernel.
            smoothing = np.abs(input_range).max(axis=0).clip(1e-3) ** _SMOOTHING_STRENGTH
            x, input_range, kernel = x * op.constant(1 / smoothing), input_range / smoothing, kernel * smoothing
            if not self._has_vnni:
                self._requires_static_batch = True
                return apply_pointwise_convolution(x, input_range, kernel, bias)
        elif not self._has_vnni:
            return op.squeeze(apply_pointwise_convolution(op.unsqueeze(x, 0), input_range, kernel, bias), 0)
        quantized_kernel = dequantize(*quantize_weights(kernel, MAX_INT8))
        x = quantize_activations(x, input_range)
        return op.matmul(x, quantized_kernel, transpose_a=False, transpose_b=True) + op.constant(bias)


def is_sequence(x: Tensor) -> bool:
    return len(x.get_output_partial_shape(0)) == 3


def _set_batch_size_to_one(model: ov.Model) -> None:
    model.reshape([1, *model.input().partial_shape.get_min_shape()[1:]])


def _loop_over_batch(parameter: Tensor, x: Tensor) -> Tensor:
    """Compute `x` in a loop over the rows of `parameter`, with static shapes. Return the parameter that replaces it."""
    consumers = x.output(0).get_target_inputs()
    body = ov.Model([op.result(x)], [parameter]).clone()
    _set_batch_size_to_one(body)
    batch = op.parameter(parameter.get_partial_shape(), parameter.get_element_type())
    every_row = {"start": 0, "stride": 1, "part_size": 1, "end": -1, "axis": 0}
    loop = op.tensor_iterator()
    loop.set_body(body)
    loop.set_sliced_input(body.get_parameters()[0], batch.output(0), **every_row)
    stacked_rows = loop.get_concatenated_slices(body.get_results()[0].output(0), **every_row)
    loop.validate_and_infer_types()
    for consumer in consumers:
        consumer.replace_source_output(stacked_rows)
    return batch
