"""Choose a run's recipe: the preset, the user's settings, and their adaptation to a small data set."""

import logging
import math
from typing import Any

from video2text.backbones import ARRAY_BACKBONE, get_backbone
from video2text.errors import UsageError
from video2text.features.cache import FeatureCache
from video2text.models.configs import SHAPE_SETTINGS, Recipe
from video2text.models.presets import DEFAULT_PRESET, PRESETS, get_architecture_preset
from video2text.models.registry import BUILTIN_ARCHITECTURES, check_architecture
from video2text.models.trained_model import TrainedModel
from video2text.training.batch_planning import count_captions
from video2text.training.dataset import Dataset
from video2text.training.request import DEFAULT_CACHE, TrainingRequest
from video2text.training.word_vectors import read_vector_width

log = logging.getLogger(__name__)

_MIN_VALIDATION_CLIPS = 50  # the metrics of fewer clips are too noisy to select an epoch
_MIN_STEPS_PER_EPOCH, _MIN_BATCH_SIZE = 6, 16
_MIN_EPOCHS, _MAX_ADAPTED_EPOCHS = 6, 200
_MIN_REHEARSED_CLIPS = 8
_LARGE_SET_CLIP_COUNT = 400
_CONSERVATIVE_FINE_TUNING = {"learning_rate": 2e-4, "interpolation": 0.6, "dropout": 0.0}


def resolve_recipe(
    request: TrainingRequest,
    initial_model: TrainedModel | None,
    recorded: Recipe | None,
    recorded_flags: dict[str, Any],
) -> Recipe:
    """Apply the request's settings to the recorded recipe of a resumed run, or else to the preset's."""
    # The recorded recipe already holds the recorded flags, possibly adapted to the data set.
    settings = {
        name: value for name, value in request.settings.items() if not recorded or recorded_flags.get(name) != value
    }
    try:
        recipe = (recorded or _get_base_recipe(request, initial_model)).override(settings)
    except ValueError as error:
        raise UsageError(str(error)) from error
    if request.embeddings and not recorded:
        recipe = _fit_embedding_width(recipe, request, initial_model)
    check_architecture(recipe.model.architecture)
    if recipe.model.backbone != ARRAY_BACKBONE:
        get_backbone(recipe.model.backbone)  # raises for an unknown name
    for name in SHAPE_SETTINGS:
        if initial_model and (value := getattr(recipe.model, name)) != (
            expected := getattr(initial_model.config, name)
        ):
            raise UsageError(f"{name} must be {expected!r} to fine-tune {request.init}, got {value!r}")
    return recipe


def adapt_recipe(recipe: Recipe, dataset: Dataset, request: TrainingRequest, is_rehearsed: bool) -> Recipe:
    """Give a small data set smaller batches and enough steps, and fine-tune conservatively. Keep explicit settings."""
    config = recipe.training
    is_conservative = is_rehearsed and request.settings.keys().isdisjoint(("epochs", "learning_rate"))
    # Synthetic clips derived from a handful of real ones resemble them, and would prevent fitting them as requested.
    is_rehearsed &= is_conservative or len(dataset.training) >= _MIN_REHEARSED_CLIPS or "rehearsal" in request.settings
    rehearsal = config.rehearsal if is_rehearsed else 0.0
    caption_count = math.ceil(count_captions(dataset.training.values(), config) * (1 + rehearsal))
    batch_size = config.batch_size
    if "batch_size" not in request.settings:
        batch_size = min(batch_size, max(_MIN_BATCH_SIZE, caption_count // _MIN_STEPS_PER_EPOCH))
    min_epochs = min(math.ceil(config.small_set_steps / math.ceil(caption_count / batch_size)), _MAX_ADAPTED_EPOCHS)
    changes: dict[str, Any] = {"epochs": max(config.epochs, min_epochs), "rehearsal": rehearsal}
    if len(dataset.validation) < _MIN_VALIDATION_CLIPS and "select" not in request.settings:
        changes |= {"select": "last", "epochs": max(min_epochs, min(config.epochs, _MIN_EPOCHS))}
        log.info("Fewer than %d validation clips, so the last epoch is kept", _MIN_VALIDATION_CLIPS)
    if len(dataset.training) >= _LARGE_SET_CLIP_COUNT and not request.init:
        changes["token_evidence"] = False
    if rehearsal and is_conservative:
        changes |= _CONSERVATIVE_FINE_TUNING
    return recipe.override(changes | request.settings | {"batch_size": min(batch_size, caption_count)})


def _fit_embedding_width(recipe: Recipe, request: TrainingRequest, initial_model: TrainedModel | None) -> Recipe:
    """Set the embedding width to that of the word vectors. The Transformer's is `units`."""
    assert request.embeddings
    if initial_model:
        raise UsageError("--embeddings cannot be combined with --init, whose model has its own embeddings")
    name = "units" if recipe.model.architecture == "transformer" else "embedding"
    width = read_vector_width(request.embeddings)
    if request.settings.get(name, width) != width:
        raise UsageError(f"{name} must be {width}, the width of {request.embeddings}, got {request.settings[name]}")
    try:
        return recipe.override({name: width})
    except ValueError as error:
        raise UsageError(f"{request.embeddings} sets {name}={width}: {error}") from error


def _get_base_recipe(request: TrainingRequest, initial_model: TrainedModel | None) -> Recipe:
    if request.preset and request.preset not in PRESETS:
        raise ValueError(f"preset must be one of {', '.join(PRESETS)}, got {request.preset!r}")
    if initial_model and request.preset:
        return PRESETS[request.preset].override(
            {name: getattr(initial_model.config, name) for name in SHAPE_SETTINGS[1:]}
        )
    if initial_model:
        training_config = get_architecture_preset(initial_model.config.architecture).training
        return Recipe(initial_model.config, training_config, initial_model.decoding_config)
    architecture = request.settings.get("architecture")
    is_custom = architecture and architecture not in BUILTIN_ARCHITECTURES and not request.preset
    recipe = get_architecture_preset(str(architecture)) if is_custom else PRESETS[request.preset or DEFAULT_PRESET]
    backbone_cache, array_cache = (
        FeatureCache(request.cache or DEFAULT_CACHE, name) for name in ("vgg16", ARRAY_BACKBONE)
    )
    if recipe.model.backbone == "vgg16" and backbone_cache.is_empty() and not array_cache.is_empty():
        return recipe.override({"backbone": ARRAY_BACKBONE})
    return recipe
