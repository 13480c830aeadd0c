"""Summarization with T5-base (Raffel et al., 2020), implemented in NumPy for the captioners' beam search."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np
from safetensors.numpy import load_file

from video2text.backbones.pretrained_weights import HubFile
from video2text.backbones.text_encoder import load_tokenizer
from video2text.decoding.beam_search import SearchOptions, StepFunction, run_beam_search
from video2text.decoding.logit_filters import LengthConstraint, TokenSuppression
from video2text.decoding.numpy_ops import NumpyOps
from video2text.runtime.tensors import Tensor

WEIGHTS = HubFile(
    "google-t5/t5-base",
    "a9723ea7f1b39c1eae772870f3b547bf6ef7e6c1",
    "a90903540cc02cbeb7ff9f823f1a80eb778c7e22426a0e620b01c77a5ec8f5b4",
)
TOKENIZER = replace(
    WEIGHTS, file="tokenizer.json", sha256="d2acde0d8d71dd30a711834b07781b9c89feaac33fd332f60507699282740066"
)
_LAYER_COUNT, _HEAD_COUNT = 12, 12
_START_TOKEN_ID, _END_TOKEN_ID = 0, 1
_MAX_SUMMARY_TOKENS = 72


def summarize_text(text: str) -> str:
    """Summarize `text` greedily, with the output restricted to the tokens that occur in it."""
    model, tokenizer = _load_model(), load_tokenizer(TOKENIZER)
    source_ids = np.array(tokenizer.encode(f"summarize: {text}").ids)
    is_allowed = np.isin(np.arange(len(model.weights["shared.weight"])), tokenizer.encode(f"{text.lower()} .").ids)
    filters = [TokenSuppression(~is_allowed), LengthConstraint(np.arange(len(is_allowed)) == _END_TOKEN_ID)]
    options = SearchOptions(1, _MAX_SUMMARY_TOKENS, filters, start_token=_START_TOKEN_ID, end_token=_END_TOKEN_ID)
    beams = run_beam_search(NumpyOps(), *model.encode_text(source_ids), 1, options)
    summary: str = tokenizer.decode(beams.tokens[0, 0].tolist())
    return summary.rpartition(".")[0] or summary  # drop a truncated final sentence


@cache
def _load_model() -> T5:
    return T5(load_file(WEIGHTS.fetch()))


class T5:
    def __init__(self, weights: dict[str, np.ndarray]) -> None:
        self.weights = weights

    def encode_text(self, source_ids: np.ndarray) -> tuple[StepFunction, list[Tensor]]:
        """Encode one text. Return the decoder's step function and its initial state."""
        x, positions = self.weights["shared.weight"][source_ids[None]], np.arange(len(source_ids))
        bias = self._get_position_bias("encoder", positions - positions[:, None])
        for layer in (f"encoder.block.{index}.layer" for index in range(_LAYER_COUNT)):
            y, name = self._apply_rms_norm(f"{layer}.0.layer_norm", x), f"{layer}.0.SelfAttention"
            x = self._apply_feed_forward(
                f"{layer}.1", x + self._apply_attention(name, y, *self._project_keys_and_values(name, y), bias)
            )
        x = self._apply_rms_norm("encoder.final_layer_norm", x)
        layers = [f"decoder.block.{index}.layer" for index in range(_LAYER_COUNT)]
        memory = {layer: self._project_keys_and_values(f"{layer}.1.EncDecAttention", x) for layer in layers}

        def run_step(tokens: Tensor, caches: Sequence[Tensor]) -> tuple[Tensor, Sequence[Tensor]]:
            x, state = self.weights["shared.weight"][tokens[:, None]], dict(zip(layers, caches, strict=True))
            bias = self._get_position_bias("decoder", np.arange(-state[layers[0]].shape[3], 1)[None])
            for layer in layers:
                y, name = self._apply_rms_norm(f"{layer}.0.layer_norm", x), f"{layer}.0.SelfAttention"
                state[layer] = np.concatenate(
                    [state[layer], np.stack(self._project_keys_and_values(name, y), axis=1)], axis=3
                )
                x = x + self._apply_attention(name, y, state[layer][:, 0], state[layer][:, 1], bias)
                x = x + self._apply_attention(
                    f"{layer}.1.EncDecAttention", self._apply_rms_norm(f"{layer}.1.layer_norm", x), *memory[layer], 0
                )
                x = self._apply_feed_forward(f"{layer}.2", x)
            return self._apply_linear(
                "shared", self._apply_rms_norm("decoder.final_layer_norm", x[:, 0]) * x.shape[-1] ** -0.5
            ), list(state.values())

        return run_step, [np.zeros((1, 2, _HEAD_COUNT, 0, x.shape[-1] // _HEAD_COUNT), np.float32)] * _LAYER_COUNT

    def _apply_linear(self, name: str, x: Tensor) -> Tensor:
        return x @ self.weights[f"{name}.weight"].T

    def _apply_rms_norm(self, name: str, x: Tensor) -> Tensor:
        return x / np.sqrt((x**2).mean(axis=-1, keepdims=True) + 1e-6) * self.weights[f"{name}.weight"]

    def _project_heads(self, name: str, x: Tensor) -> Tensor:
        return self._apply_linear(name, x).reshape(*x.shape[:2], _HEAD_COUNT, -1).swapaxes(1, 2)

    def _project_keys_and_values(self, name: str, x: Tensor) -> tuple[Tensor, Tensor]:
        return self._project_heads(f"{name}.k", x), self._project_heads(f"{name}.v", x)

    def _apply_attention(self, name: str, x: Tensor, keys: Tensor, values: Tensor, bias: Tensor) -> Tensor:
        attention_weights = NumpyOps.softmax(self._project_heads(f"{name}.q", x) @ keys.swapaxes(2, 3) + bias)
        return self._apply_linear(f"{name}.o", (attention_weights @ values).swapaxes(1, 2).reshape(x.shape))

    def _apply_feed_forward(self, name: str, x: Tensor) -> Tensor:
        inner = self._apply_linear(f"{name}.DenseReluDense.wi", self._apply_rms_norm(f"{name}.layer_norm", x))
        return x + self._apply_linear(f"{name}.DenseReluDense.wo", np.maximum(inner, 0))

    def _get_position_bias(self, stack_name: str, offsets: np.ndarray) -> Tensor:
        """Look up relative position biases. Small offsets have a bucket each; buckets then widen logarithmically."""
        bucket_count = 16 if stack_name == "encoder" else 32
        distance, exact_count = np.abs(offsets), bucket_count // 2
        log_fraction = np.log(np.maximum(distance, 1) / exact_count) / np.log(128 / exact_count)
        log_bucket = np.minimum(exact_count + (log_fraction * exact_count + 1e-6).astype(int), bucket_count - 1)
        bucket = np.where(distance < exact_count, distance, log_bucket) + bucket_count * (offsets > 0)
        biases = self.weights[f"{stack_name}.block.0.layer.0.SelfAttention.relative_attention_bias.weight"]
        return biases[bucket].transpose(2, 0, 1)
