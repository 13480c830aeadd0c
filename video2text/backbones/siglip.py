"""SigLIP B/16 (Zhai et al., 2023): image and text encoders with a shared embedding space."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from video2text.backbones.graph import SYMMETRIC_NORMALIZATION, Graph, Network
from video2text.backbones.pretrained_weights import HubFile
from video2text.backbones.transformer import TransformerLayer
from video2text.runtime.tensors import Tensor

SEQUENCE_LENGTH = 64
_WIDTH, _HEAD_COUNT, _LAYER_COUNT, _EPSILON = 768, 12, 12, 1e-6
_LAYER = TransformerLayer(_HEAD_COUNT, "gelu_tanh", _EPSILON)

MERGED_TOKEN_COUNTS = {7: 136, 9: 96}
"""By layer index, how many of the 196 tokens `MERGING_NETWORK` keeps. With fewer, captions and search get worse."""

type TokenHook = Callable[[int, Tensor, Tensor], tuple[Tensor, Tensor]]
"""Given a layer's index, replaces the tokens and the attention mask between that layer's attention and its MLP."""


def build_image_encoder(graph: Graph, hook: TokenHook | None = None) -> tuple[Tensor, Tensor]:
    """Return the image embedding (batch_size, 768) and the patch embeddings (batch_size, 196, 768)."""
    x = graph.create_image_input(224, *SYMMETRIC_NORMALIZATION)
    x = graph.conv("vision_model.embeddings.patch_embedding", x, stride=16, padded=False)
    x, mask = _apply_transformer(graph, "vision_model", graph.flatten_spatial(x), hook)
    patches = graph.layer_norm("vision_model.post_layernorm", x, _EPSILON)
    probe = graph.broadcast_constant(graph.weights["vision_model.head.probe"][0], like=patches)
    query, key, value = (
        graph.dense("vision_model.head.attention.in_proj_", source, slice(index * _WIDTH, (index + 1) * _WIDTH))
        for index, source in enumerate((probe, patches, patches))
    )
    x = graph.dense("vision_model.head.attention.out_proj", graph.attend(query, key, value, _HEAD_COUNT, mask))
    y = graph.layer_norm("vision_model.head.layernorm", x, _EPSILON)
    x = x + _LAYER.apply_mlp(graph, "vision_model.head.mlp", y)
    return graph.select_last_token(x), patches


def build_merging_encoder(graph: Graph) -> tuple[Tensor]:
    """Return an approximate image embedding (batch_size, 768). `graph` must be an `OpenVinoGraph`."""
    from video2text.backbones.openvino_runtime import get_calibration_path
    from video2text.backbones.token_merging import merge_tokens

    importance_weights = dict(np.load(get_calibration_path(MERGING_NETWORK, "importance")))

    def merge_scheduled_tokens(index: int, x: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        count = MERGED_TOKEN_COUNTS.get(index)
        return merge_tokens(x, mask, importance_weights[str(index)], count) if count else (x, mask)

    return build_image_encoder(graph, merge_scheduled_tokens)[:1]


def build_text_encoder(graph: Graph) -> tuple[Tensor]:
    """Return the text embedding (batch_size, 768). The encoder was trained to attend to padding, so none is masked."""
    x = graph.create_token_input("text_model.embeddings.token_embedding", SEQUENCE_LENGTH)
    x = graph.select_last_token(_apply_transformer(graph, "text_model", x)[0])
    return (graph.dense("text_model.head", graph.layer_norm("text_model.final_layer_norm", x, _EPSILON)),)


def _apply_transformer(graph: Graph, prefix: str, x: Tensor, hook: TokenHook | None = None) -> tuple[Tensor, Tensor]:
    """Return the last layer's tokens, and the last mask that `hook` returned."""
    x = x + graph.broadcast_constant(graph.weights[f"{prefix}.embeddings.position_embedding.weight"], like=x)
    mask = None
    for index in range(_LAYER_COUNT):
        layer_name = f"{prefix}.encoder.layers.{index}"
        x = _LAYER.add_attention_output(graph, layer_name, x, mask)
        if hook:
            x, mask = hook(index, x, mask)
        x = _LAYER.add_mlp_output(graph, layer_name, x)
    return x, mask


_REPOSITORY, _REVISION = "google/siglip-base-patch16-224", "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed"
TOKENIZER = HubFile(
    _REPOSITORY, _REVISION, "c6e405cb7c670d56636a9402c81023a55bc6c3c53d89cf02b92f5c5005bfe920", "tokenizer.json"
)
_WEIGHTS = HubFile(
    _REPOSITORY, _REVISION, "2c63cb7d1f2e95ba501893cbb8faeb4ea9a3af295498d35097126228659c2af8", companions=(TOKENIZER,)
)
NETWORK = Network("siglip", _WEIGHTS, build_image_encoder, is_quantized=True, is_transformer=True)
MERGING_NETWORK = replace(NETWORK, name="siglip_merging", build_graph=build_merging_encoder)
TEXT_NETWORK = Network("siglip_text", _WEIGHTS, build_text_encoder, is_quantized=True, is_transformer=True)
