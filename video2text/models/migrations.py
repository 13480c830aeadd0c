"""Convert the manifest, the settings and the weights of model formats 1 and 2 to format 3."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict
from typing import Any

import numpy as np

from video2text.models.configs import ModelConfig, Recipe
from video2text.models.trained_model import Weights

_DENSE, _NORM, _TABLE = ("kernel", "bias"), ("gamma", "beta"), ("embeddings",)
_CELL = "kernel", "recurrent_kernel", "bias"

type _Layer = tuple[str, str, tuple[str, ...]]
"""A trainable layer's old name, its new name and its variables."""

_WORDS: _Layer = "words", "embedding", _TABLE
_DECODER: _Layer = "decoder", "decoder_lstm/cell", _CELL
_PICTURE: _Layer = "picture", "image_projection", _DENSE

# In the order in which a checkpoint stores them. The output layer follows in every architecture.
_TRAINABLE_LAYERS: dict[str, list[_Layer]] = {
    "msvd_lstm": [("encoder", "encoder_lstm/cell", _CELL), _WORDS, _DECODER],
    "show_tell": [_PICTURE, _DECODER, _WORDS],
    "merge_bilstm": [
        _PICTURE,
        ("joint_forward", "joint_forward_lstm/cell", _CELL),
        ("joint_backward", "joint_backward_lstm/cell", _CELL),
        _WORDS,
        ("forward", "forward_lstm/cell", _CELL),
        ("backward", "backward_lstm/cell", _CELL),
        ("caption", "caption_projection", _DENSE),
    ],
    "attend_gru": [
        ("cells", "grid_projection", _DENSE),
        ("cells_norm", "grid_norm", _NORM),
        ("lower_start", "lower_state_projection", _DENSE),
        ("upper_start", "upper_state_projection", _DENSE),
        ("keys", "key_projection", _DENSE),
        _WORDS,
        ("lower", "attention_gru/lower_cell", _CELL),
        ("query", "attention_gru/query_projection", _DENSE),
        ("energy", "attention_gru/score_projection", _DENSE),
        ("upper", "attention_gru/upper_cell", _CELL),
        ("first", "hidden_dense", _DENSE),
        ("second", "bottleneck", _DENSE),
    ],
    "attend_video": [
        ("looks", "feature_projection", _DENSE),
        ("moves", "motion_projection", _DENSE),
        ("times", "position_embedding", _TABLE),
        ("keys", "key_projection", _DENSE),
        ("steer", "gate_projection", _DENSE),
        _WORDS,
        _DECODER,
        ("mix", "bottleneck", _DENSE),
    ],
    "recall": [
        ("gist", "conditioning_projection", _DENSE),
        ("steer", "gate_projection", _DENSE),
        ("hint", "output_bias_projection", _DENSE),
        _WORDS,
        _DECODER,
        ("mix", "bottleneck", _DENSE),
        ("trust", "evidence_gate", _DENSE),
    ],
}

# Each standardization's old name, its new name, and the factor that its old scale included.
_STANDARDIZATIONS = {
    "msvd_lstm": [("features", "feature_standardization", 0.25)],
    "show_tell": [("features", "feature_standardization", 0.03)],
    "merge_bilstm": [("features", "feature_standardization", 0.03)],
    "attend_gru": [("grid", "grid_standardization", 1.0)],
    "transformer": [("grid", "grid_standardization", 1.0)],
    "attend_video": [("features", "feature_standardization", 0.5), ("motion", "motion_standardization", 1.0)],
    "recall": [
        ("picture", "image_standardization", 0.5),
        ("recalled0", "memory_standardizations/0", 0.5),
        ("recalled1", "memory_standardizations/1", 0.5),
    ],
}
_ATTENDED_INPUTS = {"attend_gru": "grid", "transformer": "grid", "attend_video": "features"}


