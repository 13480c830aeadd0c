"""Save and load a model directory. docs/formats.md has the layout."""

import json
import os
import zlib
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors import numpy as safetensors

from video2text.errors import ModelError
from video2text.models.configs import DecodingConfig, ModelConfig
from video2text.models.migrations import migrate_model
from video2text.models.trained_model import InputShapes, TrainedModel
from video2text.models.word_verifier import WordVerifier
from video2text.runtime.files import write_atomically
from video2text.text.vocabulary import SPECIAL_TOKENS, Vocabulary

FORMAT = 3
MANIFEST = "model.json"
CHECKPOINT = "checkpoint.safetensors"
BUILTIN_DIRECTORY = Path(__file__).parent.with_name("builtin")

_WEIGHTS_FILE, _GRAPHS_FILE = "weights-{}.safetensors", "graphs-{}.zip"
_MAX_INPUT_SIZE = 2**26


def get_model_directory(model: str | os.PathLike[str]) -> Path:
    return BUILTIN_DIRECTORY if model == "builtin" else Path(model)


def resolve_model_directory(model: str | os.PathLike[str] | None) -> Path:
    """Return a model's absolute directory. The default is `./model` if `train` wrote it, else the built-in model."""
    if model is None:
        default = Path("model")
        # Other tools also write `model/model.json`.
        has_own_files = any(default.glob(_WEIGHTS_FILE.format("*"))) or (default / "history.csv").exists()
        model = default if contains_model(default) and has_own_files else "builtin"
    return get_model_directory(model).absolute()


def contains_model(directory: Path) -> bool:
    return (directory / MANIFEST).exists()


def read_weights_checksum(directory: Path) -> int:
    return int(json.loads((directory / MANIFEST).read_bytes())["weights_crc32"])


def save_model(model: TrainedModel, directory: Path) -> None:
    """Write a model, and then delete the one that it replaces.

    The manifest is written last and the other files are named by the weights' checksum, so the directory holds a
    complete model at every moment. Each file is on disk before the next is written.
    """
    weights = safetensors.save({name: np.asarray(array, order="C") for name, array in model.weights.items()})
    checksum = zlib.crc32(weights)
    manifest = {
        "format": FORMAT,
        "fingerprint": model.fingerprint,
        "model": asdict(model.config),
        "decoding": asdict(model.decoding_config),
        "shapes": model.input_shapes,
        "attended_input": model.attended_input,
        "needs_exact_frames": model.needs_exact_frames,
        "calibration": model.calibration,
        "weights_crc32": checksum,
        "vocabulary": model.vocabulary.tokens,
        "verifier": model.verifier and asdict(model.verifier),
    }
    contents = {
        _WEIGHTS_FILE.format(f"{checksum:08x}"): weights,
        _GRAPHS_FILE.format(f"{checksum:08x}"): model.graph_archive,
        MANIFEST: (json.dumps(manifest, indent=1, ensure_ascii=False) + "\n").encode(),
    }
    for name, content in contents.items():
        if content:
            with write_atomically(directory / name, sync=True) as temporary_path:
                temporary_path.write_bytes(content)
    for pattern in _WEIGHTS_FILE, _GRAPHS_FILE:
        for path in directory.glob(pattern.format("[0-9a-f]" * 8)):
            if not contents.get(path.name):
                path.unlink()


def load_model(directory: Path) -> TrainedModel:
    """Read a model of any format. It consists of JSON, arrays and graphs, so loading runs no code from it."""
    if not contains_model(directory):
        is_unfinished = (directory / CHECKPOINT).exists()
        cause = "its training has not finished; run `train --resume`" if is_unfinished else f"it has no {MANIFEST}"
        raise ModelError(f"{directory}: not a model ({cause if directory.is_dir() else 'no such directory'})")
    try:
        manifest = json.loads((directory / MANIFEST).read_bytes())
        if manifest["format"] > FORMAT:
            raise ModelError(
                f"{directory}: written by a newer video2text (format {manifest['format']}); upgrade to use it"
            )
        return _parse_model(directory, manifest)
    except KeyError as error:
        raise ModelError(f"{directory}: the model is damaged (it has no {error})") from error
    except OSError as error:
        raise ModelError(f"{directory}: the model is incomplete ({error.filename}: {error.strerror})") from error
    except (ValueError, TypeError, AttributeError, OverflowError, RecursionError, SafetensorError) as error:
        raise ModelError(f"{directory}: the model is damaged ({error})") from error


def _parse_model(directory: Path, manifest: dict[str, Any]) -> TrainedModel:
    checksum = f"{manifest['weights_crc32']:08x}"
    weights_path, graphs_path = (directory / pattern.format(checksum) for pattern in (_WEIGHTS_FILE, _GRAPHS_FILE))
    if weights_path.exists() and not weights_path.is_file():
        raise ValueError(f"{weights_path.name} is not a regular file")
    content = weights_path.read_bytes()
    if zlib.crc32(content) != manifest["weights_crc32"]:
        raise ValueError(f"checksum mismatch in {weights_path.name}")
    weights = safetensors.load(content)
    if manifest["format"] < 3:
        manifest, weights = migrate_model(manifest, weights)

    config, tokens = ModelConfig(**manifest["model"]), manifest["vocabulary"]
    if tuple(tokens[: len(SPECIAL_TOKENS)]) != SPECIAL_TOKENS or not all(isinstance(token, str) for token in tokens):
        raise ValueError(f"vocabulary must be a list of strings that starts with {', '.join(SPECIAL_TOKENS)}")
    input_shapes = _parse_input_shapes(manifest["shapes"], config)
    if manifest["attended_input"] not in (None, *input_shapes):
        raise ValueError(f"attended_input must be one of {list(input_shapes)}, got {manifest['attended_input']!r}")
    return TrainedModel(
        config,
        DecodingConfig(**manifest["decoding"]),
        Vocabulary(tokens),
        str(manifest["fingerprint"]),
        input_shapes,
        {name: array.astype(np.float32, copy=False) for name, array in weights.items()},
        manifest["attended_input"],
        bool(manifest["needs_exact_frames"]),
        _parse_calibration(manifest["calibration"]),
        graphs_path.read_bytes() if graphs_path.is_file() else None,
        WordVerifier(**manifest["verifier"]) if manifest.get("verifier") else None,
    )


def _parse_input_shapes(stored_shapes: dict[str, Any], config: ModelConfig) -> InputShapes:
    shapes = {name: [int(size) for size in shape] for name, shape in stored_shapes.items()}
    if not shapes:
        raise ValueError("shapes must name at least one input")
    for name, shape in shapes.items():
        if len(shape) != 2 or min(shape) < 1 or shape[0] * shape[1] >= _MAX_INPUT_SIZE:
            raise ValueError(f'shapes["{name}"] must be two positive integers with a product below 2**26, got {shape}')
        if name == "features" and shape[0] != config.frames:
            raise ValueError(f'shapes["features"] must have frames={config.frames} rows, got {shape[0]}')
    return shapes


def _parse_calibration(calibration: Any) -> tuple[float, float] | None:
    if calibration is None:
        return None
    slope, intercept = map(float, calibration)
    if not np.isfinite([slope, intercept]).all():
        raise ValueError(f"calibration must be two finite numbers, got {calibration}")
    return slope, intercept
