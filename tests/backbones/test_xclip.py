"""Parity of X-CLIP with the publisher's implementation, and of its int8 model with its Keras model."""

import subprocess
import sys
from importlib.util import find_spec

import numpy as np
import pytest

from footage import read_sample_frames
from vectors import compute_cosines
from video2text.backbones import xclip
from video2text.backbones.runner import get_runner
from video2text.backbones.text_encoder import embed_with_xclip, tokenize_for_xclip
from video2text.captioning.actions import compute_video_embedding
from video2text.media.sampling import select_uniformly
from video2text.media.source import FrameSample
from video2text.runtime.keras_backend import import_keras

SENTENCES = ["A white parrot looks into the camera.", "slides", "two men, who don't agree, talk in a café"]
REFERENCE_SCRIPT = f"""
import numpy as np, torch
from transformers import AutoModel, AutoTokenizer
torch.set_grad_enabled(False)
name, revision = {xclip.NETWORK.weights.repository!r}, {xclip.NETWORK.weights.revision!r}
model = AutoModel.from_pretrained(name, revision=revision)
tokens = AutoTokenizer.from_pretrained(name, revision=revision)({SENTENCES!r}, padding=True, return_tensors="pt")
pixels = (np.load("clips.npy") / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
output = model(pixel_values=torch.tensor(pixels).float().permute(0, 1, 4, 2, 3), **tokens)
np.savez(
    "outputs.npz",
    frames=output.mit_output.last_hidden_state,
    patches=model.prompts_visual_layernorm(output.vision_model_output.last_hidden_state[:, 1:]),
    text=model.get_text_features(**tokens).pooler_output,
)
"""


@pytest.fixture(scope="module")
def clips():
    """The sample clip, and a still image. In one batch, they would expose attention across clips."""
    frames = select_uniformly(read_sample_frames((224, 224)), 8)
    return np.stack([frames, [frames[0][::-1]] * 8])


@pytest.fixture(scope="module")
def keras_outputs(clips):
    keras = import_keras()
    from video2text.backbones.keras_graph import build_keras_model

    return [keras.ops.convert_to_numpy(output) for output in build_keras_model(xclip.NETWORK)(clips)]


@pytest.mark.slow
@pytest.mark.skipif(not all(map(find_spec, ("torch", "transformers"))), reason="requires the `peers` extra")
def test_xclip_matches_transformers(clips, keras_outputs):
    np.save("clips.npy", clips)
    subprocess.run([sys.executable, "-c", REFERENCE_SCRIPT], check=True)  # PyTorch can crash beside TensorFlow
    expected = np.load("outputs.npz")
    frames, patches = keras_outputs
    np.testing.assert_allclose(frames, expected["frames"], atol=2e-3)
    np.testing.assert_allclose(patches.reshape(16, 49, 768), expected["patches"], atol=5e-3)
    assert compute_cosines(embed_with_xclip(SENTENCES), expected["text"]).min() > 0.999


@pytest.mark.slow
def test_runner_output_is_close_to_keras_model(clips, keras_outputs):
    frames, patches = get_runner(xclip.NETWORK)(clips)
    assert compute_cosines(frames, keras_outputs[0]).min() > 0.98
    assert compute_cosines(patches, keras_outputs[1]).mean() > 0.95


@pytest.mark.slow
def test_half_rate_network_equals_network_on_repeated_frames(clips):
    [frames] = get_runner(xclip.HALF_RATE_NETWORK)(clips[:, ::2])
    expected_frames, _ = get_runner(xclip.NETWORK)(np.repeat(clips[:, ::2], 2, axis=1))
    assert compute_cosines(frames, expected_frames).min() > 0.995


def test_clip_embedding_is_nearest_to_its_description(clips):
    embedding = compute_video_embedding(FrameSample.from_frames(list(clips[0])))
    assert (embed_with_xclip([*SENTENCES, "a dog runs on a beach"]) @ embedding).argmax() == 0


def test_xclip_tokens_are_padded_or_truncated():
    short_ids, long_ids = tokenize_for_xclip(["A Dog.", "dog " * 200])
    assert short_ids.tolist() == [49406, 320, 1929, 269, *[49407] * 28]
    assert long_ids.tolist() == [49406, *[1929] * 30, 49407]
