"""Connect an architecture's layers into the training model, the encoder and the one-step decoder."""

from typing import NamedTuple

import keras

from video2text.errors import UsageError
from video2text.models.architectures.base import Architecture, Tensors
from video2text.models.configs import ModelConfig
from video2text.models.precision import use_precision
from video2text.models.registry import get_architecture_class
from video2text.models.trained_model import InputShapes, TrainedModel
from video2text.models.variables import Variables, assign_variables, collect_variables, name_layers


class KerasModels(NamedTuple):
    """Three functional `keras.Model` objects that share their layers. Shapes below omit the batch axis."""

    training: keras.Model
    """Maps [*encoder inputs, token ids (step_count,)] to logits (step_count, vocabulary_size)."""
    encoder: keras.Model
    """Maps the features, such as (80, 4096), to [*state, *context]. For `msvd-lstm` that is [state_h, state_c]."""
    decoder: keras.Model
    """Maps [token id (1,), *state, *context] to [logits (vocabulary_size,), *next state], plus the attention weights
    (row_count,) if the architecture has any."""


class CaptionNetwork:
    """An architecture with its weights built.

    Attributes:
        architecture: The instance that holds the layers.
        models: The Keras models over those layers.
        state_count: The number of tensors in the decoder's state.
        variables: The weights by name.
    """

    def __init__(
        self, config: ModelConfig, vocabulary_size: int, input_shapes: InputShapes, precision: str = "float32"
    ) -> None:
        with use_precision(precision):
            self.architecture = get_architecture_class(config.architecture)(config, vocabulary_size)
            name_layers(self.architecture)
            self.models = _connect_models(self.architecture, input_shapes)
        self.state_count = len(self.models.decoder.outputs) - 1 - bool(self.architecture.attended_input)
        self.variables = collect_variables(self.architecture)
        _check_weights_are_named(self.models, self.variables)

    @classmethod
    def from_model(cls, model: TrainedModel, precision: str = "float32") -> CaptionNetwork:
        """Build the network of a trained model. Raises `ValueError` if the weights do not fit its config."""
        network = cls(model.config, len(model.vocabulary), model.input_shapes, precision)
        assign_variables(network.variables, model.weights)
        return network


def add_step_axis(context: Tensors) -> Tensors:
    """Insert axis 1, so that the context broadcasts over the decoder's steps."""
    return {name: keras.ops.expand_dims(tensor, 1) for name, tensor in context.items()}


def _connect_models(architecture: Architecture, input_shapes: InputShapes) -> KerasModels:
    name = architecture.config.architecture.replace("/", "_")
    inputs = {input_name: keras.Input(shape, name=input_name) for input_name, shape in input_shapes.items()}
    state, context = architecture.encode(inputs)
    encoder_inputs = list(inputs.values())
    encoder = keras.Model(
        encoder_inputs if len(inputs) > 1 else encoder_inputs[0],
        [*state.values(), *context.values()],
        name=f"{name}_encoder",
    )

    token = keras.Input((1,), dtype="int32", name="token")
    state_inputs, context_inputs = _create_inputs_like(state), _create_inputs_like(context)
    hidden, next_state, attention_weights = architecture.decode(token, state_inputs, context_inputs)
    outputs = [
        architecture.compute_logits(hidden, add_step_axis(context_inputs))[:, 0],
        *(next_state[key] for key in state),
    ]
    if architecture.attended_input:
        outputs.append(attention_weights[:, 0])
    decoder = keras.Model([token, *state_inputs.values(), *context_inputs.values()], outputs, name=f"{name}_decoder")

    # `summary` shows the shapes of a shared layer's last call, so this model is connected last.
    tokens = keras.Input((None,), dtype="int32", name="tokens")
    hidden = architecture.decode(tokens, state, context).hidden
    logits = architecture.compute_logits(hidden, add_step_axis(context))
    training = keras.Model([*encoder_inputs, tokens], logits, name=name)
    return KerasModels(training, encoder, decoder)


def _create_inputs_like(tensors: Tensors) -> Tensors:
    """Create an input for each tensor. An axis of length 0 gets a variable length."""
    return {
        name: keras.Input([size or None for size in tensor.shape[1:]], dtype=tensor.dtype, name=name)
        for name, tensor in tensors.items()
    }


def _check_weights_are_named(models: KerasModels, variables: Variables) -> None:
    named_ids = set(map(id, variables.values()))
    for layer in models.training.layers:
        if not named_ids.issuperset(map(id, layer.weights)):
            raise UsageError(
                f"layer {layer.name} of architecture {models.training.name} has weights, so `create_layers` must "
                "assign it to an attribute whose name has no leading underscore"
            )
