import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import layers

from video2text.models.fast_layers import accelerate_model
from video2text.models.layers import PrefixBackwardLSTM, RepeatFrames

INPUTS = np.random.default_rng(0).normal(size=(2, 5, 3)).astype(np.float32)


@pytest.mark.parametrize("training", [False, True])
@pytest.mark.parametrize("frame_count", [12, 40])
def test_accelerate_model_keeps_outputs_and_gradients(frame_count, training):
    keras.utils.set_random_seed(0)
    frames = keras.Input((5, 3))
    normalized = layers.LayerNormalization()(layers.Dense(4, "tanh")(frames))
    _, *state = layers.LSTM(6, return_state=True)(RepeatFrames(frame_count)(normalized))
    model = keras.Model(frames, layers.LSTM(6, return_sequences=True)(normalized, initial_state=state))
    fast_model, results = accelerate_model(model), []
    assert not any(isinstance(layer, layers.LSTM | layers.Dense | RepeatFrames) for layer in fast_model.layers)
    for variant in model, fast_model:
        with tf.GradientTape() as tape:
            outputs = variant(INPUTS, training=training)
            loss = tf.reduce_sum(outputs**2)
        gradients = map(tf.convert_to_tensor, tape.gradient(loss, model.trainable_weights))
        results.append(np.concatenate([np.ravel(tensor) for tensor in (outputs, *gradients)]))
    assert results[1] == pytest.approx(results[0], abs=1e-4)


@pytest.mark.parametrize("options", [{"go_backwards": True}, {"activation": "relu"}, {"use_bias": False}])
def test_accelerate_model_keeps_nonstandard_lstm(options):
    frames = keras.Input((5, 3))
    model = keras.Model(frames, layers.LSTM(4, **options)(frames))
    assert np.array(accelerate_model(model)(INPUTS)) == pytest.approx(np.array(model(INPUTS)), abs=1e-6)


def test_accelerate_model_keeps_padding_mask():
    tokens, padded = keras.Input((4,), dtype="int32"), np.array([[3, 2, 0, 0]], np.int32)
    model = keras.Model(tokens, layers.LSTM(4)(layers.Dense(3)(layers.Embedding(5, 3, mask_zero=True)(tokens))))
    assert np.array(accelerate_model(model)(padded)) == pytest.approx(np.array(model(padded)), abs=1e-6)


def test_prefix_backward_lstm_matches_keras_lstm_on_each_prefix():
    reference, layer = layers.LSTM(5, go_backwards=True), PrefixBackwardLSTM(5)
    expected = np.stack([reference(INPUTS[:, :length]) for length in range(1, 6)], axis=1)
    layer.build(INPUTS.shape)
    layer.set_weights(reference.get_weights())
    first_outputs, cache = layer(INPUTS[:, :2], np.zeros((2, 0, 20), np.float32))
    outputs = np.concatenate([first_outputs, layer(tf.constant(INPUTS[:, 2:]), cache)[0]], axis=1)
    assert outputs == pytest.approx(expected, abs=1e-5)
