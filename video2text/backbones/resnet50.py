"""ResNet-50 (He et al., 2015), with timm's ImageNet weights."""

from video2text.backbones.graph import IMAGENET_NORMALIZATION, Graph, Network
from video2text.backbones.pretrained_weights import HubFile
from video2text.runtime.tensors import Tensor

_EPSILON = 1e-5


def build_graph(graph: Graph) -> tuple[Tensor, Tensor]:
    """Return the pooled embedding (batch_size, 2048) and the last feature map (batch_size, 49, 2048)."""

    def apply_conv_bn(prefix: str, index: int, x: Tensor, stride: int = 1) -> Tensor:
        return graph.conv(f"{prefix}conv{index}", x, stride, norm=(f"{prefix}bn{index}", _EPSILON))

    x = graph.activate("relu", apply_conv_bn("", 1, graph.create_image_input(224, *IMAGENET_NORMALIZATION), 2))
    x = graph.pool("max", x, 3, 2, padding=1)
    for stage, block_count in enumerate((3, 4, 6, 3), start=1):
        for block in range(block_count):
            prefix = f"layer{stage}.{block}."
            stride = 2 if stage > 1 and block == 0 else 1
            y = graph.activate("relu", apply_conv_bn(prefix, 1, x))
            y = graph.activate("relu", apply_conv_bn(prefix, 2, y, stride))
            if block == 0:
                x = graph.conv(f"{prefix}downsample.0", x, stride, norm=(f"{prefix}downsample.1", _EPSILON))
            x = graph.activate("relu", apply_conv_bn(prefix, 3, y) + x)
    grid = graph.flatten_spatial(x)
    return graph.average_tokens(grid), grid


NETWORK = Network(
    "resnet50",
    HubFile(
        "timm/resnet50.a1_in1k",
        "767268603ca0cb0bfe326fa87277f19c419566ef",
        "773525d5821de224f8f30c33377b7a795d7863e08522698200d3217d3f2a41bb",
    ),
    build_graph,
)
