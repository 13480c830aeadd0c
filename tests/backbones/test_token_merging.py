"""Token merging, on synthetic tokens and in SigLIP."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from footage import draw_text_page, read_sample_frames
from vectors import compute_cosines
from video2text.backbones import siglip
from video2text.backbones.openvino_runtime import build_openvino_model
from video2text.backbones.runner import get_runner
from video2text.backbones.token_merging import merge_tokens
from video2text.runtime.devices import use_device
from video2text.runtime.openvino_compilation import compile_model

TOKEN_COUNT, WIDTH = 12, 16
IMPORTANCE_WEIGHTS = np.eye(WIDTH, dtype=np.float32)[0] * 3


@cache
def compile_merges(*counts):
    """Return a function that merges a batch down to each count in turn, and returns the tokens and their sizes."""
    from openvino import Model
    from openvino import opset15 as op

    x = parameter = op.parameter([-1, TOKEN_COUNT, WIDTH], np.float32)
    mask = None
    for count in counts:
        x, mask = merge_tokens(x, mask, IMPORTANCE_WEIGHTS, count)
    model = Model([op.result(x), op.result(op.exp(op.squeeze(mask, [1, 2])))], [parameter])
    compiled_model = compile_model(model, {"INFERENCE_PRECISION_HINT": "f32"})
    return lambda tokens: compiled_model(tokens).to_tuple()


@given(arrays(np.float32, (2, TOKEN_COUNT, WIDTH), elements=st.integers(-200, 200)))
def test_clusters_partition_the_tokens(tokens):
    merged, sizes = compile_merges(8, 4)(tokens)
    assert merged.shape == (2, 4, WIDTH)
    assert np.isfinite(merged).all()
    assert sizes.min() > 0.99
    np.testing.assert_allclose(sizes.sum(axis=1), TOKEN_COUNT, rtol=1e-4)


def test_similar_tokens_merge_separately_in_each_sequence():
    generator, expected_sizes = np.random.default_rng(0), [1, 2, 3, 6]
    centers = generator.standard_normal((2, 4, WIDTH), np.float32)
    tokens = np.stack([generator.permutation(np.repeat(rows, expected_sizes, axis=0)) for rows in centers])
    merged, sizes = compile_merges(8, 4)(tokens + 0.01 * generator.standard_normal(tokens.shape, np.float32))
    order = sizes.argsort(axis=1)
    np.testing.assert_allclose(np.take_along_axis(sizes, order, 1), [expected_sizes] * 2, rtol=1e-4)
    np.testing.assert_allclose(np.take_along_axis(merged, order[..., None], 1), centers, atol=0.05)


def test_important_tokens_are_merged_last_and_means_keep_their_norm():
    tokens = np.eye(TOKEN_COUNT, WIDTH, 1, np.float32)[None] * 4
    tokens[0, :3, 0] = 3  # raises their importance, although it makes them the most similar tokens
    [merged], [sizes] = compile_merges(8)(tokens)
    is_important = merged[:, 0] > 0
    np.testing.assert_allclose(sizes[is_important], [1, 1, 1], rtol=1e-4)
    np.testing.assert_allclose(np.linalg.norm(merged[~is_important], axis=1), 4, rtol=1e-4)


@pytest.mark.parametrize("is_quantized", [True, pytest.param(False, marks=pytest.mark.exhaustive)])
def test_merging_network_approximates_siglip(is_quantized):
    images = np.stack([*read_sample_frames((224, 224))[::40], draw_text_page((224, 224))])
    with use_device("cpu"):
        expected = get_runner(siglip.NETWORK)(images)[0]
        if is_quantized:
            [embeddings] = get_runner(siglip.MERGING_NETWORK)(images)
        else:
            model = build_openvino_model(replace(siglip.MERGING_NETWORK, is_quantized=False))
            embeddings = compile_model(model)(images)[0]
    assert compute_cosines(embeddings, expected).min() > 0.97
