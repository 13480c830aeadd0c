"""The model, training and decoding configs. Each field with a `help` text is a flag of `train`."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import Field, dataclass, field, fields, replace
from typing import Any, Self

from video2text import limits


def _create_range_field(default: float, help_text: str, minimum: float, maximum: float = math.inf) -> Any:
    return field(default=default, metadata={"help": help_text, "range": (minimum, maximum)})


def _create_choice_field(default: object, help_text: str, *choices: object) -> Any:
    """Create a field that takes one of `choices`, or any value of its type if there are none."""
    return field(default=default, metadata={"help": help_text, "choices": choices})


@dataclass(frozen=True)
class _Config:
    def __post_init__(self) -> None:
        for config_field in self.list_flag_fields():
            name, value, rule = config_field.name, getattr(self, config_field.name), config_field.metadata
            expected_type: Any = config_field.type
            if type(value) is not expected_type and (type(value), expected_type) != (int, float):
                raise ValueError(f"{name} must be of type {expected_type.__name__}, got {value!r}")
            if "range" in rule and not rule["range"][0] <= value <= rule["range"][1]:
                raise ValueError(f"{name} must be in [{rule['range'][0]}, {rule['range'][1]}], got {value!r}")
            if rule.get("choices") and value not in rule["choices"]:
                raise ValueError(f"{name} must be one of {', '.join(rule['choices'])}, got {value!r}")

    @classmethod
    def list_flag_fields(cls) -> list[Field[Any]]:
        return [config_field for config_field in fields(cls) if "help" in config_field.metadata]

    def override(self, settings: Mapping[str, Any]) -> Self:
        """Return a copy with those of `settings` that are fields of this config."""
        return replace(self, **{name: value for name, value in settings.items() if name in vars(self)})


@dataclass(frozen=True)
class ModelConfig(_Config):
    """The network and the captions that it models. It is saved with the model; the defaults are the classic recipe."""

    architecture: str = _create_choice_field("msvd_lstm", "name of the encoder and decoder")
    backbone: str = _create_choice_field("vgg16", "backbone whose cached features are the input")
    frames: int = _create_range_field(80, "number of frames per clip", 1, 1024)
    units: int = _create_range_field(512, "width of the recurrent or attention layers", 1, 8192)
    embedding: int = _create_range_field(256, "width of the word embeddings", 1, 8192)
    layers: int = _create_range_field(1, "number of Transformer decoder layers", 1, 48)
    heads: int = _create_range_field(4, "number of Transformer attention heads", 1, 128)
    token_evidence: bool = _create_choice_field(
        False, "add a linear probe's word scores to attend_video's logits; off from 400 training clips"
    )
    dropout: float = _create_range_field(0.0, "dropout rate", 0, 0.95)
    vocabulary: int = _create_range_field(1500, "number of most frequent words to learn", 1, 1_000_000)
    min_tokens: int = _create_range_field(6, "minimum caption length, with <bos> and <eos>", 3, limits.MAX_TOKENS)
    max_tokens: int = _create_range_field(10, "maximum caption length, with <bos> and <eos>", 3, limits.MAX_TOKENS)
    options: dict[str, Any] = field(default_factory=dict)
    """JSON values that only this architecture reads."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.min_tokens > self.max_tokens:
            raise ValueError(f"min_tokens must be at most max_tokens={self.max_tokens}, got {self.min_tokens}")
        if self.architecture == "transformer" and self.units % self.heads:
            raise ValueError(f"units must be a multiple of heads={self.heads}, got {self.units}")
        if not isinstance(self.options, dict):
            raise ValueError(f"options must be a dictionary, got {self.options!r}")


SHAPE_SETTINGS = (
    "architecture",
    "backbone",
    "frames",
    "units",
    "embedding",
    "layers",
    "heads",
    "token_evidence",
    "options",
)
"""The `ModelConfig` fields that determine the weights' shapes, which fine-tuning cannot change."""


