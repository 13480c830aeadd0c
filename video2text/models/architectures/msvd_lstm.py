"""The classic video captioner: an LSTM encodes the frames, and its final state initializes an LSTM decoder."""

from keras import layers

from video2text.models.architectures.base import Architecture, DecoderOutput, Tensors
from video2text.models.layers import RepeatFrames
from video2text.runtime.tensors import Tensor

_FEATURE_STD = 0.25  # 4,096 inputs of unit variance would saturate the gates within a few steps of Adam


class MsvdLstm(Architecture):
    def create_layers(self) -> None:
        self.feature_standardization = self.create_standardization()
        self.encoder_lstm = layers.LSTM(self.config.units, return_state=True)
        self.embedding = self.create_embedding()
        self.decoder_lstm = layers.LSTM(self.config.units, return_sequences=True, return_state=True)
        self.output_projection = layers.Dense(self.vocabulary_size)

    def encode(self, inputs: Tensors) -> tuple[Tensors, Tensors]:
        frames = self.apply_dropout(layers.Rescaling(_FEATURE_STD)(self.feature_standardization(inputs["features"])))
        if frames.shape[1] < self.config.frames:  # training samples `drawn_frames` frames
            frames = RepeatFrames(self.config.frames)(frames)
        _, state_h, state_c = self.encoder_lstm(frames)
        return {"state_h": state_h, "state_c": state_c}, {}

    def decode(self, tokens: Tensor, state: Tensors, context: Tensors) -> DecoderOutput:
        embeddings = self.apply_dropout(self.embedding(tokens))
        outputs, state_h, state_c = self.decoder_lstm(embeddings, initial_state=[state["state_h"], state["state_c"]])
        return DecoderOutput(outputs, {"state_h": state_h, "state_c": state_c})
