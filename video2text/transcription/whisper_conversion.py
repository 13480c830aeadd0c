"""Convert a Whisper checkpoint to CTranslate2's format in 8 bits, once, into the user's cache.

CTranslate2's own converter requires torch and transformers. Its model specification accepts NumPy arrays.
"""

import json
import logging
import shutil
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock
from tokenizers import Tokenizer

from video2text.backbones.pretrained_weights import PretrainedWeights
from video2text.runtime.files import get_cache_directory, sync_to_disk
from video2text.transcription.whisper_checkpoints import WhisperCheckpoint

_CONVERSION_VERSION = 1

log = logging.getLogger(__name__)


def prepare_model_directory(checkpoint: WhisperCheckpoint) -> Path:
    """Return the directory of the converted model, after downloading and converting `checkpoint` if it is absent."""
    name = f"{checkpoint.identity.replace('/', '--')}-v{_CONVERSION_VERSION}"
    directory = get_cache_directory() / "speech" / name
    if directory.is_dir():
        return directory
    paths = {file.file: file.fetch() for file in checkpoint.list_files()}
    directory.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(directory.with_name(f".{name}.lock")):
        if not directory.is_dir():
            log.info("Converting %s; this is done once", checkpoint.repository)
            temporary_directory = directory.with_name(f".{name}.part")
            shutil.rmtree(temporary_directory, ignore_errors=True)
            temporary_directory.mkdir()
            _write_model(paths, temporary_directory)
            for path in temporary_directory.iterdir():
                sync_to_disk(path)
            temporary_directory.rename(directory)
    return directory


def _write_model(paths: dict[str, Path], directory: Path) -> None:
    from ctranslate2.specs import WhisperSpec

    config = json.loads(paths["config.json"].read_bytes())
    generation_config = json.loads(paths["generation_config.json"].read_bytes())
    spec = WhisperSpec(
        config["encoder_layers"],
        config["encoder_attention_heads"],
        config["decoder_layers"],
        config["decoder_attention_heads"],
    )
    weights = PretrainedWeights(paths["model.safetensors"])
    _set_encoder(spec.encoder, weights)
    _set_decoder(spec.decoder, weights)
    spec.config.suppress_ids = generation_config["suppress_tokens"]
    spec.config.suppress_ids_begin = generation_config["begin_suppress_tokens"]
    spec.config.alignment_heads = generation_config["alignment_heads"]
    spec.config.lang_ids = sorted(generation_config["lang_to_id"].values())
    tokenizer = Tokenizer.from_file(str(paths["tokenizer.json"]))
    spec.register_vocabulary([tokenizer.id_to_token(token_id) for token_id in range(config["vocab_size"])])
    spec.validate()
    spec.optimize("int8_float32")
    spec.save(str(directory))
    shutil.copyfile(paths["tokenizer.json"], directory / "tokenizer.json")
    (directory / "preprocessor_config.json").write_text(json.dumps({"feature_size": config["num_mel_bins"]}))


def _set_encoder(spec: Any, weights: PretrainedWeights) -> None:
    _set_linear(spec.conv1, weights, "model.encoder.conv1")
    _set_linear(spec.conv2, weights, "model.encoder.conv2")
    _set_transformer(spec, weights, "model.encoder")


def _set_decoder(spec: Any, weights: PretrainedWeights) -> None:
    spec.embeddings.weight = spec.projection.weight = weights["model.decoder.embed_tokens.weight"]
    _set_transformer(spec, weights, "model.decoder")
    for index, layer in enumerate(spec.layer):
        name = f"model.decoder.layers.{index}.encoder_attn"
        _set_attention(layer.attention, weights, name, ["q"], ["k", "v"], ["out"])


def _set_transformer(spec: Any, weights: PretrainedWeights, prefix: str) -> None:
    """Set the layers that the encoder and the decoder have in common."""
    spec.position_encodings.encodings = weights[f"{prefix}.embed_positions.weight"]
    _set_layer_norm(spec.layer_norm, weights, f"{prefix}.layer_norm")
    for index, layer in enumerate(spec.layer):
        name = f"{prefix}.layers.{index}"
        _set_attention(layer.self_attention, weights, f"{name}.self_attn", ["q", "k", "v"], ["out"])
        _set_layer_norm(layer.ffn.layer_norm, weights, f"{name}.final_layer_norm")
        _set_linear(layer.ffn.linear_0, weights, f"{name}.fc1")
        _set_linear(layer.ffn.linear_1, weights, f"{name}.fc2")


def _set_attention(spec: Any, weights: PretrainedWeights, name: str, *projection_groups: list[str]) -> None:
    """Set an attention block. The projections of each group are fused into one linear layer."""
    _set_layer_norm(spec.layer_norm, weights, f"{name}_layer_norm")
    for linear, group in zip(spec.linear, projection_groups, strict=True):
        _set_linear(linear, weights, *(f"{name}.{projection}_proj" for projection in group))


def _set_linear(spec: Any, weights: PretrainedWeights, *names: str) -> None:
    kernels, biases = zip(*map(weights.read_layer, names), strict=True)
    spec.weight, spec.bias = np.concatenate(kernels), np.concatenate(biases)


def _set_layer_norm(spec: Any, weights: PretrainedWeights, name: str) -> None:
    spec.gamma, spec.beta = weights.read_layer(name)
