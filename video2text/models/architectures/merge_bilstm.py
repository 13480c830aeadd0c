"""The merge model: one bidirectional LSTM reads the caption so far, and a second reads the pair (image, caption)."""

from keras import layers, ops

from video2text.models.architectures.base import DecoderOutput, Tensors
from video2text.models.architectures.show_tell import ShowTell
from video2text.models.layers import LSTMStep, PrefixBackwardLSTM
from video2text.runtime.tensors import Tensor


class MergeBilstm(ShowTell):
    """Shares Show and Tell's image embedding."""

    def create_layers(self) -> None:
        units = self.config.units
        self.feature_standardization = self.create_standardization()
        self.image_projection = layers.Dense(self.config.embedding)
        self.embedding = self.create_embedding()
        self.forward_lstm = layers.LSTM(units, return_sequences=True, return_state=True)
        self.backward_lstm = PrefixBackwardLSTM(units)
        self.caption_projection = layers.Dense(self.config.embedding)
        self.joint_forward_lstm = LSTMStep(units)
        self.joint_backward_lstm = LSTMStep(units)
        self.output_projection = layers.Dense(self.vocabulary_size)

    def encode(self, inputs: Tensors) -> tuple[Tensors, Tensors]:
        image = ops.relu(self.embed_image(inputs))
        image_h, image_c = self.joint_forward_lstm(image)  # the first forward step is the same for every token
        zeros = ops.zeros_like(image_h)
        empty_cache = ops.expand_dims(ops.tile(zeros, (1, 4)), 1)[:, :0]
        state = {"state_h": zeros, "state_c": ops.zeros_like(image_c), "prefix_cache": empty_cache}
        return state, {"image": image, "image_h": image_h, "image_c": image_c}

    def decode(self, tokens: Tensor, state: Tensors, context: Tensors) -> DecoderOutput:
        embeddings = self.embedding(tokens)
        forward, state_h, state_c = self.forward_lstm(embeddings, initial_state=[state["state_h"], state["state_c"]])
        backward, cache = self.backward_lstm(embeddings, state["prefix_cache"])
        next_state = {"state_h": state_h, "state_c": state_c, "prefix_cache": cache}
        return DecoderOutput(ops.concatenate([forward, backward], axis=-1), next_state)

    def compute_logits(self, hidden: Tensor, context: Tensors) -> Tensor:
        caption = self.caption_projection(self.apply_dropout(hidden))
        forward, _ = self.joint_forward_lstm(caption, state=[context["image_h"], context["image_c"]])
        backward, _ = self.joint_backward_lstm(context["image"], state=self.joint_backward_lstm(caption))
        return super().compute_logits(ops.concatenate([forward, backward], axis=-1), context)
