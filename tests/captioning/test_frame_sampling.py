"""Inference reads the same inputs as training finds in the cache."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from fake_backbone import install_fake_backbone
from footage import draw_panning_scene, write_video
from video2text.backbones import BACKBONES
from video2text.captioning import attention
from video2text.captioning.captioner import Captioner
from video2text.captioning.feature_extractor import FeatureExtractor
from video2text.features.cache import FeatureCache
from video2text.features.cache_builder import CacheBuilder
from video2text.features.stacking import stack_features

BACKBONE = BACKBONES["efficientnet_b0"]


@pytest.fixture
def batch_sizes(monkeypatch):
    return install_fake_backbone(monkeypatch)


def create_captioner(frame_count, input_names):
    """Return a captioner that has a model's configuration but no weights."""
    captioner = Captioner.__new__(Captioner)
    captioner.device = "cpu"
    captioner.model = SimpleNamespace(
        config=SimpleNamespace(frames=frame_count, backbone=BACKBONE.name, options={}),
        fingerprint=BACKBONE.fingerprint,
        input_shapes=input_names,
        needs_exact_frames=True,
        vocabulary=SimpleNamespace(tokens="a"),
    )
    captioner.extractor = FeatureExtractor(captioner.model, "model", "cpu")
    captioner.decoder = SimpleNamespace(attended_input=input_names[0])
    return captioner


@pytest.mark.parametrize("frame_count", [1, 2, 4, 5, 16, 20])
@pytest.mark.parametrize("input_names", [("grid",), ("features",), ("features", "motion"), ("features", "grid")])
def test_inference_inputs_equal_cached_inputs(batch_sizes, frame_count, input_names):
    path = write_video("clip.mp4", draw_panning_scene(1, 37, (64, 36), speed=2))
    list(CacheBuilder(path, BACKBONE, Path("cache")).run())
    [entry] = FeatureCache(Path("cache"), BACKBONE.name).list_entries()
    captioner = create_captioner(frame_count, input_names)
    sample = captioner.extractor.sample_frames(captioner.open(path))
    actual, expected = (
        stack_features([features], input_names, frame_count)
        for features in (captioner.extractor.extract_features(sample), entry.read(input_names))
    )
    assert all(np.array_equal(actual[name], expected[name]) for name in input_names)
    if len(input_names) == 1:
        assert len(sample.frames) == batch_sizes[-1] == (1 if "grid" in input_names else min(frame_count, 16))


def test_attention_plot_shows_frame_of_cached_grid(batch_sizes):
    frames, captioner = draw_panning_scene(1, 16, (224, 224), speed=9), create_captioner(4, ("grid",))
    captioner.decoder.generate = lambda *_: [[SimpleNamespace(tokens=[0])]]
    captioner.decoder.compute_attention = lambda *_: np.ones((1, 49))
    assert np.array_equal(attention.plot_attention(captioner, frames).axes[0].images[0].get_array(), frames[8])
