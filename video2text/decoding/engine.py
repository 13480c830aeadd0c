"""A model's encoder and one-step decoder on some runtime, and beam search over them."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from video2text.decoding.beam_search import Beams, SearchOptions, run_beam_search
from video2text.runtime.tensors import Tensor
from video2text.text.vocabulary import BOS


class Engine(ABC):
    """Runs the two models that `models.keras_models.KerasModels` describes."""

    xp: Any
    """The array namespace of its tensors."""
    state_count: int

    @abstractmethod
    def run_encoder(self, inputs: Sequence[Tensor]) -> Sequence[Tensor]:
        """Return [*state, *context]."""

    @abstractmethod
    def run_decoder(self, inputs: Sequence[Tensor]) -> Sequence[Tensor]:
        """Map [tokens, *state, *context] to [logits, *next state], followed by any attention weights."""

    def search_beams(self, inputs: Sequence[Tensor], options: SearchOptions, repeat_count: int = 1) -> Beams:
        """Encode each clip once, and run `repeat_count` searches for it, which differ if a filter is random."""
        clip_count = inputs[0].shape[0]
        clip_indices = np.repeat(np.arange(clip_count, dtype=np.int32), repeat_count * options.beam_size)
        encoded = [self.xp.take(tensor, clip_indices, axis=0) for tensor in self.run_encoder(inputs)]
        initial_state, context = encoded[: self.state_count], encoded[self.state_count :]

        def run_step(tokens: Tensor, state: Sequence[Tensor]) -> tuple[Tensor, Sequence[Tensor]]:
            logits, *outputs = self.run_decoder([tokens[:, None], *state, *context])
            return logits, outputs[: self.state_count]

        return run_beam_search(self.xp, run_step, initial_state, clip_count * repeat_count, options, context)

    def decode_tokens(self, inputs: Sequence[Tensor], token_ids: Sequence[int]) -> list[Sequence[Tensor]]:
        """Feed <bos> and then `token_ids` to the decoder, for a batch of one clip. Return each step's outputs."""
        decoder_inputs, steps = list(self.run_encoder(inputs)), []
        for token_id in BOS, *token_ids:
            steps.append(self.run_decoder([self.xp.array([[token_id]], dtype="int32"), *decoder_inputs]))
            decoder_inputs[: self.state_count] = steps[-1][1 : 1 + self.state_count]
        return steps
