"""The batches of the policy-gradient stage, and the reward of a caption that is sampled for one of their clips."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from builtin.critic import Critic
from builtin.examples import NoisyClip
from builtin.sources import Source
from video2text.evaluation.cider import CiderScorer
from video2text.text.tokenizer import tokenize_caption
from video2text.text.vocabulary import EOS, PAD, Vocabulary

_CIDER_SCALES = {"plain": 0.0015, "coco": 0.01, "flickr": 0.01, "msvd": 0.01, "msrvtt": 0.015, "vatex": 0.01}
_TRUTH_WEIGHT = 1.5
_MIN_WORD_COUNT, _MISSING_WORD_PENALTY = 8, 0.08


@dataclass(frozen=True)
class RewardedClip:
    """An image or a predicted embedding, with its captions from every data set that has it."""

    clip: NoisyClip
    sources: list[Source]

    @property
    def references(self) -> list[str]:
        return [text for source in self.sources for text in source.references]


def sample_batches(
    sources: Sequence[Source], clips: Sequence[NoisyClip], step_count: int, batch_size: int
) -> list[list[RewardedClip]]:
    """Merge the sources of each file, and sample by the first one's `policy_weight`. `clips` has each source's clip."""
    merged: dict[Path | int, RewardedClip] = {}
    for row, (source, clip) in enumerate(zip(sources, clips, strict=True)):
        merged.setdefault(source.file or row, RewardedClip(clip, [])).sources.append(source)
    items = list(merged.values())
    weights = np.array([item.sources[0].kind.policy_weight for item in items])
    indices = np.random.default_rng(0).choice(len(items), (step_count, batch_size), p=weights / weights.sum())
    return [[items[index] for index in batch] for batch in indices]


class RewardModel:
    """Rewards CIDEr in each of a clip's data sets and the probability of being true, and penalizes short captions."""

    def __init__(self, vocabulary: Vocabulary, clips: Iterable[RewardedClip], critic: Critic) -> None:
        self._tokens, self._critic = vocabulary.tokens, critic
        groups = defaultdict(list)
        for source in {id(source): source for clip in clips for source in clip.sources}.values():
            groups[source.kind.style].append(source)
        self._indices = {id(source): index for group in groups.values() for index, source in enumerate(group)}
        # The end token counts. Without it, a caption gains from ending on a fragment such as "with a".
        self._scorers = {
            style: CiderScorer(
                [[[*tokenize_caption(text), EOS] for text in source.references] for source in group],
                cache_references=False,
            )
            for style, group in groups.items()
        }

    def compute_rewards(self, clip: RewardedClip, captions: np.ndarray, features: np.ndarray) -> np.ndarray:
        """Return the terms of each caption's reward: (3, caption_count). See `Critic.compute_truth`."""
        word_lists = [
            [self._tokens[token_id] if token_id > EOS else EOS for token_id in caption[1:] if token_id != PAD]
            for caption in captions.tolist()
        ]
        cider = sum(self._compute_cider(source, word_lists) for source in clip.sources)
        truth = self._critic.compute_truth(captions, features, clip.references)
        word_counts = (captions != PAD).sum(axis=1) - 2
        missing_word_counts = np.maximum(_MIN_WORD_COUNT - word_counts, 0) * (clip.clip.style != "msvd")
        return np.stack([cider, _TRUTH_WEIGHT * truth, -_MISSING_WORD_PENALTY * missing_word_counts])

    def _compute_cider(self, source: Source, word_lists: Sequence[Sequence[Hashable]]) -> np.ndarray:
        style, indices = source.kind.style, [self._indices[id(source)]] * len(word_lists)
        return _CIDER_SCALES[style] * np.array(self._scorers[style].score_captions(indices, word_lists))
