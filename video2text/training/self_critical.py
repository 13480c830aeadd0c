"""Self-critical sequence training (Rennie et al., 2017), with the other samples' mean reward as the baseline."""

import math
from collections.abc import Iterator, Sequence
from itertools import batched

import numpy as np

from video2text.decoding.caption_decoder import CaptionDecoder
from video2text.evaluation.cider import CiderScorer
from video2text.models.configs import TrainingConfig
from video2text.text.tokenizer import tokenize_caption
from video2text.text.vocabulary import EOS
from video2text.training.batching import BatchReader, BatchShape, Example, SampledClip, TrainingBatch

SAMPLES_PER_CLIP = 5

_REWARD_SCALE = 0.01  # the scorer's CIDEr is multiplied by 100
_TOKEN_CAPACITY_STEPS = 4  # the token capacity takes this many values, as each batch shape is compiled separately


class SelfCriticalSampler:
    """Samples captions from the current weights, and weights each by its CIDEr advantage over the clip's others."""

    def __init__(
        self, decoder: CaptionDecoder, examples: Sequence[Example], config: TrainingConfig, reader: BatchReader
    ) -> None:
        self._decoder, self._examples, self._config, self._reader = decoder, examples, config, reader
        # The end token counts in the reward. Without it, a caption gains from ending on a fragment such as "with a".
        references = [[[*tokenize_caption(text), EOS] for text in example.references] for example in examples]
        self._scorer = CiderScorer(references)
        self._clips_per_replica = math.ceil(config.batch_size / SAMPLES_PER_CLIP / reader.replica_count)
        self.steps_per_epoch = math.ceil(len(examples) / (self._clips_per_replica * reader.replica_count))

    def iter_batches(self, epoch: int) -> Iterator[tuple[TrainingBatch, float]]:
        """Yield each batch with its mean reward. A batch is sampled only after the previous one has been consumed."""
        random = np.random.default_rng([self._config.seed, epoch])
        batch_size = self._clips_per_replica * self._reader.replica_count
        for indices in np.resize(random.permutation(len(self._examples)), (self.steps_per_epoch, batch_size)).tolist():
            features = [self._examples[index].clip.read(self._reader.input_names) for index in indices]
            samples = self._decoder.sample(features, SAMPLES_PER_CLIP, random)
            clips, rewards = zip(*map(self._score_samples, indices, samples, strict=True), strict=True)
            plan = tuple(map(list, batched(clips, self._clips_per_replica, strict=True)))
            yield self._reader.read_batch(plan, self._get_shape(plan)), float(np.mean(rewards))

    def _score_samples(self, index: int, captions: list[list[int]]) -> tuple[SampledClip, float]:
        tokens = self._decoder.model.vocabulary.tokens
        word_lists = ([*(tokens[token_id] for token_id in caption[1:-1]), EOS] for caption in captions)
        rewards = np.array([self._scorer.score_caption(index, words) for words in word_lists])
        baselines = (rewards.sum() - rewards) / (SAMPLES_PER_CLIP - 1)
        advantages = (_REWARD_SCALE * (rewards - baselines)).tolist()
        clip = SampledClip(self._examples[index].clip, captions, caption_weights=advantages)
        return clip, rewards.mean()

    def _get_shape(self, plan: Sequence[list[SampledClip]]) -> BatchShape:
        caption_count, step_count = (
            self._clips_per_replica * SAMPLES_PER_CLIP,
            self._decoder.model.config.max_tokens - 1,
        )
        increment = math.ceil(caption_count * step_count / _TOKEN_CAPACITY_STEPS)
        token_count = max(sum(clip.size[2] for clip in clips) for clips in plan)
        return BatchShape(
            self._clips_per_replica, caption_count, increment * math.ceil(token_count / increment), step_count
        )
