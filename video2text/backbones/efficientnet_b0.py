"""EfficientNet-B0 (Tan and Le, 2019), with timm's ImageNet weights."""

from video2text.backbones.graph import IMAGENET_NORMALIZATION, Graph, Network
from video2text.backbones.pretrained_weights import HubFile
from video2text.runtime.tensors import Tensor

_STAGES = (1, 1), (2, 2), (2, 2), (3, 2), (3, 1), (4, 2), (1, 1)  # (block count, stride of the first block)


def build_graph(graph: Graph) -> tuple[Tensor, Tensor]:
    """Return the pooled embedding (batch_size, 1280) and the last feature map (batch_size, 49, 1280)."""

    def apply_conv_bn(prefix: str, name: str, norm: str, x: Tensor, stride: int = 1) -> Tensor:
        return graph.conv(prefix + name, x, stride, norm=(prefix + norm, 1e-5))

    def apply_silu(x: Tensor) -> Tensor:
        return graph.activate("silu", x)

    def apply_squeeze_excitation(prefix: str, x: Tensor) -> Tensor:
        squeezed = apply_silu(graph.conv(f"{prefix}se.conv_reduce", graph.global_average_pool(x)))
        return x * graph.activate("sigmoid", graph.conv(f"{prefix}se.conv_expand", squeezed))

    x = apply_silu(apply_conv_bn("", "conv_stem", "bn1", graph.create_image_input(224, *IMAGENET_NORMALIZATION), 2))
    x = apply_silu(apply_conv_bn("blocks.0.0.", "conv_dw", "bn1", x))
    x = apply_conv_bn("blocks.0.0.", "conv_pw", "bn2", apply_squeeze_excitation("blocks.0.0.", x))
    for stage, (block_count, stride) in enumerate(_STAGES[1:], start=1):
        for block in range(block_count):
            prefix = f"blocks.{stage}.{block}."
            y = apply_silu(apply_conv_bn(prefix, "conv_pw", "bn1", x))
            y = apply_silu(apply_conv_bn(prefix, "conv_dw", "bn2", y, 1 if block else stride))
            y = apply_conv_bn(prefix, "conv_pwl", "bn3", apply_squeeze_excitation(prefix, y))
            x = x + y if block else y
    grid = graph.flatten_spatial(apply_silu(apply_conv_bn("", "conv_head", "bn2", x)))
    return graph.average_tokens(grid), grid


NETWORK = Network(
    "efficientnet_b0",
    HubFile(
        "timm/efficientnet_b0.ra_in1k",
        "1b5383e5f79cc0f7fc067e372f8f26a5fa73f26a",
        "d569899762ea9b1384ee07f4af64805cf8caa1c55f9253ebb1080dc40e87a2cd",
    ),
    build_graph,
)
