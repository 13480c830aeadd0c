"""Parity of the Keras models with their reference implementations, and of the OpenVINO models with Keras."""

import subprocess
import sys
from dataclasses import replace
from functools import lru_cache
from importlib.util import find_spec

import cv2
import numpy as np
import pytest

from footage import draw_panning_scene, read_sample_frames
from processes import run_python
from vectors import compute_cosines
from video2text.backbones import BACKBONES, minilm, siglip
from video2text.backbones.openvino_runtime import build_openvino_model, list_source_files
from video2text.backbones.runner import get_runner
from video2text.backbones.text_encoder import embed_with_minilm, embed_with_siglip, load_tokenizer, tokenize_for_siglip
from video2text.runtime.keras_backend import import_keras
from video2text.runtime.openvino_compilation import compile_model

IMAGE_BACKBONES = [name for name, backbone in BACKBONES.items() if not backbone.is_temporal]
SENTENCES = ["A white parrot looks into the camera.", "slides", "two men, who don't agree, talk in a café"]


def create_images(size):
    """Return test images. The last is blurred, which exposes banding from quantization."""
    frames = read_sample_frames((size, size))[::25]
    return np.concatenate(
        [frames, draw_panning_scene(0, 1, (size, size)), cv2.GaussianBlur(frames[0], (0, 0), 4)[None]]
    )


def compute_grid_cosines(first, second):
    return compute_cosines(first.reshape(len(first), -1), second.reshape(len(second), -1))


@lru_cache
def run_keras_model(name):
    keras = import_keras()
    from video2text.backbones.keras_graph import build_keras_model

    model = build_keras_model(BACKBONES[name].network)
    return [keras.ops.convert_to_numpy(output) for output in model(create_images(BACKBONES[name].image_size))]


def run_reference_script(script, tmp_path, **arrays):
    """Run `script` in a subprocess, as PyTorch and TensorFlow can crash when loaded into one process."""
    if not all(map(find_spec, ("torch", "timm", "transformers"))):
        pytest.skip("the reference implementations require the `peers` extra")
    np.savez(tmp_path / "inputs.npz", **arrays)
    preamble = "import numpy as np, torch; torch.set_grad_enabled(False); inputs = np.load('inputs.npz')\n"
    subprocess.run(
        [sys.executable, "-c", f"{preamble}{script}\nnp.savez('outputs.npz', **outputs)"], check=True, cwd=tmp_path
    )
    return np.load(tmp_path / "outputs.npz")


def test_keras_models_match_timm(tmp_path):
    names = [name for name in IMAGE_BACKBONES if name != "siglip"]
    script = f"""
import timm
outputs = {{}}
for name, repository in {[(name, BACKBONES[name].network.weights.repository) for name in names]}:
    model = timm.create_model("hf_hub:" + repository, pretrained=True).eval()
    config = model.pretrained_cfg
    x = torch.tensor((inputs[name] / 255 - config["mean"]) / config["std"]).float().permute(0, 3, 1, 2)
    grid = model.forward_features(x)
    outputs[name], outputs[name + "_grid"] = model.forward_head(grid, pre_logits=True), grid.flatten(2).transpose(1, 2)
"""
    expected = run_reference_script(
        script, tmp_path, **{name: create_images(BACKBONES[name].image_size) for name in names}
    )
    for name in names:
        embeddings, grids = run_keras_model(name)
        np.testing.assert_allclose(embeddings, expected[name], atol=2e-3, err_msg=name)
        assert compute_grid_cosines(grids, expected[f"{name}_grid"]).min() > 0.99999, name


