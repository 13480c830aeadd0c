"""Rewrite a Keras model so that its standard layers run faster on a CPU, with the same weights and results."""

import itertools
from collections.abc import Callable
from typing import Any

import keras
from keras import layers, ops

from video2text.models.layers import RepeatFrames
from video2text.models.recurrence import State, apply_flattened, project_inputs, run_lstm
from video2text.runtime.tensors import Tensor

_wrapper_ids = itertools.count()  # a layer that is called twice gets two wrappers


def accelerate_model(model: keras.Model) -> keras.Model:
    """Return a functional model that shares the weights of `model`, for training or export but not for saving.

    The fast layers ignore masks, so a model that may create one is returned as it is.
    """
    if any(map(_creates_mask, model.layers)):
        return model
    repeated_frames: dict[int, tuple[Tensor, int, Tensor]] = {}

    def call_layer(layer: keras.Operation, *args: Any, **kwargs: Any) -> Tensor:
        if type(layer) is layers.Dense and len(args[0].shape) > 2:
            return _FlattenedDense(layer)(args[0])
        if type(layer) is layers.LayerNormalization and _is_standard_normalization(layer, len(args[0].shape)):
            return _FastLayerNormalization(layer)(args[0])
        if type(layer) is layers.LSTM and len(args) == 1 and _is_standard_lstm(layer, kwargs.get("mask")):
            # A repeated frame is projected once.
            inputs, repeat_to, _ = repeated_frames.get(id(args[0]), (args[0], 0, None))
            return _FastLSTM(layer, repeat_to)(inputs, initial_state=kwargs.get("initial_state"))
        outputs = layer(*args, **kwargs)
        if isinstance(layer, RepeatFrames):
            repeated_frames[id(outputs)] = args[0], layer.frame_count, outputs  # the reference keeps the id unique
        return outputs

    return keras.models.clone_model(model, model.input, clone_function=lambda layer: layer, call_function=call_layer)


def create_exportable_function(model: keras.Model) -> Callable[..., list[Tensor]]:
    """Return the model's inference as a function of flat inputs and outputs. This unrolls its recurrent layers."""
    _unroll_recurrent_layers(model)
    fast_model = accelerate_model(model)
    return lambda *inputs: keras.tree.flatten(fast_model(keras.tree.pack_sequence_as(model.input, inputs)))


def _unroll_recurrent_layers(model: keras.Model) -> None:
    """Unroll Keras's own recurrent layers, in place. OpenVINO cannot convert the `TensorArray` of their loop."""
    for layer in model.layers:
        if isinstance(layer, keras.Model):
            _unroll_recurrent_layers(layer)
        is_bidirectional = isinstance(layer, layers.Bidirectional)
        for direction in (layer.forward_layer, layer.backward_layer) if is_bidirectional else (layer,):
            if isinstance(direction, layers.RNN):
                direction.unroll, direction.use_cudnn = True, False


def _creates_mask(layer: keras.Layer) -> bool:
    return isinstance(layer, layers.Masking | keras.Model) or getattr(layer, "mask_zero", False)


def _is_standard_lstm(layer: layers.LSTM, mask: Tensor) -> bool:
    activations = layer.activation, layer.recurrent_activation
    options = layer.go_backwards, layer.stateful, layer.dropout, layer.recurrent_dropout, not layer.use_bias
    return mask is None and activations == (keras.activations.tanh, keras.activations.sigmoid) and not any(options)


def _is_standard_normalization(layer: layers.LayerNormalization, rank: int) -> bool:
    return keras.tree.flatten(layer.axis) in ([-1], [rank - 1]) and layer.center and layer.scale


class _Wrapper(keras.Layer):
    def __init__(self, layer: keras.Layer) -> None:
        super().__init__(name=f"{layer.name}_{next(_wrapper_ids)}", dtype=layer.dtype_policy)
        self.layer = layer
        self.built = True

    def compute_output_spec(self, inputs: Tensor, **_: Any) -> Tensor:
        return self.layer.compute_output_spec(inputs)


class _FlattenedDense(_Wrapper):
    def call(self, inputs: Tensor) -> Tensor:
        return apply_flattened(self.layer, inputs)


class _FastLayerNormalization(_Wrapper):
    """Computes in the compute dtype. Keras casts to float32, and TensorFlow does not fuse its formula on a CPU."""

    def call(self, inputs: Tensor) -> Tensor:
        centered = inputs - ops.mean(inputs, axis=-1, keepdims=True)
        scale = ops.rsqrt(ops.mean(ops.square(centered), axis=-1, keepdims=True) + self.layer.epsilon)
        gamma, beta = (ops.cast(weight, inputs.dtype) for weight in (self.layer.gamma, self.layer.beta))
        return centered * scale * gamma + beta


class _FastLSTM(_Wrapper):
    def __init__(self, layer: layers.LSTM, repeat_to: int) -> None:
        super().__init__(layer)
        self.repeat_to = repeat_to

    def call(self, inputs: Tensor, initial_state: State | None = None, training: bool = False) -> Tensor:
        layer = self.layer
        state = tuple(initial_state or layer.get_initial_state(ops.shape(inputs)[0]))
        gates = project_inputs(layer.cell, inputs)
        outputs, state = run_lstm(
            layer.cell,
            gates,
            state,
            return_sequences=layer.return_sequences,
            training=training,
            repeat_to=self.repeat_to,
        )
        return (outputs, *state) if layer.return_state else outputs

    def compute_output_spec(self, inputs: Tensor, **_: Any) -> Tensor:
        batch_size, step_count, width = inputs.shape
        return self.layer.compute_output_spec(keras.KerasTensor((batch_size, self.repeat_to or step_count, width)))
