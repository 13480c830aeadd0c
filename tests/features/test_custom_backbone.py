"""Backbones that a user registers."""

from pathlib import Path

import numpy as np
import pytest

from footage import draw_moving_shape, write_video
from video2text.backbones import BACKBONES, get_backbone, register_backbone
from video2text.errors import ModelError, UsageError
from video2text.features.api import cache_features
from video2text.features.extraction import extract_features
from video2text.features.training_entries import list_training_entries
from video2text.media.source import FrameSample
from video2text.runtime.keras_backend import import_keras

SAMPLE = FrameSample.from_frames([np.full((18, 18, 3), level, np.uint8) for level in (10, 10, 30, 20)])


@pytest.fixture(autouse=True)
def _unregister_backbones():
    yield
    BACKBONES.pop("color", None)


def compute_mean_colors(frames):
    return frames.mean(axis=(1, 2))


def test_cache_features_extracts_registered_backbone_again_for_new_version():
    write_video(Path("media/red.avi"), draw_moving_shape())
    Path("media/broken.mp4").write_text("not a video")
    rows = []
    for version, scale in ("1", 1), ("1", 2), ("2", 2):
        register_backbone(
            "color", lambda frames, scale=scale: scale * compute_mean_colors(frames), version=version, frame_count=5
        )
        [error] = cache_features("media", "color", "cache")
        assert "broken.mp4" in str(error)
        [entry] = list_training_entries(Path("cache"), "color").entries.values()
        assert entry.origin.fingerprint == get_backbone("color").fingerprint
        rows.append(entry.read(["features"])["features"])
    assert (rows[0].shape, entry.read(["grid"])["grid"].shape) == ((5, 3), (1, 3))
    np.testing.assert_allclose(rows, [rows[0], rows[0], 2 * rows[0]])


def test_keras_model_backbone_gives_features_and_pooled_grid():
    keras = import_keras()
    images = keras.Input((18, 18, 3))
    grid = keras.layers.AveragePooling2D(2)(images)
    model = keras.Model(images, [keras.layers.GlobalAveragePooling2D()(grid), grid])
    register_backbone("color", model, version="1", image_size=18)
    features = extract_features(get_backbone("color"), SAMPLE)
    assert features["features"][:, 0].tolist() == [10, 10, 30, 20]
    np.testing.assert_allclose(features["grid"], np.full((25, 3), 30), rtol=1e-5)


def test_temporal_backbone_receives_one_whole_clip():
    register_backbone(
        "color", lambda clip: compute_mean_colors(clip).cumsum(axis=0), version="1", frame_count=4, is_temporal=True
    )
    assert extract_features(get_backbone("color"), SAMPLE, [1, 3])["features"][:, 0].tolist() == [20, 70]
    assert get_backbone("siglip+color").motion is get_backbone("color")


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda frames: frames, r"embeddings of shape \(3, width\)"),
        (lambda frames: np.ones((1, 4)), r"got shapes \[\(1, 4\)\]"),
        (lambda frames: None, "embeddings of shape"),
        (lambda frames: np.full((3, 4), np.nan), "NaN"),
        (lambda frames: (np.ones((3, 4)), np.ones((3, 2, 8, 4))), "square grid"),
    ],
)
def test_invalid_output_names_backbone(function, message):
    register_backbone("color", function, version="1")
    with pytest.raises(ModelError, match=f"backbone 'color' .*{message}"):
        extract_features(get_backbone("color"), SAMPLE)


@pytest.mark.parametrize(
    ("parameter", "value"),
    [
        ("name", "siglip"),
        ("name", "arrays"),
        ("name", "a/b"),
        ("name", "a+b"),
        ("function", 1),
        ("version", ""),
        ("frame_count", 0),
        ("image_size", 2.5),
    ],
)
def test_register_backbone_rejects_invalid_argument(parameter, value):
    with pytest.raises(UsageError, match=f"^{parameter} must be"):
        register_backbone(**{"name": "color", "function": compute_mean_colors, "version": "1", parameter: value})


def test_get_backbone_explains_unregistered_name():
    with pytest.raises(UsageError, match=r"got 'color'.*register_backbone"):
        get_backbone("color")
