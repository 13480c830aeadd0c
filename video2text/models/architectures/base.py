"""The interface of a captioning architecture."""

from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple

import keras
from keras import layers

from video2text.models.configs import ModelConfig
from video2text.runtime.tensors import Tensor

type Tensors = dict[str, Tensor]

STANDARDIZATION_EPSILON = 1e-12


class DecoderOutput(NamedTuple):
    """The result of `Architecture.decode`."""

    hidden: Tensor
    """(batch_size, step_count, width), the input of `Architecture.compute_logits`."""
    state: Tensors
    """The state after the last step, with the keys of the initial state."""
    attention_weights: Tensor = None
    """(batch_size, step_count, row_count), over the rows of `Architecture.attended_input`."""


class LayerGroup:
    """Base class of an object whose attributes hold layers. Unlike a nested layer, it is transparent to `summary`."""


class Architecture(LayerGroup, ABC):
    """An encoder and a decoder, written with Keras's functional API.

    `create_layers` assigns every layer that has weights to an attribute, or to a list in an attribute; the attribute
    names the layer and its weights. The other methods connect those layers on symbolic tensors. They are called once
    for each of the models that share the layers: training decodes whole captions, and beam search one token at a time.

    Two attribute names are special. The bias of `output_projection` starts from the token frequencies, and `embedding`
    receives pretrained word vectors.

    Attributes:
        config: The model's settings, such as `units` and `dropout`.
        vocabulary_size: The number of tokens, special tokens included.
    """

    input_names: ClassVar[tuple[str, ...]] = ("features",)
    """The cached arrays to read: `features` (frames, width), `grid` (cells, channels) and `motion` (8, 48)."""
    attended_input: ClassVar[str | None] = None
    """The input whose rows `DecoderOutput.attention_weights` weights."""
    needs_exact_frames: ClassVar[bool] = True
    """If False, inference may use nearby frames that are cheaper to decode, and skip blank and similar frames."""

    def __init__(self, config: ModelConfig, vocabulary_size: int) -> None:
        self.config, self.vocabulary_size = config, vocabulary_size
        self.create_layers()

    @abstractmethod
    def create_layers(self) -> None:
        """Assign the layers to attributes."""

    @abstractmethod
    def encode(self, inputs: Tensors) -> tuple[Tensors, Tensors]:
        """Encode a batch of clips.

        Args:
            inputs: One (batch_size, row_count, width) tensor for each of `input_names`.

        Returns:
            The decoder's initial state, and the context that it reads but does not change. Both map distinct names to
            tensors of shape (batch_size, ...). A state axis of length 0 may grow, as a key-value cache does.
        """

    @abstractmethod
    def decode(self, tokens: Tensor, state: Tensors, context: Tensors) -> DecoderOutput:
        """Decode (batch_size, step_count) token ids. A step's output must not depend on a later token."""

    def compute_logits(self, hidden: Tensor, context: Tensors) -> Tensor:
        """Map (row_count, step_count, width) decoder outputs to logits. The default applies `output_projection`.

        It must treat each step separately, as training passes only the tokens that are not padding, one per row.
        The tensors in `context` have the shape (row_count, 1, ...).
        """
        return self.output_projection(self.apply_dropout(hidden))  # type: ignore[attr-defined]

    def apply_dropout(self, inputs: Tensor, rate: float | None = None) -> Tensor:
        """Apply dropout at `config.dropout` by default. All steps or cells of a row share one mask, which is faster."""
        rate = self.config.dropout if rate is None else rate
        dropout_class = layers.SpatialDropout1D if len(inputs.shape) == 3 else layers.Dropout
        return dropout_class(rate)(inputs) if rate else inputs

    def create_embedding(self, width: int | None = None) -> layers.Embedding:
        """Create the token embedding, of width `config.embedding` by default."""
        initializer = keras.initializers.RandomNormal(stddev=0.1)
        return layers.Embedding(self.vocabulary_size, width or self.config.embedding, initializer)

    @staticmethod
    def create_standardization() -> layers.BatchNormalization:
        """Create a frozen layer that gives its input zero mean and unit variance, so that any backbone suits the model.

        Training sets its statistics once, from a sample of the training clips.
        """
        return layers.BatchNormalization(center=False, scale=False, epsilon=STANDARDIZATION_EPSILON, trainable=False)
