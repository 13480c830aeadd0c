import json
from pathlib import Path

import keras
import numpy as np
import onnxruntime
import pytest

import video2text
from footage import FIXTURES
from markers import mark_exhaustive_except
from processes import run_python
from tiny_models import VOCABULARY, create_random_model, stack_inputs
from video2text.models.registry import BUILTIN_ARCHITECTURES
from video2text.models.serialization import save_model
from video2text.runtime.openvino_compilation import compile_model
from video2text.runtime.openvino_core import get_core
from video2text.text.vocabulary import BOS

TOKENS = np.array([[BOS, 4, 5], [BOS, 6, 7]], np.int32)


def load_onnx(name):
    session = onnxruntime.InferenceSession(f"out/{name}.onnx")
    output_names = [output.name for output in session.get_outputs()]
    return lambda inputs: dict(zip(output_names, session.run(None, inputs), strict=True))


def load_openvino(name):
    model = compile_model(get_core().read_model(f"out/{name}.xml"), {"INFERENCE_PRECISION_HINT": "f32"})
    return lambda inputs: {key: array for port, array in model(inputs).items() for key in port.names if ":" not in key}


@pytest.mark.parametrize("format_name", ["onnx", "openvino"])
@pytest.mark.parametrize("architecture", mark_exhaustive_except(BUILTIN_ARCHITECTURES, "msvd_lstm", "recall"))
def test_export_gives_same_logits_in_its_runtime(run_command, architecture, format_name):
    network, model = create_random_model(architecture)
    save_model(model, Path("model"))
    assert run_command("export", "model", "--format", format_name, "--out", "out")[0] == 0
    encoder, decoder = map({"onnx": load_onnx, "openvino": load_openvino}[format_name], ("encoder", "decoder"))
    inputs = stack_inputs(model, 2)
    expected = np.array(network.models.training([*inputs, TOKENS]))
    state = encoder(dict(zip(model.input_shapes, inputs, strict=True)))
    for step in range(3):
        outputs = decoder({"token": TOKENS[:, step : step + 1].copy(), **state})
        state |= {name.removeprefix("next_"): array for name, array in outputs.items() if name.startswith("next_")}
        assert outputs["logits"] == pytest.approx(expected[:, step], abs=1e-4)
    assert json.loads(Path("out/vocabulary.json").read_text())["tokens"] == VOCABULARY.tokens


@pytest.mark.slow
def test_export_keras_classic_model_loads_without_video2text(run_command):
    network, model = create_random_model("msvd_lstm")
    save_model(model, Path("model"))
    assert run_command("export", "model", "--format", "keras", "--out", "out")[0] == 0
    inputs = [*stack_inputs(model, 2), TOKENS]
    np.savez("inputs.npz", *inputs)
    script = """
import keras, numpy as np
np.save("logits.npy", keras.saving.load_model("out/training.keras")(list(np.load("inputs.npz").values())))
"""
    run_python(script)
    assert np.load("logits.npy") == pytest.approx(np.array(network.models.training(inputs)), abs=1e-5)


def test_export_replaces_files_only_with_overwrite(run_command):
    arguments = "export", FIXTURES / "model-3", "--format", "openvino", "--out", "out"
    assert [run_command(*arguments, *flags)[0] for flags in ((), (), ("--overwrite",))] == [0, 2, 0]


def test_load_keras_models_gives_classic_recipe_with_shared_weights():
    training, encoder, decoder = video2text.load_keras_models(FIXTURES / "released-presets/msvd-lstm")
    assert type(training.get_layer("encoder_lstm")) is keras.layers.LSTM
    assert training.get_layer("encoder_lstm") is encoder.get_layer("encoder_lstm")
    assert training.get_layer("decoder_lstm") is decoder.get_layer("decoder_lstm")
    assert [tensor.name for tensor in decoder.inputs] == ["token", "state_h", "state_c"]
