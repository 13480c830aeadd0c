"""Bahdanau attention over a spatial grid, two stacked GRUs and three dense layers."""

from keras import layers, ops

from video2text.models.architectures.base import Architecture, DecoderOutput, Tensors
from video2text.models.layers import AttentionGRU
from video2text.runtime.tensors import Tensor

_ATTENTION_UNITS = 64


class AttendGru(Architecture):
    input_names = ("grid",)
    attended_input = "grid"

    def create_layers(self) -> None:
        units = self.config.units
        self.grid_standardization = self.create_standardization()
        self.grid_projection = layers.Dense(units)
        self.grid_norm = layers.LayerNormalization()
        self.lower_state_projection = layers.Dense(units, "tanh")
        self.upper_state_projection = layers.Dense(units, "tanh")
        self.key_projection = layers.Dense(_ATTENTION_UNITS)
        self.embedding = self.create_embedding()
        self.attention_gru = AttentionGRU(units, _ATTENTION_UNITS)
        self.hidden_dense = layers.Dense(2 * units, "relu")
        self.bottleneck = layers.Dense(self.config.embedding)
        self.output_projection = layers.Dense(self.vocabulary_size)

    def encode(self, inputs: Tensors) -> tuple[Tensors, Tensors]:
        cells = self.grid_norm(self.grid_projection(self.apply_dropout(self.grid_standardization(inputs["grid"]))))
        mean_cell = ops.mean(cells, axis=1)
        lower, upper = self.lower_state_projection(mean_cell), self.upper_state_projection(mean_cell)
        return {"lower_state": lower, "upper_state": upper}, {"keys": self.key_projection(cells), "values": cells}

    def decode(self, tokens: Tensor, state: Tensors, context: Tensors) -> DecoderOutput:
        embeddings = self.apply_dropout(self.embedding(tokens))
        outputs, context_vectors, attention_weights, lower, upper = self.attention_gru(
            embeddings, [state["lower_state"], state["upper_state"]], context["keys"], context["values"]
        )
        hidden = ops.concatenate([outputs, context_vectors, embeddings], axis=-1)
        return DecoderOutput(hidden, {"lower_state": lower, "upper_state": upper}, attention_weights)

    def compute_logits(self, hidden: Tensor, context: Tensors) -> Tensor:
        return super().compute_logits(self.bottleneck(self.hidden_dense(self.apply_dropout(hidden))), context)
