"""The steps that `--init` adds to a run: rehearsal, and a comparison with the initial model."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from video2text.decoding.caption_decoder import CaptionDecoder, Hypothesis
from video2text.models.configs import TrainingConfig
from video2text.models.keras_models import CaptionNetwork
from video2text.models.trained_model import TrainedModel
from video2text.runtime import devices
from video2text.training.batch_planning import count_captions
from video2text.training.batching import Example
from video2text.training.rehearsal import has_caption_memory, synthesize_examples
from video2text.training.scoring import compute_mean_cider, generate_captions
from video2text.training.step_engine import KerasStepEngine

_MAX_REHEARSAL_CLIPS = 4096
_PROBE_CLIP_COUNT, _PROBE_REFERENCE_COUNT = 96, 8

type ScoreChange = tuple[float, float]
"""CIDEr before and after fine-tuning."""


@dataclass(frozen=True)
class FineTuningResult:
    validation_cider: ScoreChange | None
    """On the held-out clips, if there are at least two."""
    general_cider: ScoreChange | None
    """On synthetic clips of other subjects, against captions sampled from the initial model, if it has a memory."""
    calibration: tuple[float, float] | None
    """The initial model's, shifted so that fine-tuning does not raise the mean confidence."""


class FineTuning:
    def __init__(
        self, initial_model: TrainedModel, config: TrainingConfig, training_examples: Sequence[Example]
    ) -> None:
        self._config, self._training_examples = config, training_examples
        initial_model = replace(initial_model, verifier=None)  # it would not fit the fine-tuned weights
        self._has_memory = has_caption_memory(initial_model)
        engine = KerasStepEngine(CaptionNetwork.from_model(initial_model)) if devices.should_use_keras() else None
        self._initial_decoder = CaptionDecoder(initial_model, engine)

    def create_rehearsal_examples(self) -> list[Example]:
        count = math.ceil(self._config.rehearsal * count_captions(self._training_examples, self._config))
        return self._synthesize_examples(min(count * self._config.epochs, _MAX_REHEARSAL_CLIPS), 1, stream=0)

    def compare_models(self, decoder: CaptionDecoder, validation_examples: Sequence[Example]) -> FineTuningResult:
        probes = self._synthesize_examples(_PROBE_CLIP_COUNT, _PROBE_REFERENCE_COUNT, stream=1)
        scores: list[ScoreChange | None] = []
        logprob_increases = [0.0]
        for examples in validation_examples, probes:
            before, after = (generate_captions(item, examples) for item in (self._initial_decoder, decoder))
            is_scorable = len(examples) > 1
            scores.append(
                (compute_mean_cider(before, examples), compute_mean_cider(after, examples)) if is_scorable else None
            )
            logprob_increases += [_get_mean_logprob(after) - _get_mean_logprob(before)] if is_scorable else []
        calibration = self._initial_decoder.model.calibration
        if calibration:
            slope, intercept = calibration
            calibration = slope, intercept - slope * max(logprob_increases)
        return FineTuningResult(scores[0], scores[1], calibration)

    def _synthesize_examples(self, clip_count: int, caption_count: int, stream: int) -> list[Example]:
        if not (self._has_memory and clip_count):
            return []
        seed = self._config.seed, stream
        return synthesize_examples(self._initial_decoder, self._training_examples, clip_count, caption_count, seed)


def _get_mean_logprob(hypotheses: Sequence[Hypothesis]) -> float:
    return fmean(hypothesis.mean_logprob for hypothesis in hypotheses)