@dataclass(frozen=True)
class TrainingConfig(_Config):
    """One training run. It is saved in the checkpoint only, so a fine-tuning run never inherits it."""

    validation: float = _create_range_field(0.15, "fraction of the clips held out for validation", 0, 0.9)
    min_validation_clips: int = _create_range_field(0, "train on all clips if fewer than this would be held out", 0)
    captions_per_clip: int = _create_range_field(0, "captions sampled per clip and epoch (0: all)", 0)
    drawn_frames: int = _create_range_field(0, "frames sampled per clip and epoch (0: all)", 0)
    augment: bool = _create_choice_field(False, "also train on the cached crops and flips of images")
    batch_size: int = _create_range_field(320, "captions per batch; reduced for a small data set", 1)
    learning_rate: float = _create_range_field(3e-4, "peak learning rate of Adam", 1e-9, 1)
    schedule: str = _create_choice_field(
        "constant", "learning rate schedule; cosine includes a warm-up", "constant", "cosine"
    )
    weight_decay: float = _create_range_field(0.0, "decoupled weight decay", 0, 10)
    epochs: int = _create_range_field(150, "maximum number of epochs", 1, 100_000)
    patience: int = _create_range_field(5, "epochs without improvement before early stopping", 1)
    small_set_steps: int = _create_range_field(400, "minimum number of optimizer steps for a small data set", 1)
    select: str = _create_choice_field("loss", "validation metric that selects the epoch", "loss", "cider", "last")
    rehearsal: float = _create_range_field(
        0.0, "synthetic captions per real one, when fine-tuning the built-in model", 0, 100
    )
    interpolation: float = _create_range_field(1.0, "fraction of the change to an --init model that is kept", 0, 1)
    self_critical_epochs: int = _create_range_field(0, "final epochs that maximize CIDEr directly", 0, 100_000)
    self_critical_learning_rate: float = _create_range_field(1e-4, "learning rate of those epochs", 1e-9, 1)
    precision: str = _create_choice_field(
        "auto", "dtype policy; auto is the device's fastest", "auto", "float32", "mixed_bfloat16", "mixed_float16"
    )
    seed: int = _create_range_field(0, "seed of the initial weights, the batches and dropout", 0, 2**31 - 1)


@dataclass(frozen=True)
class DecodingConfig(_Config):
    """Beam search and reranking. It is saved with the model."""

    beam: int = _create_range_field(5, "default beam size; 1 is greedy", 1, limits.MAX_BEAM_SIZE)
    length_penalty: float = _create_range_field(1.0, "exponent of the length that divides a beam's score", 0, 4)
    word_bonus: float = _create_range_field(0.0, "bonus added to a beam's log-probability per token", 0, 10)
    tidy: bool = _create_choice_field(False, "suppress repeated content words and a final function word (English)")
    consensus: bool = _create_choice_field(False, "rerank the beam by minimum Bayes risk")


@dataclass(frozen=True)
class Recipe:
    """The three configs of a training run. A preset is a named recipe."""

    model: ModelConfig = field(default_factory=ModelConfig)
    training: TrainingConfig = field(default_factory=TrainingConfig)
    decoding: DecodingConfig = field(default_factory=DecodingConfig)

    def __iter__(self) -> Iterator[_Config]:
        return iter((self.model, self.training, self.decoding))

    def to_settings(self) -> dict[str, Any]:
        """Return every field of the three configs by name."""
        return {name: value for config in self for name, value in vars(config).items()}

    def override(self, settings: Mapping[str, Any]) -> Recipe:
        """Return a copy with `settings`, which names fields of any of the three configs.

        Raises:
            ValueError: A name is unknown, or a value is out of range.
        """
        if unknown_names := sorted(settings.keys() - self.to_settings().keys()):
            raise ValueError(f"unknown setting {', '.join(unknown_names)}")
        return Recipe(self.model.override(settings), self.training.override(settings), self.decoding.override(settings))