def test_siglip_minilm_and_t5_match_transformers(tmp_path):
    from video2text.captioning import t5

    text = "A man is cutting an onion. A woman is frying eggs in a pan. A man is plating the food. People are eating."
    script = f"""
from transformers import AutoModel, AutoModelForSeq2SeqLM, AutoTokenizer
name, sentences = {siglip.NETWORK.weights.repository!r}, {SENTENCES!r}
model = AutoModel.from_pretrained(name)
vision_output = model.vision_model(torch.tensor(inputs["images"] / 127.5 - 1).float().permute(0, 3, 1, 2))
outputs = dict(embeddings=vision_output.pooler_output, grids=vision_output.last_hidden_state)
tokens = AutoTokenizer.from_pretrained(name)(sentences, padding="max_length", return_tensors="pt").input_ids
outputs["text"] = model.text_model(tokens).pooler_output
name = {minilm.NETWORK.weights.repository!r}
batch = AutoTokenizer.from_pretrained(name)(sentences, padding=True, return_tensors="pt")
hidden_states = AutoModel.from_pretrained(name)(**batch).last_hidden_state
outputs["minilm"] = (hidden_states * batch.attention_mask[..., None]).sum(1)
model = AutoModelForSeq2SeqLM.from_pretrained({t5.WEIGHTS.repository!r})
source, summary = (torch.tensor(inputs[name][None]) for name in ("source", "summary"))
outputs["t5"] = model(source, decoder_input_ids=summary).logits[0]
"""
    model, tokenizer = t5._load_model(), load_tokenizer(t5.TOKENIZER)
    source, summary = np.array(tokenizer.encode(f"summarize: {text}").ids), np.array([0, *tokenizer.encode(text).ids])
    expected = run_reference_script(script, tmp_path, images=create_images(224), source=source, summary=summary)
    embeddings, grids = run_keras_model("siglip")
    assert compute_cosines(embeddings, expected["embeddings"]).min() > 0.99999
    assert compute_grid_cosines(grids, expected["grids"]).min() > 0.99999
    assert compute_cosines(embed_with_siglip(SENTENCES), expected["text"]).min() > 0.99
    assert compute_cosines(embed_with_minilm(SENTENCES), expected["minilm"]).min() > 0.999
    step, state = model.encode_text(source)
    for token, expected_logits in zip(summary, expected["t5"], strict=True):
        logits, state = step(np.array([token]), state)
        np.testing.assert_allclose(logits[0], expected_logits, atol=0.01)
    t5._load_model.cache_clear()


def assert_close_to_keras(name, embeddings, grids):
    expected_embeddings, expected_grids = run_keras_model(name)
    assert compute_cosines(embeddings, expected_embeddings).mean() >= 0.99
    assert compute_cosines(embeddings, expected_embeddings).min() >= 0.975
    assert compute_grid_cosines(grids, expected_grids).mean() >= (0.98 if name == "siglip" else 0.95)


@pytest.mark.slow
@pytest.mark.parametrize("name", IMAGE_BACKBONES)
def test_runner_output_is_close_to_keras_model(name):
    assert_close_to_keras(name, *get_runner(BACKBONES[name].network)(create_images(BACKBONES[name].image_size)))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["vgg16", "siglip"])
def test_int8_output_is_close_to_keras_model_under_avx2_cap(name):
    np.save("images.npy", create_images(224))
    script = f"""
import numpy as np
from video2text.backbones import BACKBONES, runner
np.savez("outputs.npz", *runner.get_runner(BACKBONES[{name!r}].network)(np.load("images.npy")))
"""
    run_python(script, ONEDNN_MAX_CPU_ISA="AVX2")
    assert_close_to_keras(name, *np.load("outputs.npz").values())


@pytest.mark.slow
def test_int8_text_embeddings_are_close_to_float():
    network = replace(siglip.TEXT_NETWORK, is_quantized=False)
    expected = compile_model(build_openvino_model(network))(tokenize_for_siglip(SENTENCES))[0]
    assert compute_cosines(embed_with_siglip(SENTENCES), expected).min() > 0.99


def test_siglip_fingerprint_matches_released_features():
    expected = "google/siglip-base-patch16-224@2c63cb7d1f2e/224px/stretch-bicubic-v1/8-frames"
    assert BACKBONES["siglip"].fingerprint == expected


def test_siglip_tokens_are_padded_or_truncated():
    short_ids, long_ids = tokenize_for_siglip(["A Dog.", "dog " * 200])
    assert short_ids.tolist() == [262, 266, 1571, *[1] * 61]
    assert long_ids.tolist() == [1571] * 63 + [1]


def test_cache_key_sources_include_every_backbones_module_that_the_builder_imports():
    script = """
import sys
from video2text.backbones import openvino_runtime, quantized_graph, token_merging
print(*(name.rpartition(".")[2] for name in sys.modules if name.startswith("video2text.backbones.")))
"""
    unrelated_modules = *BACKBONES, "custom_network", "outputs"
    expected = {f"{module}.py" for module in run_python(script).split() if module not in unrelated_modules}
    expected |= {"vgg16.py", "vgg16.ranges.npz", "vgg16.factors.npz"}
    assert {path.name for path in list_source_files(BACKBONES["vgg16"].network)} == expected
