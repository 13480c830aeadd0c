"""Recognize a clip's action with SigLIP and X-CLIP together, and move its SigLIP embedding toward that action.

X-CLIP sees motion, but names one of its training actions for any footage. So it runs only where SigLIP sees a person
and a likely action, and counts only as far as both networks agree. Every weight is a ramp, so that no threshold flips a
caption. `scripts/builtin/action_table.py` computes the table.
"""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from video2text.backbones import BACKBONES, xclip
from video2text.backbones.runner import get_runner
from video2text.media.sampling import get_uniform_indices
from video2text.media.source import FrameSample
from video2text.runtime.tensors import l2_normalize

TABLE_PATH = Path(__file__).with_name("actions.npz")
BACKBONE = BACKBONES["xclip"]
NETWORK = xclip.HALF_RATE_NETWORK
FINGERPRINT_OPTION = "action_fingerprint"
"""The key of `ModelConfig.options` under which a model records that it uses `BACKBONE`."""
OFFSET_NAME = "action_offset"
"""The key of a clip's `Features` that holds the result of `compute_action_offset`, as one row."""

_PERSON_LOG_ODDS_RAMP = -1.0, 1.0
_IMAGE_SCORE_RAMP = 3.15, 3.3  # SigLIP's standardized score for its best action
_AGREEMENT_RAMP = 8.0, 11.0  # the sum of both networks' standardized scores for the best action
_TEMPERATURE = 0.7
_MAX_WEIGHT = 2.0


@dataclass(frozen=True)
class ActionTable:
    """The action classes, and a linear probe for people.

    Attributes:
        image_queries: SigLIP's text embedding of each class, shape (class_count, 768).
        video_queries: X-CLIP's, shape (class_count, 512).
        offsets: How each class's expected SigLIP image embedding differs from the mean class's, (class_count, 768).
        person_weights: Shape (768,). With `person_bias`, it gives the log-odds that an image shows a person.
        person_bias: A scalar.
    """

    image_queries: np.ndarray
    video_queries: np.ndarray
    offsets: np.ndarray
    person_weights: np.ndarray
    person_bias: np.ndarray

    def compute_relevance(self, image_embedding: np.ndarray) -> float:
        """Return how far, in [0, 1], the actions apply to a clip with this unit SigLIP embedding."""
        log_odds = self.person_weights @ image_embedding + self.person_bias
        score = _score_classes(self.image_queries, image_embedding).max()
        return float(np.interp(log_odds, _PERSON_LOG_ODDS_RAMP, (0, 1)) * np.interp(score, _IMAGE_SCORE_RAMP, (0, 1)))

    def compute_offset(self, image_embedding: np.ndarray, video_embedding: np.ndarray) -> np.ndarray:
        """Return the mean offset of the likely actions, scaled by the networks' agreement, of shape (768,)."""
        scores = _score_classes(self.image_queries, image_embedding)
        scores += _score_classes(self.video_queries, video_embedding)
        weight = np.interp(scores.max(), _AGREEMENT_RAMP, (0, _MAX_WEIGHT))
        weight *= self.compute_relevance(image_embedding)
        offset = np.average(self.offsets, axis=0, weights=np.exp((scores - scores.max()) / _TEMPERATURE))
        return np.asarray(weight * offset, np.float32)


@cache
def load_action_table() -> ActionTable:
    with np.load(TABLE_PATH) as arrays:
        return ActionTable(**{name: array.astype(np.float32) for name, array in arrays.items()})


def compute_action_offset(image_embedding: np.ndarray, sample: FrameSample) -> np.ndarray:
    """Return what to add to the unit SigLIP embedding of a clip, given its evenly spaced frames in `sample`."""
    table = load_action_table()
    if len(sample.frames) < xclip.HALF_RATE_FRAME_COUNT or not table.compute_relevance(image_embedding):
        return np.zeros_like(image_embedding)
    return table.compute_offset(image_embedding, compute_video_embedding(sample))


def compute_video_embedding(sample: FrameSample) -> np.ndarray:
    """Return X-CLIP's unit video embedding of four evenly spaced frames, of shape (512,)."""
    indices = sample.indices[get_uniform_indices(len(sample.indices), xclip.HALF_RATE_FRAME_COUNT)]
    [[frame_embeddings]] = get_runner(NETWORK)(sample.frames[indices][None])
    return l2_normalize(frame_embeddings.mean(axis=0))


def _score_classes(queries: np.ndarray, embedding: np.ndarray) -> np.ndarray:
    """Return the standardized similarities. `@` would wake BLAS's threads, which then spin against OpenVINO's."""
    scores = np.einsum("cw,w->c", queries, embedding)
    return np.asarray((scores - scores.mean()) / scores.std())
