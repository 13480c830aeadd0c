"""Generate captions from features."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from video2text.decoding.beam_search import SearchOptions
from video2text.decoding.engine import Engine
from video2text.decoding.logit_filters import SUPPRESSED_LOGPROB, ArticleConstraint, GumbelNoise, create_caption_filters
from video2text.decoding.reranking import rank_by_minimum_bayes_risk
from video2text.decoding.verification import VerifierPenalty
from video2text.features.extraction import Features
from video2text.features.stacking import stack_features
from video2text.models.registry import list_architectures
from video2text.models.trained_model import TrainedModel
from video2text.runtime import devices
from video2text.runtime.keras_backend import import_keras
from video2text.text.vocabulary import BOS, EOS, PAD


@dataclass(frozen=True)
class Hypothesis:
    text: str
    tokens: tuple[int, ...]
    """The token ids, without special tokens."""
    mean_logprob: float
    """The mean over its tokens and the end token, with the penalties of the model's verifier if it has one."""
    confidence: float


class CaptionDecoder:
    """Runs beam search and reranking for one model. Threads may share it.

    Args:
        model: The trained model.
        engine: Runs its encoder and decoder. The default is Keras on a GPU, and otherwise OpenVINO.

    Raises:
        ValueError: The model's weights, vocabulary or input shapes do not fit its config.
    """

    def __init__(self, model: TrainedModel, engine: Engine | None = None) -> None:
        self.model = model
        self.input_names = tuple(model.input_shapes)
        self.attended_input = model.attended_input
        self._engine = engine or _create_engine(model)
        self._filters = create_caption_filters(model.vocabulary, model.decoding_config.tidy)
        if model.verifier:  # it can change an article and the next word independently
            self._filters += [
                VerifierPenalty(model.verifier, len(model.vocabulary)),
                ArticleConstraint(model.vocabulary),
            ]

    def generate(self, clips: Sequence[Features], beam_size: int | None = None) -> list[list[Hypothesis]]:
        """Return up to `beam_size` hypotheses for each clip, best first."""
        config, max_steps = self.model.decoding_config, self.model.config.max_tokens - 1
        options = SearchOptions(
            beam_size or config.beam, max_steps, self._filters, config.length_penalty, config.word_bonus
        )
        beams = self._engine.search_beams(self._stack_inputs(clips), options)
        return [self._rank_hypotheses(*clip_beams) for clip_beams in zip(*beams, strict=True)]

    def sample(self, clips: Sequence[Features], count: int, random: np.random.Generator) -> list[list[list[int]]]:
        """Sample `count` captions of each clip, as token ids with <bos> and <eos>. The engine must run on NumPy."""
        vocabulary = self.model.vocabulary
        filters = [*create_caption_filters(vocabulary, tidy=False), GumbelNoise(random, len(vocabulary))]
        options = SearchOptions(1, self.model.config.max_tokens - 1, filters)
        tokens = self._engine.search_beams(self._stack_inputs(clips), options, count).tokens.reshape(
            len(clips), count, -1
        )
        return [[[BOS, *row[row != PAD].tolist()] for row in rows] for rows in tokens]

    def compute_attention(self, clip: Features, hypothesis: Hypothesis) -> np.ndarray:
        """Return the (token_count, row_count) attention weights over `attended_input` for each token."""
        steps = self._engine.decode_tokens(self._stack_inputs([clip]), hypothesis.tokens[:-1])
        return np.concatenate([outputs[-1] for outputs in steps], dtype=np.float32)

    def _stack_inputs(self, clips: Sequence[Features]) -> list[np.ndarray]:
        return list(stack_features(clips, self.input_names, self.model.config.frames).values())

    def _rank_hypotheses(self, tokens: np.ndarray, sum_logprobs: np.ndarray, lengths: np.ndarray) -> list[Hypothesis]:
        rows, config = np.flatnonzero(sum_logprobs > SUPPRESSED_LOGPROB / 2), self.model.decoding_config
        hypotheses = [self._create_hypothesis(tokens[row], float(sum_logprobs[row] / lengths[row])) for row in rows]
        if not (config.consensus and hypotheses):
            return hypotheses
        scores = (sum_logprobs + config.word_bonus * lengths)[rows]
        return [hypotheses[index] for index in rank_by_minimum_bayes_risk([item.text for item in hypotheses], scores)]

    def _create_hypothesis(self, tokens: np.ndarray, mean_logprob: float) -> Hypothesis:
        token_ids, confidence = tuple(token for token in tokens.tolist() if token > EOS), math.exp(mean_logprob)
        if calibration := (self.model.verifier or self.model).calibration:
            slope, intercept = calibration
            confidence = 0.5 + 0.5 * math.tanh((slope * mean_logprob + intercept) / 2)  # the logistic function
        return Hypothesis(self.model.vocabulary.decode(token_ids), token_ids, mean_logprob, confidence)


def _create_engine(model: TrainedModel) -> Engine:
    # Without its class, a custom architecture can run from its exported graphs only.
    if devices.should_use_keras() and model.config.architecture in list_architectures():
        import_keras()
        from video2text.decoding.keras_engine import KerasEngine
        from video2text.models.keras_models import CaptionNetwork
        from video2text.models.precision import choose_precision

        precision = choose_precision("auto" if devices.list_gpus() else "float32")
        return KerasEngine(CaptionNetwork.from_model(model, precision))
    from video2text.decoding.openvino_engine import OpenVinoEngine

    return OpenVinoEngine(model)
