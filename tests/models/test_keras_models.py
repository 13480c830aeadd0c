import shutil
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf

from tiny_models import create_random_model, stack_inputs
from video2text.decoding.openvino_engine import OpenVinoEngine
from video2text.models.registry import BUILTIN_ARCHITECTURES
from video2text.text.vocabulary import BOS

pytestmark = pytest.mark.parametrize("architecture", BUILTIN_ARCHITECTURES)

TOKENS = np.array([[BOS, 4, 5, 7, 8]], np.int32)


def test_encoder_and_decoder_match_training_model(architecture):
    network, model = create_random_model(architecture)
    training, encoder, decoder = network.models
    inputs = stack_inputs(model)
    decoder_inputs = encoder(inputs if len(inputs) > 1 else inputs[0])
    for step, expected in enumerate(np.array(training([*inputs, TOKENS]))[0]):
        logits, *outputs = decoder([tf.constant(TOKENS[:, step : step + 1]), *decoder_inputs])
        decoder_inputs[: network.state_count] = outputs[: network.state_count]
        assert np.array(logits)[0] == pytest.approx(expected, abs=1e-4)


def test_openvino_graphs_match_training_model(architecture):
    network, model = create_random_model(architecture)
    steps = OpenVinoEngine(model).decode_tokens(stack_inputs(model), TOKENS[0, 1:].tolist())
    expected = np.array(network.models.training([*stack_inputs(model), TOKENS]))[0]
    assert np.concatenate([outputs[0] for outputs in steps]) == pytest.approx(expected, abs=1e-4)


def test_training_model_is_causal(architecture):
    """It matters most for merge_bilstm, whose LSTMs also read backward."""
    network, model = create_random_model(architecture)
    first, second = (
        np.array(network.models.training([*stack_inputs(model), np.int32([tokens])]))[0]
        for tokens in ([BOS, 4, 5, 7, 8], [BOS, 4, 5, 6, 9])
    )
    assert first[:3] == pytest.approx(second[:3], abs=1e-5)
    assert np.abs(first[3] - second[3]).max() > 1e-3


def test_training_model_accepts_unknown_caption_length(architecture):
    network, model = create_random_model(architecture)
    training, inputs = network.models.training, [*stack_inputs(model), TOKENS]
    signature = [[tf.TensorSpec(tensor.shape, tensor.dtype) for tensor in training.inputs]]
    logits = tf.function(lambda tensors: training(tensors), input_signature=signature, autograph=False)(inputs)
    assert logits.numpy() == pytest.approx(np.array(training(inputs)), abs=1e-4)


def test_models_support_summary_save_and_load(architecture, capsys):
    random = np.random.default_rng(0)
    for keras_model in create_random_model(architecture)[0].models:
        keras_model.summary()
        assert f"{keras_model.count_params():,}" in capsys.readouterr().out
        keras_model.save("model.keras")
        inputs = [
            random.uniform(0, 4, [2, *(size or 3 for size in tensor.shape[1:])]).astype(tensor.dtype)
            for tensor in keras_model.inputs
        ]
        inputs = keras.tree.pack_sequence_as(keras_model.input, inputs)
        expected, actual = keras_model(inputs), keras.saving.load_model("model.keras")(inputs)
        assert all(map(np.allclose, keras.tree.flatten(expected), keras.tree.flatten(actual), strict=True))


@pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")
def test_models_support_plot_model(architecture):
    for name, keras_model in create_random_model(architecture)[0].models._asdict().items():
        keras.utils.plot_model(keras_model, f"{name}.png", dpi=10)
        assert Path(f"{name}.png").read_bytes().startswith(b"\x89PNG")
