"""Inception v3 (Szegedy et al., 2015), with torchvision's ImageNet weights."""

from video2text.backbones.graph import SYMMETRIC_NORMALIZATION, Graph, Network
from video2text.backbones.pretrained_weights import HubFile
from video2text.runtime.tensors import Tensor


def build_graph(graph: Graph) -> tuple[Tensor, Tensor]:
    """Return the pooled embedding (batch_size, 2048) and the last feature map (batch_size, 64, 2048)."""

    def apply_conv_block(name: str, x: Tensor, stride: int = 1, padded: bool = True) -> Tensor:
        return graph.activate("relu", graph.conv(f"{name}.conv", x, stride, padded, norm=(f"{name}.bn", 1e-3)))

    def apply_chain(name: str, x: Tensor, length: int) -> Tensor:
        for index in range(1, length + 1):
            x = apply_conv_block(f"{name}_{index}", x)
        return x

    def apply_parallel_pair(name: str, x: Tensor) -> list[Tensor]:
        return [apply_conv_block(f"{name}a", x), apply_conv_block(f"{name}b", x)]

    def concatenate_branches(block: str, x: Tensor, *branches: Tensor) -> Tensor:
        pooled = apply_conv_block(f"{block}.branch_pool", graph.pool("mean", x, 3, 1, padding=1))
        return graph.concatenate([apply_conv_block(f"{block}.branch1x1", x), *branches, pooled])

    def downsample_branches(x: Tensor, *branches: tuple[str, Tensor]) -> Tensor:
        return graph.concatenate(
            [*(apply_conv_block(name, y, 2, padded=False) for name, y in branches), graph.pool("max", x, 3, 2)]
        )

    x = apply_conv_block("Conv2d_1a_3x3", graph.create_image_input(299, *SYMMETRIC_NORMALIZATION), 2, padded=False)
    x = graph.pool("max", apply_conv_block("Conv2d_2b_3x3", apply_conv_block("Conv2d_2a_3x3", x, padded=False)), 3, 2)
    x = graph.pool("max", apply_conv_block("Conv2d_4a_3x3", apply_conv_block("Conv2d_3b_1x1", x), padded=False), 3, 2)
    for block in ("Mixed_5b", "Mixed_5c", "Mixed_5d"):
        x = concatenate_branches(
            block, x, apply_chain(f"{block}.branch5x5", x, 2), apply_chain(f"{block}.branch3x3dbl", x, 3)
        )
    x = downsample_branches(
        x, ("Mixed_6a.branch3x3", x), ("Mixed_6a.branch3x3dbl_3", apply_chain("Mixed_6a.branch3x3dbl", x, 2))
    )
    for block in ("Mixed_6b", "Mixed_6c", "Mixed_6d", "Mixed_6e"):
        x = concatenate_branches(
            block, x, apply_chain(f"{block}.branch7x7", x, 3), apply_chain(f"{block}.branch7x7dbl", x, 5)
        )
    x = downsample_branches(
        x,
        ("Mixed_7a.branch3x3_2", apply_chain("Mixed_7a.branch3x3", x, 1)),
        ("Mixed_7a.branch7x7x3_4", apply_chain("Mixed_7a.branch7x7x3", x, 3)),
    )
    for block in ("Mixed_7b", "Mixed_7c"):
        single = apply_parallel_pair(f"{block}.branch3x3_2", apply_chain(f"{block}.branch3x3", x, 1))
        double = apply_parallel_pair(f"{block}.branch3x3dbl_3", apply_chain(f"{block}.branch3x3dbl", x, 2))
        x = concatenate_branches(block, x, *single, *double)
    grid = graph.flatten_spatial(x)
    return graph.average_tokens(grid), grid


NETWORK = Network(
    "inception_v3",
    HubFile(
        "timm/inception_v3.tv_in1k",
        "393d84cc85c467d8fbc0dc81a65c04e87a32572c",
        "9c452c63a67fd03a38a78c401ba12d4be0e926df63c93403de3a29f6df20fefb",
    ),
    build_graph,
)
