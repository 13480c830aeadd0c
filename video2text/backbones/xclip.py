"""X-CLIP B/32 (Ni et al., 2022): video and text encoders with a shared embedding space, trained on Kinetics-400.

The prompt generator is omitted. It adapts a text embedding to each video, so its result could not be indexed.
"""

from dataclasses import replace

from video2text.backbones.graph import IMAGENET_NORMALIZATION, Graph, Network
from video2text.backbones.pretrained_weights import HubFile
from video2text.backbones.transformer import TransformerLayer
from video2text.runtime.tensors import Tensor

FRAME_COUNT, HALF_RATE_FRAME_COUNT, IMAGE_SIZE = 8, 4, 224
SEQUENCE_LENGTH = 32  # the checkpoint allows 77 tokens; attention is causal, so a shorter text gives the same result
END_TOKEN_ID = 49407
_VISION_WIDTH, _VISION_HEAD_COUNT, _PATCH_SIZE = 768, 12, 32
_PATCH_COUNT = (IMAGE_SIZE // _PATCH_SIZE) ** 2
_TOKEN_COUNT = 1 + _PATCH_COUNT
_WIDTH, _HEAD_COUNT, _LAYER_COUNT, _EPSILON = 512, 8, 12, 1e-5
_LAYER = TransformerLayer(_HEAD_COUNT, "gelu_sigmoid", _EPSILON)
_VISION_LAYER = replace(_LAYER, head_count=_VISION_HEAD_COUNT)


def build_video_encoder(graph: Graph) -> tuple[Tensor, Tensor]:
    """Return the frame embeddings (batch_size, 8, 512) and the patch embeddings (batch_size, 8, 49, 768).

    The frame embeddings are the outputs of the multi-frame integration transformer. Their mean is the video embedding.
    """
    x = _encode_frames(graph, FRAME_COUNT, _TOKEN_COUNT)
    patches = graph.layer_norm("prompts_visual_layernorm", graph.slice_tokens(x, 1, _TOKEN_COUNT), _EPSILON)
    frames = _integrate_frames(graph, graph.slice_tokens(x, 0, 1))
    return frames, graph.reshape(patches, (-1, FRAME_COUNT, _PATCH_COUNT, _VISION_WIDTH))


def build_half_rate_encoder(graph: Graph) -> tuple[Tensor]:
    """Return the frame embeddings (batch_size, 8, 512) of clips of four frames.

    They are exactly those of the clip with each frame repeated, as repeating every key does not change the cross-frame
    attention.
    """
    class_tokens = _encode_frames(graph, HALF_RATE_FRAME_COUNT, 1)
    repeat_count = FRAME_COUNT // HALF_RATE_FRAME_COUNT
    return (_integrate_frames(graph, graph.concatenate_tokens([class_tokens] * repeat_count)),)


def build_text_encoder(graph: Graph) -> tuple[Tensor]:
    """Return the projected token embeddings (batch_size, 32, 512). The end token's is the text embedding."""
    x = graph.create_token_input("text_model.embeddings.token_embedding", SEQUENCE_LENGTH)
    position_embeddings = graph.weights["text_model.embeddings.position_embedding.weight"][:SEQUENCE_LENGTH]
    x = x + graph.broadcast_constant(position_embeddings, like=x)
    mask = graph.create_causal_mask(SEQUENCE_LENGTH)
    for index in range(_LAYER_COUNT):
        x = _LAYER.apply(graph, f"text_model.encoder.layers.{index}", x, mask)
    return (graph.dense("text_projection", graph.layer_norm("text_model.final_layer_norm", x, _EPSILON)),)


def _encode_frames(graph: Graph, frame_count: int, output_token_count: int) -> Tensor:
    """Return each frame's leading tokens: (batch_size × frame_count, output_token_count, 768)."""
    x = graph.create_image_input(IMAGE_SIZE, *IMAGENET_NORMALIZATION, frame_count=frame_count)
    x = graph.flatten_spatial(graph.conv("vision_model.embeddings.patch_embedding", x, _PATCH_SIZE, padded=False))
    class_token = graph.broadcast_constant(graph.weights["vision_model.embeddings.class_embedding"][None], like=x)
    x = graph.concatenate_tokens([class_token, x])
    x = x + graph.broadcast_constant(graph.weights["vision_model.embeddings.position_embedding.weight"], like=x)
    x = graph.layer_norm("vision_model.pre_layernorm", x, _EPSILON)
    for index in range(_LAYER_COUNT):
        token_count = output_token_count if index == _LAYER_COUNT - 1 else _TOKEN_COUNT
        x = _apply_cross_frame_layer(graph, f"vision_model.encoder.layers.{index}", x, frame_count, token_count)
    return x


def _integrate_frames(graph: Graph, class_tokens: Tensor) -> Tensor:
    frames = graph.reshape(class_tokens, (-1, FRAME_COUNT, _VISION_WIDTH))
    frames = graph.dense("visual_projection", graph.layer_norm("vision_model.post_layernorm", frames, _EPSILON))
    y = frames + graph.broadcast_constant(graph.weights["mit.position_embedding"][0], like=frames)
    return frames + _LAYER.apply(graph, "mit.encoder.layers.0", y)


def _apply_cross_frame_layer(graph: Graph, layer: str, x: Tensor, frame_count: int, token_count: int) -> Tensor:
    """Transform each frame's first `token_count` tokens, which also attend to a message token from all frames."""
    class_tokens = graph.reshape(graph.slice_tokens(x, 0, 1), (-1, frame_count, _VISION_WIDTH))
    messages = graph.dense(f"{layer}.message_fc", class_tokens)
    y = graph.layer_norm(f"{layer}.message_ln", messages, _EPSILON)
    messages = messages + _VISION_LAYER.apply_attention(graph, f"{layer}.message_attn", y)
    y = graph.concatenate_tokens([x, graph.reshape(messages, (-1, 1, _VISION_WIDTH))])
    y = graph.layer_norm(f"{layer}.layer_norm1", y, _EPSILON)
    attended = _VISION_LAYER.apply_attention(graph, f"{layer}.self_attn", y, query_count=token_count)
    return _VISION_LAYER.add_mlp_output(graph, layer, graph.slice_tokens(x, 0, token_count) + attended)


_REPOSITORY, _REVISION = "microsoft/xclip-base-patch32", "a2e27a78a2b5d802e894b8a1ef14f3a8ce490963"
TOKENIZER = HubFile(
    _REPOSITORY, _REVISION, "a75dc79c6ec004a7e2d346c20e0af8d29aa2b251ea356964718aef8b8f052e80", "tokenizer.json"
)
_WEIGHTS = HubFile(
    _REPOSITORY, _REVISION, "abf286e8cdd0612761c3e42d3a55eca998382dfa67a04a0f3fdcdfa4f150cdbb", companions=(TOKENIZER,)
)
NETWORK = Network("xclip", _WEIGHTS, build_video_encoder, is_quantized=True, is_transformer=True)
HALF_RATE_NETWORK = replace(
    NETWORK, name="xclip_half_rate", build_graph=build_half_rate_encoder, calibration_name=NETWORK.name
)
TEXT_NETWORK = Network("xclip_text", _WEIGHTS, build_text_encoder)
