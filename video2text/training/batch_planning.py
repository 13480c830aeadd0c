"""Plan training batches without reading them: sample each pass, and pack its clips into batches of one shape."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import batched
from statistics import fmean

import numpy as np

from video2text.media.sampling import get_uniform_indices, get_uniform_positions
from video2text.models.configs import TrainingConfig
from video2text.training.batching import BatchPlan, BatchShape, Example, SampledClip

_TOKEN_CAPACITY_MARGIN = 1.02


def count_captions(examples: Iterable[Example], config: TrainingConfig) -> int:
    """Return the number of captions in one pass over `examples`."""
    return sum(min(len(example.captions), config.captions_per_clip or len(example.captions)) for example in examples)


class BatchPlanner:
    """Samples and packs the examples of a training set, without reading them.

    Each pass also holds a random sample of `rehearsal_examples`, `config.rehearsal` times the set's caption count.

    Attributes:
        shape: The capacity of every batch, chosen so that clips, captions and tokens fill up together.
    """

    def __init__(
        self,
        examples: Sequence[Example],
        config: TrainingConfig,
        frame_count: int,
        replica_count: int = 1,
        rehearsal_examples: Sequence[Example] = (),
    ) -> None:
        self._examples, self._config, self._replica_count = examples, config, replica_count
        self._frame_positions = np.array(get_uniform_positions(frame_count))
        self._block_bounds = None
        if 0 < config.drawn_frames < frame_count:
            frame_blocks = get_uniform_indices(config.drawn_frames, frame_count)
            self._block_bounds = np.searchsorted(frame_blocks, np.arange(config.drawn_frames + 1))

        self._rehearsal_examples = rehearsal_examples
        self._rehearsal_count = min(
            math.ceil(config.rehearsal * count_captions(examples, config)), len(rehearsal_examples)
        )
        step_count = max(len(ids) for example in (*examples, *rehearsal_examples) for ids in example.captions) - 1
        examples = [*examples, *rehearsal_examples[: self._rehearsal_count]]
        caption_count = math.ceil(config.batch_size / replica_count)
        counts = [count_captions([example], config) for example in examples]
        mean_lengths = [
            np.average([len(caption) - 1 for caption in example.captions], weights=example.caption_probabilities)
            for example in examples
        ]
        token_count = math.ceil(_TOKEN_CAPACITY_MARGIN * caption_count * np.average(mean_lengths, weights=counts))
        clip_count = math.ceil(caption_count / fmean(counts))
        self.shape = BatchShape(clip_count, caption_count, max(step_count, token_count), step_count)

    def plan_pass(self, pass_number: int) -> list[BatchPlan]:
        """Plan one shuffled pass over the training set. The result depends only on the seed and `pass_number`."""
        random = np.random.default_rng([self._config.seed, pass_number])
        examples = list(self._examples)
        if self._rehearsal_count:
            indices = random.choice(len(self._rehearsal_examples), self._rehearsal_count, replace=False)
            examples += [self._rehearsal_examples[index] for index in indices]
        indices = random.permutation(len(examples)).tolist()
        return self._pack_clips(
            [self._sample_clip(examples[index], random, index >= len(self._examples)) for index in indices]
        )

    def plan_evaluation(self, examples: Sequence[Example]) -> list[BatchPlan]:
        """Plan batches of other examples in order, with all their frames and captions."""
        max_length = self.shape.step_count + 1
        return self._pack_clips(
            [SampledClip(example.clip, [caption[:max_length] for caption in example.captions]) for example in examples]
        )

    def _sample_clip(self, example: Example, random: np.random.Generator, is_distilled: bool) -> SampledClip:
        captions, sample_size = example.captions, self._config.captions_per_clip
        if 0 < sample_size < len(captions):
            probabilities = example.caption_probabilities
            indices = random.choice(len(captions), sample_size, replace=probabilities is not None, p=probabilities)
            captions = [captions[index] for index in indices]
        view = int(random.integers(example.clip.view_count)) if self._config.augment else 0
        positions = None
        if (bounds := self._block_bounds) is not None:  # one frame from each block
            positions = self._frame_positions[random.integers(bounds[:-1], bounds[1:])].tolist()
        return SampledClip(example.clip, captions, view, positions, is_distilled=is_distilled)

    def _pack_clips(self, clips: list[SampledClip]) -> list[BatchPlan]:
        return list(batched(self._fill_shards(clips), self._replica_count, strict=False)) if clips else []

    def _fill_shards(self, clips: list[SampledClip]) -> Iterator[list[SampledClip]]:
        """Yield one replica's clips at a time. A clip is split only if it would not fit into an empty batch."""
        pending, capacity = clips[::-1], np.array(self.shape[:3])
        shard, shard_size = list[SampledClip](), np.zeros(3, int)
        while pending:
            clip = pending.pop()
            if ((size := clip.size) > capacity).any():
                pending += [replace(clip, captions=clip.captions[offset::2]) for offset in (0, 1)]
                continue
            if (shard_size + size > capacity).any():
                yield shard
                shard, shard_size = [], np.zeros(3, int)
            shard.append(clip)
            shard_size += size
        yield shard


class BatchStream:
    """Consecutive passes over the training set as one endless sequence, like `tf.data.Dataset.repeat`.

    Packing makes passes differ slightly in length, while `Model.fit` needs one `steps_per_epoch`.

    Attributes:
        steps_per_epoch: The length of the first pass.
    """

    def __init__(self, planner: BatchPlanner) -> None:
        self._planner = planner
        self._first_pass = planner.plan_pass(1)
        self._pass_number, self._pass_offset, self._plans = 1, 0, self._first_pass
        self.steps_per_epoch = len(self._first_pass)

    def get_plan(self, step: int) -> BatchPlan:
        """Return the plan of a step, counted from the start of training. Ascending steps are the fast case."""
        if step < self._pass_offset:
            self._pass_number, self._pass_offset, self._plans = 1, 0, self._first_pass
        while step >= self._pass_offset + len(self._plans):
            self._pass_number, self._pass_offset = self._pass_number + 1, self._pass_offset + len(self._plans)
            self._plans = self._planner.plan_pass(self._pass_number)
        return self._plans[step - self._pass_offset]