def migrate_model(manifest: Mapping[str, Any], weights: Weights) -> tuple[dict[str, Any], Weights]:
    """Return the manifest and the weights in format 3."""
    recipe = migrate_settings(manifest["settings"], weights)
    changes = {
        "model": asdict(recipe.model),
        "decoding": asdict(recipe.decoding),
        "attended_input": _ATTENDED_INPUTS.get(recipe.model.architecture),
        "needs_exact_frames": recipe.model.architecture != "recall",
    }
    return {**manifest, **changes}, migrate_weights(weights, recipe.model)


def migrate_settings(settings: Mapping[str, Any], weights: Weights) -> Recipe:
    """Split the flat settings into configs. A setting that format 1 lacks gets its default."""
    recipe = Recipe().override(settings)
    if (architecture := recipe.model.architecture) not in _STANDARDIZATIONS:
        raise ValueError(f"architecture must be one of {', '.join(_STANDARDIZATIONS)}, got {architecture!r}")
    if architecture == "recall":
        memory_size, memory_width = weights["memory"].shape
        return recipe.override({"options": {"memory_size": memory_size, "memory_width": memory_width}})
    return recipe


def migrate_weights(weights: Weights, config: ModelConfig) -> Weights:
    migrated = {new_name: weights[old_name] for old_name, new_name in map_trainable_names(config).items()}
    for old_name, new_name, factor in _STANDARDIZATIONS[config.architecture]:
        mean = weights[f"{old_name}_mean"].astype(np.float32)
        migrated[f"{new_name}/moving_mean"] = mean
        migrated[f"{new_name}/moving_variance"] = np.full_like(
            mean, (factor / weights[f"{old_name}_scale"].item()) ** 2
        )
    if config.architecture == "recall":
        migrated |= {
            "query_projection/kernel": weights["basis"],
            "caption_memory/memory": weights["memory"],
            "token_similarity/kernel": np.ascontiguousarray(weights["meanings"].T) * weights["evidence_scale"],
            "no_person_probe/kernel": weights["nobody"],
            "no_person_probe/bias": weights["nobody_offset"],
            "person_token_mask/kernel": weights["people"][None],
        }
    return migrated


def map_trainable_names(config: ModelConfig) -> dict[str, str]:
    """Map the old name of each trainable weight to its new name, in the order of a checkpoint's variables."""
    is_transformer = config.architecture == "transformer"
    layers = _list_transformer_layers(config.layers) if is_transformer else _TRAINABLE_LAYERS[config.architecture]
    return {
        f"{old_name}/{variable}": f"{new_name}/{variable}"
        for old_name, new_name, variables in [*layers, ("output", "output_projection", _DENSE)]
        for variable in variables
    }


def _list_transformer_layers(layer_count: int) -> list[_Layer]:
    def list_attention(old_norm: str, old_name: str, new_name: str) -> Iterable[_Layer]:
        yield old_norm, f"{new_name}/norm", _NORM
        yield old_name, f"{new_name}/input_projection", _DENSE
        yield f"{old_name}_out", f"{new_name}/output_projection", _DENSE

    def list_feed_forward(old_name: str, new_name: str) -> Iterable[_Layer]:
        yield f"{old_name}_inner_norm", f"{new_name}/norm", _NORM
        yield f"{old_name}_inner", f"{new_name}/expansion", _DENSE
        yield f"{old_name}_outer", f"{new_name}/output_projection", _DENSE

    layers: list[_Layer] = [("cells", "grid_projection", _DENSE), ("cell_places", "grid_position_embedding", _TABLE)]
    layers += list_attention("encoder_norm", "encoder_self", "encoder_attention")
    layers += [*list_feed_forward("encoder", "encoder_feed_forward"), ("memory_norm", "encoder_norm", _NORM)]
    layers += [(f"memory{index}", f"memory_projections/{index}", _DENSE) for index in range(layer_count)]
    layers += [("places", "position_embedding", _TABLE), _WORDS]
    for index in range(layer_count):
        for kind in "self", "cross":
            layers += list_attention(f"{kind}{index}_norm", f"{kind}{index}", f"{kind}_attention/{index}")
        layers += list_feed_forward(f"decoder{index}", f"feed_forward/{index}")
    return [*layers, ("final_norm", "decoder_norm", _NORM)]
