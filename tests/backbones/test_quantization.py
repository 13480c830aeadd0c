"""Weight quantization, and its behavior on CPUs without VNNI."""

import platform

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from processes import run_python
from video2text.backbones.quantization import quantize_weight_pairs, quantize_weights

WEIGHTS = st.floats(-100, 100, width=32)


@given(arrays(np.float32, (3, 8), elements=WEIGHTS))
def test_weight_pairs_cannot_saturate_int16(kernel):
    integers, scale = quantize_weight_pairs(kernel)
    assert np.abs(integers).max() <= 127
    assert 255 * np.abs(integers[:, 0::2] + integers[:, 1::2]).max() <= np.iinfo(np.int16).max
    assert (np.abs(integers * scale - kernel) <= 0.501 * scale).all()


@given(arrays(np.float32, (2, 4, 1, 3), elements=WEIGHTS))
def test_convolution_weight_pairs_cannot_saturate_int16_and_keep_channel_sums(kernel):
    integers, scale = quantize_weight_pairs(kernel)
    assert np.abs(integers).max() <= 127
    assert 255 * np.abs(integers[:, 0::2] + integers[:, 1::2]).max() <= np.iinfo(np.int16).max
    assert (np.abs(integers * scale - kernel) <= 1.001 * scale).all()
    assert (np.abs((integers * scale - kernel).sum(axis=3, keepdims=True)) <= 0.501 * scale).all()


@given(arrays(np.float32, (2, 3, 3, 3), elements=WEIGHTS), st.sampled_from([63, 127]))
def test_convolution_weights_stay_in_range_and_within_one_step(kernel, max_weight):
    integers, scale = quantize_weights(kernel.copy(), max_weight)
    assert np.abs(integers).max() <= max_weight
    assert (np.abs(integers * scale - kernel) <= 1.001 * scale).all()


@pytest.mark.skipif(platform.machine().lower() not in ("x86_64", "amd64"), reason="int8 is used on x86 only")
def test_pointwise_convolution_is_exact_for_extreme_inputs_under_avx2_cap():
    script = """
import numpy as np
from video2text.backbones import quantization
from video2text.runtime.openvino_compilation import compile_model
from openvino import Model, opset15 as op

assert not quantization.detect_vnni()
generator = np.random.default_rng(0)
kernel = generator.standard_normal((64, 64), np.float32)
kernel[0] = np.resize([0, 1, 1, 0], 64)  # saturates if the CPU pairs other channels than 2k and 2k + 1
integers, scale = quantization.quantize_weight_pairs(kernel)
for minimum in (0, -20, -127, -128, -129):
    input_range = np.array([[minimum], [minimum + 255]], np.float32)
    inputs = generator.choice(input_range[:, 0], (1, 16, 64), p=[0.1, 0.9])
    x = op.parameter([1, 16, 64], np.float32)
    y = quantization.apply_pointwise_convolution(x, input_range, kernel, np.ones(64, np.float32))
    outputs = compile_model(Model([op.result(y)], [x]))(inputs)[0]
    np.testing.assert_allclose(outputs, inputs @ (integers * scale).T + 1, atol=0.01, err_msg=str(minimum))
"""
    run_python(script, ONEDNN_MAX_CPU_ISA="AVX2")
