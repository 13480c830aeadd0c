"""Show and Tell (Vinyals et al., 2015): the projected image is the LSTM's first input, and the tokens follow."""

from keras import layers, ops

from video2text.models.architectures.base import Architecture, DecoderOutput, Tensors
from video2text.runtime.tensors import Tensor

_FEATURE_STD = 0.03  # a larger image embedding saturates the gates, which then pass little of it on


class ShowTell(Architecture):
    def create_layers(self) -> None:
        self.feature_standardization = self.create_standardization()
        self.image_projection = layers.Dense(self.config.embedding)
        self.embedding = self.create_embedding()
        self.decoder_lstm = layers.LSTM(self.config.units, return_sequences=True, return_state=True)
        self.output_projection = layers.Dense(self.vocabulary_size)

    def embed_image(self, inputs: Tensors) -> Tensor:
        """Project the mean frame to (batch_size, embedding)."""
        mean_frame = self.feature_standardization(layers.GlobalAveragePooling1D()(inputs["features"]))
        return self.image_projection(self.apply_dropout(layers.Rescaling(_FEATURE_STD)(mean_frame)))

    def encode(self, inputs: Tensors) -> tuple[Tensors, Tensors]:
        _, state_h, state_c = self.decoder_lstm(ops.expand_dims(self.embed_image(inputs), 1))
        return {"state_h": state_h, "state_c": state_c}, {}

    def decode(self, tokens: Tensor, state: Tensors, context: Tensors) -> DecoderOutput:
        embeddings = self.apply_dropout(self.embedding(tokens))
        outputs, state_h, state_c = self.decoder_lstm(embeddings, initial_state=[state["state_h"], state["state_c"]])
        return DecoderOutput(outputs, {"state_h": state_h, "state_c": state_c})
