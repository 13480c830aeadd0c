"""A trained model in memory. Importing this module does not import Keras."""

import zlib
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from video2text.models.configs import DecodingConfig, ModelConfig
from video2text.models.word_verifier import WordVerifier
from video2text.text.vocabulary import Vocabulary

type Weights = dict[str, np.ndarray]
"""Arrays by `layer/variable` name."""
type InputShapes = dict[str, list[int]]
"""The (row_count, width) of each encoder input of one clip, in the encoder's order."""


@dataclass(frozen=True)
class TrainedModel:
    config: ModelConfig
    decoding_config: DecodingConfig
    vocabulary: Vocabulary
    fingerprint: str
    """The fingerprint of the features that it was trained on."""
    input_shapes: InputShapes
    weights: Weights = field(repr=False)
    attended_input: str | None = None
    needs_exact_frames: bool = True
    """Like `attended_input`, a copy of the architecture's attribute, as inference does not import the architecture."""
    calibration: tuple[float, float] | None = None
    """The slope and intercept that map a caption's mean log-probability to the log-odds that it is correct."""
    graph_archive: bytes | None = field(default=None, repr=False)
    """The exported encoder and decoder, if the model has them (`models.graph_archive`)."""
    verifier: WordVerifier | None = None
    """If present, its penalties count in a caption's mean log-probability."""


def compute_weights_checksum(weights: Weights) -> int:
    checksum = 0
    for name in sorted(weights):
        checksum = zlib.crc32(np.ascontiguousarray(weights[name]).data, checksum)
    return checksum


def check_weight_shapes(expected_shapes: dict[str, tuple[int, ...]], weights: Weights) -> None:
    """Raise `ValueError` unless `weights` has an array of each expected name and shape."""
    for name, expected_shape in expected_shapes.items():
        if (shape := weights[name].shape if name in weights else None) != expected_shape:
            raise ValueError(f"weight {name} must have shape {expected_shape}, got {shape}")


def interpolate_weights(initial: Weights, trained: Weights, trained_fraction: float) -> Weights:
    """Move the trained weights back toward the initial ones (Wortsman et al., 2022). New tokens' weights are kept."""
    weights = {name: array.copy() for name, array in trained.items()}
    for name in initial.keys() & weights.keys():
        shared: Any = (*map(slice, initial[name].shape), ...)
        weights[name][shared] += (1 - trained_fraction) * (initial[name] - weights[name][shared])
    return weights
