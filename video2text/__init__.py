"""Say, in a sentence, what happens in a video.

import video2text
print(video2text.load().caption("clip.mp4").text)
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING

from video2text.errors import MediaError, ModelError, Video2TextError

if TYPE_CHECKING:
    from video2text.backbones import register_backbone
    from video2text.captioning.caption import Caption
    from video2text.captioning.captioner import Captioner, load
    from video2text.captioning.endpoint import Endpoint
    from video2text.captioning.segments import describe_parts
    from video2text.features.api import cache_features
    from video2text.models.api import export_model, load_keras_models
    from video2text.models.architectures.base import Architecture, DecoderOutput
    from video2text.models.registry import register_architecture
    from video2text.retrieval.library import Library
    from video2text.training.api import train_model
    from video2text.transcription.timed_text import TimedText

__version__ = "0.2.0"
__all__ = [
    "Architecture",
    "Caption",
    "Captioner",
    "DecoderOutput",
    "Endpoint",
    "Library",
    "MediaError",
    "ModelError",
    "TimedText",
    "Video2TextError",
    "cache_features",
    "describe_parts",
    "export_model",
    "load",
    "load_keras_models",
    "register_architecture",
    "register_backbone",
    "train_model",
]

# These libraries report usage unless told otherwise before they are imported.
os.environ.setdefault("OPENVINO_TELEMETRY_OPTOUT", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

_EXPORT_MODULES = {
    "Caption": "captioning.caption",
    "Captioner": "captioning.captioner",
    "load": "captioning.captioner",
    "Library": "retrieval.library",
    "describe_parts": "captioning.segments",
    "export_model": "models.api",
    "Endpoint": "captioning.endpoint",
    "TimedText": "transcription.timed_text",
    "register_backbone": "backbones",
    "cache_features": "features.api",
    "load_keras_models": "models.api",
    "Architecture": "models.architectures.base",
    "DecoderOutput": "models.architectures.base",
    "register_architecture": "models.registry",
    "train_model": "training.api",
}


def __getattr__(name: str) -> object:
    """Import a public name on first use, so that a command loads only the libraries that it needs."""
    if name not in _EXPORT_MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    if _EXPORT_MODULES[name] == "models.architectures.base":
        import_module("video2text.runtime.keras_backend").import_keras()
    return getattr(import_module(f"video2text.{_EXPORT_MODULES[name]}"), name)
