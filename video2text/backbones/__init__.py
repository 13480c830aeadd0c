"""Pretrained feature extractors. To add one, write a module with its `Network` and add a row to `BACKBONES`."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from video2text.backbones import efficientnet_b0, inception_v3, resnet50, siglip, vgg16, xclip
from video2text.backbones.custom_network import AnyNetwork, CustomNetwork
from video2text.errors import UsageError

ARRAY_BACKBONE = "arrays"
"""The backbone name of features that were supplied as `.npy` files by an unknown extractor."""

PAIR_SEPARATOR = "+"

_PREPROCESSING = "stretch-bicubic-v1"
_MAX_CUSTOM_SIZE = 1024  # for both `image_size` and `frame_count`


@dataclass(frozen=True)
class Backbone:
    """An image or clip network, with its input size and sampling parameters."""

    network: AnyNetwork
    """Outputs embeddings (batch_size, width) and square feature grids (batch_size, cell_count, channels)."""
    image_size: int
    """Height and width of the input, in pixels."""
    frame_count: int
    """Number of uniformly sampled frames that are cached for a video."""
    view_count: int = 2
    """Number of views that are cached for a still image: the original, then augmented crops."""
    is_temporal: bool = False
    """Whether a frame's features depend on the other frames. The network then reads whole clips of `frame_count`
    frames, and its outputs have a frame axis after the batch axis."""

    @property
    def name(self) -> str:
        return self.network.name

    @property
    def fingerprint(self) -> str:
        """Identifies the weights, preprocessing and sampling. Features can be mixed only if it is equal."""
        if isinstance(self.network, CustomNetwork):
            weights_id = f"custom{'-temporal' * self.is_temporal}/{self.name}@{self.network.version}"
        else:
            weights_id = f"{self.network.weights.repository}@{self.network.weights.sha256[:12]}"
        return f"{weights_id}/{self.image_size}px/{_PREPROCESSING}/{self.frame_count}-frames"

    @property
    def components(self) -> tuple[Backbone]:
        return (self,)


@dataclass(frozen=True)
class BackbonePair:
    """An image backbone and a temporal one, whose features are concatenated. Each has its own cache entries."""

    appearance: Backbone
    """Determines the number of frames and grid cells."""
    motion: Backbone

    @property
    def components(self) -> tuple[Backbone, Backbone]:
        return self.appearance, self.motion

    @property
    def name(self) -> str:
        return PAIR_SEPARATOR.join(component.name for component in self.components)

    @property
    def fingerprint(self) -> str:
        return PAIR_SEPARATOR.join(component.fingerprint for component in self.components)

    @property
    def image_size(self) -> int:
        return self.appearance.image_size

    @property
    def frame_count(self) -> int:
        return self.appearance.frame_count

    @property
    def is_temporal(self) -> bool:
        return True


type AnyBackbone = Backbone | BackbonePair

BACKBONES = {
    backbone.name: backbone
    for backbone in (
        Backbone(vgg16.NETWORK, image_size=224, frame_count=80),
        Backbone(resnet50.NETWORK, image_size=224, frame_count=16),
        Backbone(inception_v3.NETWORK, image_size=299, frame_count=16),
        Backbone(efficientnet_b0.NETWORK, image_size=224, frame_count=16, view_count=3),
        Backbone(siglip.NETWORK, image_size=224, frame_count=8),
        Backbone(xclip.NETWORK, xclip.IMAGE_SIZE, xclip.FRAME_COUNT, is_temporal=True),
    )
}
_RESERVED_NAMES = (*BACKBONES, ARRAY_BACKBONE)


def register_backbone(
    name: str,
    function: Callable[[np.ndarray], Any],
    *,
    version: str,
    image_size: int = 224,
    frame_count: int = 8,
    is_temporal: bool = False,
) -> None:
    """Make a feature extractor available to extraction, training and captioning in this process.

    Args:
        name: The value of `backbone` that selects it: lower-case letters, digits, "_" and "-". Registering a name
            again replaces its backbone.
        function: A function or a Keras model. It receives uint8 RGB frames of shape (count, image_size, image_size, 3)
            and returns embeddings of shape (count, width), or a tuple of those and square grids of shape
            (count, side, side, channels). Without grids, the embedding is a grid of one cell. Calls never overlap.
        version: Identifies the weights and the preprocessing. Features of different versions are never mixed.
        image_size: The height and width that frames are stretched to.
        frame_count: The number of uniformly sampled frames that are cached for a video.
        is_temporal: If True, each call receives the `frame_count` frames of one clip, in order. If False, it receives
            any frames, and each row of the result must depend on its own frame only.

    Raises:
        UsageError: An argument is invalid, or `name` is that of a built-in backbone.
    """
    if not isinstance(name, str) or not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,63}", name) or name in _RESERVED_NAMES:
        raise UsageError(
            f"name must be 1 to 64 lower-case letters, digits, '_' or '-', other than {', '.join(_RESERVED_NAMES)}, "
            f"got {name!r}"
        )
    if not callable(function):
        raise UsageError(f"function must be callable, got {function!r}")
    if not isinstance(version, str) or not version:
        raise UsageError(f"version must be a non-empty string, got {version!r}")
    for parameter, value, minimum in ("image_size", image_size, 16), ("frame_count", frame_count, 1):
        if not isinstance(value, int) or not minimum <= value <= _MAX_CUSTOM_SIZE:
            raise UsageError(f"{parameter} must be an integer in [{minimum}, {_MAX_CUSTOM_SIZE}], got {value!r}")
    BACKBONES[name] = Backbone(CustomNetwork(name, version, function), image_size, frame_count, is_temporal=is_temporal)


def get_backbone(name: str) -> AnyBackbone:
    """Return the backbone or the pair called `name`. Raise `UsageError` if there is none."""
    if backbone := find_backbone(name):
        return backbone
    raise UsageError(
        f"backbone must be one of {', '.join(list_backbone_names())}, got {name!r}; "
        "for a custom backbone, call video2text.register_backbone in this process first"
    )


def find_backbone(name: str) -> AnyBackbone | None:
    """Return the backbone or the pair called `name`, or None if it is not in `list_backbone_names`."""
    return _index_backbones().get(name)


def list_backbone_names() -> list[str]:
    """List every backbone, then every pair of an image backbone and a temporal one, such as "siglip+xclip"."""
    return list(_index_backbones())


def _index_backbones() -> dict[str, AnyBackbone]:
    pairs = (
        BackbonePair(appearance, motion)
        for appearance, motion in product(BACKBONES.values(), repeat=2)
        if motion.is_temporal and not appearance.is_temporal
    )
    return {**BACKBONES, **{pair.name: pair for pair in pairs}}
