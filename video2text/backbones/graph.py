"""The operations in which the pretrained networks are defined.

A network is defined once, as a function of a `Graph`. `KerasGraph` builds it as a Keras model, for GPUs.
`OpenVinoGraph` builds it as an OpenVINO model, for the CPU, without importing TensorFlow.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

import numpy as np

from video2text.backbones.pretrained_weights import HubFile, PretrainedWeights
from video2text.runtime.tensors import Tensor

type Activation = Literal["relu", "silu", "sigmoid", "gelu", "gelu_tanh", "gelu_sigmoid"]

GELU_SIGMOID_SLOPE = 1.702
"""The activation "gelu_sigmoid" is `x * sigmoid(1.702 * x)`, which CLIP calls QuickGELU."""

# Per-channel (mean, standard deviation) of RGB values in [0, 1].
IMAGENET_NORMALIZATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
SYMMETRIC_NORMALIZATION = (0.5, 0.5, 0.5), (0.5, 0.5, 0.5)


class Graph(Protocol):
    """A model builder. Its tensors support `+` and `*`.

    A layer's `name` is its name in the publisher's checkpoint, which also determines its sizes. A *feature map* has a
    batch, a channel and two spatial axes, in an order that depends on the implementation. A *sequence* has shape
    (batch_size, token_count, channels).
    """

    weights: PretrainedWeights

    def create_image_input(
        self, size: int, mean: Sequence[float], std: Sequence[float], frame_count: int | None = None
    ) -> Tensor:
        """Declare the model's input as uint8 RGB images of shape (batch_size, size, size, 3).

        Args:
            size: Height and width in pixels.
            mean: Per-channel mean, for pixel values scaled to [0, 1].
            std: Per-channel standard deviation, on the same scale.
            frame_count: If given, the input is clips of shape (batch_size, frame_count, size, size, 3), and the
                result's batch axis holds their frames in order.

        Returns:
            The standardized images, as a feature map.
        """

    def create_token_input(self, name: str, length: int) -> Tensor:
        """Declare the model's input as int32 token ids of shape (batch_size, length).

        Returns:
            The ids' rows of the embedding layer `name`: (batch_size, length, channels).
        """

    def create_padding_mask(self) -> Tensor:
        """Return a mask for `attend`, of shape (batch_size, 1, 1, length), that excludes input tokens with id 0."""

    def create_causal_mask(self, length: int) -> Tensor:
        """Return a mask for `attend`, of shape (1, 1, length, length), that excludes each query's later tokens."""

    def conv(
        self, name: str, x: Tensor, stride: int = 1, padded: bool = True, norm: tuple[str, float] | None = None
    ) -> Tensor:
        """Apply a convolution, which is depthwise if its kernel has one input channel.

        Args:
            name: The layer's name.
            x: A feature map.
            stride: The stride on both spatial axes.
            padded: Whether to pad each side with `kernel_size // 2` zeros.
            norm: Name and epsilon of the following batch normalization layer, which is folded into the kernel.

        Returns:
            A feature map.
        """

    def dense(self, name: str, x: Tensor, rows: slice = slice(None)) -> Tensor:
        """Apply a fully connected layer.

        Args:
            name: The layer's name.
            x: Shape (..., input_channels).
            rows: The output channels to compute, for a checkpoint that packs several projections into one kernel.

        Returns:
            Shape (..., output_channels).
        """

    def layer_norm(self, name: str, x: Tensor, epsilon: float) -> Tensor:
        """Apply layer normalization over the last axis."""

    def activate(self, kind: Activation, x: Tensor) -> Tensor:
        """Apply an elementwise activation function."""

    def pool(self, kind: Literal["max", "mean"], x: Tensor, size: int, stride: int, padding: int = 0) -> Tensor:
        """Pool a feature map over `size` × `size` windows. Padded positions count as zeros."""

    def global_average_pool(self, x: Tensor) -> Tensor:
        """Average a feature map over its spatial axes, which keep length 1."""

    def concatenate(self, feature_maps: Sequence[Tensor]) -> Tensor:
        """Concatenate feature maps along the channel axis."""

    def flatten_spatial(self, x: Tensor) -> Tensor:
        """Reshape a feature map to a sequence (batch_size, height × width, channels), in row-major order."""

    def flatten(self, x: Tensor) -> Tensor:
        """Reshape a feature map to (batch_size, channels × height × width), in PyTorch's order."""

    def reshape(self, x: Tensor, shape: Sequence[int]) -> Tensor:
        """Reshape a sequence in row-major order. `shape` includes the batch axis, as -1."""

    def concatenate_tokens(self, sequences: Sequence[Tensor]) -> Tensor:
        """Concatenate sequences along the token axis."""

    def slice_tokens(self, x: Tensor, start: int, stop: int) -> Tensor:
        """Return `x[:, start:stop]` of a sequence."""

    def average_tokens(self, x: Tensor) -> Tensor:
        """Average a sequence over its tokens, to shape (batch_size, channels)."""

    def select_last_token(self, x: Tensor) -> Tensor:
        """Return the last token of a sequence, with shape (batch_size, channels)."""

    def broadcast_constant(self, values: np.ndarray, like: Tensor) -> Tensor:
        """Return `values` (token_count, channels) as a sequence with the batch size of the sequence `like`."""

    def attend(self, query: Tensor, key: Tensor, value: Tensor, head_count: int, mask: Tensor = None) -> Tensor:
        """Apply multi-head scaled dot-product attention.

        Args:
            query: Shape (batch_size, query_count, channels).
            key: Shape (batch_size, key_count, channels).
            value: Shape (batch_size, key_count, channels).
            head_count: A divisor of `channels`.
            mask: The result of `create_padding_mask` or `create_causal_mask`, or None.

        Returns:
            Shape (batch_size, query_count, channels).
        """


@dataclass(frozen=True)
class Network:
    """A pretrained network: its architecture and its weights."""

    name: str
    weights: HubFile
    build_graph: Callable[[Graph], Sequence[Tensor]]
    """Adds the layers to a graph, and returns the output tensors."""
    is_quantized: bool = False
    """Whether it runs in int8 on x86, with activation ranges from `calibration/`."""
    is_transformer: bool = False
    """Whether it consists of many small layers, so that the time to load it depends on their number."""
    calibration_name: str | None = None
    """The network whose files in `calibration/` it shares. By default it has its own."""
    precision: str | None = None
    """OpenVINO's precision for the float layers. None selects the CPU's fastest."""
    vnni_only_factors: tuple[str, ...] = ()
    """Convolutions that are factorized only with VNNI. Without it, they run whole, to offset Winograd's error."""
