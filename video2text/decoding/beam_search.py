"""Greedy and beam search over a step function.

It is written over an array namespace, `numpy_ops.NumpyOps` or `keras.ops`, so that Keras can compile it for a GPU.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from video2text.decoding.logit_filters import LogitFilter, SearchStep, create_logit_mask
from video2text.runtime.tensors import Tensor
from video2text.text.vocabulary import BOS, EOS, PAD

type StepFunction = Callable[[Tensor, Sequence[Tensor]], tuple[Tensor, Sequence[Tensor]]]
"""Maps the last tokens, (row_count,), and the state to the (row_count, vocabulary_size) logits and the next state."""


@dataclass(frozen=True)
class SearchOptions:
    """A beam's score is (sum of log-probabilities + word_bonus * length) / length ** length_penalty."""

    beam_size: int
    """1 is greedy search."""
    max_steps: int
    filters: Sequence[LogitFilter]
    length_penalty: float = 1.0
    word_bonus: float = 0.0
    """Without a length penalty, this keeps a detail only if its probability is high enough."""
    start_token: int = BOS
    end_token: int = EOS


class Beams(NamedTuple):
    """Best first. If too few sequences are possible to fill the beam, the rest have suppressed log-probabilities."""

    tokens: Tensor
    """(batch_size, beam_size, step_count): the words, the end token, then padding."""
    sum_logprobs: Tensor
    """(batch_size, beam_size), the filters' masks included."""
    lengths: Tensor
    """(batch_size, beam_size), the end token included."""


def run_beam_search(
    xp: Any,
    step_function: StepFunction,
    state: Sequence[Tensor],
    batch_size: int,
    options: SearchOptions,
    context: Sequence[Tensor] = (),
) -> Beams:
    """Find each input's highest-scoring sequences.

    Args:
        xp: The array namespace. On NumPy, the search stops as soon as every beam has ended.
        step_function: The one-step decoder.
        state: Its initial state. Each tensor has `batch_size * beam_size` rows, with each input's rows adjacent.
        batch_size: The number of inputs.
        options: The beam size, the length limit, the filters and the scoring.
        context: What the filters get as `SearchStep.context`.
    """
    beam_size, row_count = options.beam_size, batch_size * options.beam_size
    first_rows = np.arange(0, row_count, beam_size, dtype=np.int32)[:, None]
    last_tokens = xp.full((row_count,), options.start_token, dtype="int32")
    tokens = xp.zeros((row_count, 0), dtype="int32")
    sum_logprobs = xp.array(create_logit_mask(np.arange(row_count) % beam_size > 0))  # the beams start out identical
    lengths = xp.zeros((row_count,), dtype="float32")
    has_ended = xp.zeros((row_count,), dtype="bool")
    filter_states: list[Tensor] = [None] * len(options.filters)

    for position in range(options.max_steps):
        logits, state = step_function(last_tokens, state)
        vocabulary_size, logprobs = logits.shape[-1], xp.log_softmax(xp.cast(logits, "float32"))
        step = SearchStep(last_tokens, position, options.max_steps - position, logprobs, context)
        masks = []
        for index, logit_filter in enumerate(options.filters):
            mask, filter_states[index] = logit_filter.compute_mask(xp, step, filter_states[index])
            masks.append(mask)
        token_logprobs = logprobs + sum(masks)  # masks of one row are added first
        padding_only = create_logit_mask(np.arange(vocabulary_size) != PAD)
        candidates = sum_logprobs[:, None] + xp.where(has_ended[:, None], padding_only, token_logprobs)
        lengths = xp.where(has_ended, lengths, lengths + 1)

        scores = candidates + options.word_bonus * lengths[:, None]
        if options.length_penalty:
            scores = scores / (lengths**options.length_penalty)[:, None]
        _, best = xp.top_k(xp.reshape(scores, (batch_size, -1)), beam_size)
        sum_logprobs = xp.reshape(xp.take_along_axis(xp.reshape(candidates, (batch_size, -1)), best, axis=1), (-1,))
        parents = xp.reshape(first_rows + best // vocabulary_size, (row_count,))
        last_tokens = xp.reshape(best % vocabulary_size, (row_count,))

        state = [xp.take(tensor, parents, axis=0) for tensor in state]
        filter_states = [None if tensor is None else xp.take(tensor, parents, axis=0) for tensor in filter_states]
        tokens = xp.concatenate([xp.take(tokens, parents, axis=0), last_tokens[:, None]], axis=1)
        lengths = xp.take(lengths, parents)
        has_ended = xp.take(has_ended, parents) | (last_tokens == options.end_token)
        if isinstance(has_ended, np.ndarray) and has_ended.all():
            break
    shape = batch_size, beam_size
    return Beams(xp.reshape(tokens, (*shape, -1)), xp.reshape(sum_logprobs, shape), xp.reshape(lengths, shape))
