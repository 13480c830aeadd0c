"""The search adapter, and the script that trains it."""

import importlib
from dataclasses import replace
from pathlib import Path

import numpy as np

from video2text.retrieval.adapter import load_search_adapter
from video2text.runtime.tensors import l2_normalize


def create_unit_vectors(count, width=768, seed=0):
    return l2_normalize(np.random.default_rng(seed).standard_normal((count, width)))


def test_subtract_hubness_penalizes_images_that_match_typical_queries():
    adapter = load_search_adapter()
    mean_query = adapter.query_bank.mean(axis=0)
    main_axis = np.linalg.svd(adapter.query_bank - mean_query, full_matrices=False).Vh[0]
    [rare_subject] = create_unit_vectors(1)
    rare_subject = l2_normalize(rare_subject - (rare_subject @ mean_query) / (mean_query @ mean_query) * mean_query)
    images = l2_normalize(np.stack([rare_subject + 0.2 * mean_query, rare_subject + main_axis, rare_subject]))
    adapter = replace(adapter, query_offsets=np.zeros_like(adapter.query_offsets))
    generic_penalty, common_penalty, rare_penalty = (images - adapter.subtract_hubness(images)) @ mean_query
    assert min(generic_penalty, common_penalty) > 0.02 > rare_penalty >= 0


def test_adapt_embeddings_treats_rows_independently():
    adapter = load_search_adapter()
    images = np.vstack([create_unit_vectors(2), l2_normalize(adapter.query_bank[0]), np.zeros(768)]).astype(np.float32)
    expected = [adapter.adapt_embeddings(image[None])[0] for image in images]
    assert np.isfinite(expected).all()
    np.testing.assert_allclose(adapter.adapt_embeddings(images), expected, atol=1e-5)


def test_compute_loss_gradient_matches_finite_difference(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "scripts")
    build_search_adapter = importlib.import_module("build_search_adapter")
    images = create_unit_vectors(3, 5)
    captions = create_unit_vectors(3 * build_search_adapter.CAPTIONS_PER_FRAME, 5, seed=1)
    kernel, direction = np.eye(5) + 0.3 * create_unit_vectors(5, 5, seed=2), create_unit_vectors(5, 5, seed=3)
    positives = np.eye(3, dtype=bool).repeat(build_search_adapter.CAPTIONS_PER_FRAME, axis=0)

    def compute_loss(kernel):
        logits = build_search_adapter.INVERSE_TEMPERATURE * captions @ l2_normalize(images @ kernel).T
        return sum((np.logaddexp.reduce(logits, axis, keepdims=True) - logits)[positives].mean() for axis in (0, 1))

    expected = (compute_loss(kernel + 1e-6 * direction) - compute_loss(kernel - 1e-6 * direction)) / 2e-6
    gradient = build_search_adapter.compute_loss_gradient(kernel, images, captions)
    np.testing.assert_allclose((gradient * direction).sum(), expected, rtol=1e-5)
