"""Score one or more systems on the same clips, with confidence intervals and paired tests."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from video2text.evaluation.bleu import BLEU_METRICS, compute_bleu, compute_bleu_statistics
from video2text.evaluation.bootstrap import compute_interval, compute_paired_p_values, resample_means
from video2text.evaluation.cider import CiderScorer
from video2text.evaluation.meteor import compute_meteor
from video2text.evaluation.pairing import EvaluationClip, Pairing
from video2text.evaluation.rouge import compute_rouge_l
from video2text.evaluation.similarity import compute_clip_similarities
from video2text.text.treebank import tokenize_treebank

METRIC_TITLES = {
    **{name: f"BLEU-{name[-1]}" for name in BLEU_METRICS},
    "rouge_l": "ROUGE-L",
    "cider": "CIDEr-D",
    "meteor": "METEOR",
    "similarity": "Similarity",
}
UNDEFINED_CIDER_REASON = (
    "CIDEr is undefined for one clip: it weights each n-gram by log(clips / clips whose references contain it), "
    "which is then always 0. Score at least 2 clips"
)


@dataclass(frozen=True)
class MetricResult:
    """A corpus score, its 95% interval, its p-value against the first system, and each clip's score.

    `value` is None if the metric is undefined, and `interval` is None for one clip.
    """

    value: float | None
    interval: tuple[float, float] | None
    p_value: float | None
    clip_values: np.ndarray


@dataclass(frozen=True)
class SystemResult:
    """The scores of one predictions file. `caption_lengths` has the token count of each prediction that is present."""

    name: str
    metrics: dict[str, MetricResult]
    caption_lengths: list[int]
    vocabulary_size: int
    distinct_caption_share: float
    missing: list[str]


@dataclass(frozen=True)
class Comparison:
    """The results of each system on the same `clips`, and the token count of each reference."""

    clips: list[EvaluationClip]
    systems: list[SystemResult]
    reference_lengths: list[int]
    split: str | None
    omitted_count: int
    """How many expected clips were left out, because a system has no prediction for them."""


def compare_systems(names: Sequence[str], pairing: Pairing, similarity: bool = False) -> Comparison:
    """Compute every metric for every system.

    Args:
        names: The name of each system, in the order of each clip's hypotheses. The first is the baseline.
        pairing: The clips.
        similarity: Whether to add the embedding similarity, which loads a sentence encoder.

    Returns:
        The results, in the order of `names`.
    """
    clips, clip_count = pairing.clips, len(pairing.clips)
    references = [list(map(tokenize_treebank, clip.references)) for clip in clips]
    hypotheses = [[tokenize_treebank(clip.hypotheses[index]) for clip in clips] for index in range(len(names))]
    mean_metrics = ["rouge_l", "cider", "meteor", *["similarity"] * similarity]
    statistics = _compute_statistics(clips, hypotheses, references, similarity)

    def compute_metrics(sums: np.ndarray, count: int = clip_count) -> np.ndarray:
        bleu_sums, score_sums = np.split(sums, [-len(mean_metrics)], axis=-1)
        return np.concatenate([compute_bleu(bleu_sums), score_sums / count], axis=-1)

    resampled = np.split(clip_count * resample_means(np.concatenate(statistics, axis=1)), len(names), axis=1)
    systems = []
    for index, name in enumerate(names):
        values, clip_values = compute_metrics(statistics[index].sum(axis=0)), compute_metrics(statistics[index], 1)
        intervals = compute_interval(compute_metrics(resampled[index])).T.tolist()
        p_values = compute_paired_p_values(statistics[0], statistics[index], compute_metrics) if index else None
        metrics = {
            metric: MetricResult(
                None if metric == "cider" and clip_count == 1 else float(values[column]),
                tuple(intervals[column]) if clip_count > 1 else None,
                float(p_values[column]) if p_values is not None and clip_count > 1 else None,
                clip_values[:, column],
            )
            for column, metric in enumerate([*BLEU_METRICS, *mean_metrics])
        }
        present = [tokens for tokens, clip in zip(hypotheses[index], clips, strict=True) if clip.hypotheses[index]]
        systems.append(
            SystemResult(
                name,
                metrics,
                caption_lengths=list(map(len, present)),
                vocabulary_size=len(set().union(*present)),
                distinct_caption_share=len(set(map(tuple, present))) / len(present),
                missing=pairing.missing[index],
            )
        )
    reference_lengths = [len(tokens) for clip in references for tokens in clip]
    return Comparison(clips, systems, reference_lengths, pairing.split, pairing.omitted_count)


def build_summary(comparison: Comparison, index: int) -> dict[str, Any]:
    """Build the object that `evaluate --json` prints for the system at `index`."""
    system = comparison.systems[index]
    summary: dict[str, Any] = {
        name: None if metric.value is None else round(metric.value, 2) for name, metric in system.metrics.items()
    }
    if "similarity" in summary:
        from video2text.backbones import minilm

        summary["sentence_model"] = minilm.NETWORK.weights.repository
    summary |= {
        "clips": len(system.caption_lengths),
        "missing": len(system.missing),
        "complete": not system.missing and not comparison.omitted_count,
        "vocabulary_size": system.vocabulary_size,
        "distinct_caption_share": round(system.distinct_caption_share, 4),
        "mean_caption_length": round(float(np.mean(system.caption_lengths)), 2),
        "predictions": system.name,
    }
    for name, metric in system.metrics.items():
        summary[f"{name}_interval"] = metric.interval and [round(bound, 2) for bound in metric.interval]
        if index:
            summary[f"{name}_p_value"] = metric.p_value and round(metric.p_value, 4)
    return summary


def _compute_statistics(
    clips: list[EvaluationClip], hypotheses: list[list[list[str]]], references: list[list[list[str]]], similarity: bool
) -> np.ndarray:
    """Return (system_count, clip_count, statistic_count): BLEU's statistics, then each other metric's score."""
    scorer = CiderScorer(references, cache_references=False)
    statistics: list[np.ndarray] = []
    for system in hypotheses:
        columns: list[Any] = [
            list(map(compute_bleu_statistics, system, references, strict=True)),
            list(map(compute_rouge_l, system, references, strict=True)),
            scorer.score_captions(range(len(clips)), system),
            compute_meteor(system, references),
        ]
        statistics.append(np.column_stack(columns))
    if not similarity:
        return np.stack(statistics)
    similarities = np.array([compute_clip_similarities(clip.hypotheses, clip.references) for clip in clips])
    return np.concatenate([np.stack(statistics), similarities.T[..., None]], axis=-1)
