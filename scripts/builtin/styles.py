"""Train with a token for each data set's style.

The tokens keep MSR-VTT's "is talking about" and VATEX's "demonstrates how to" from becoming defaults, while the model
still learns their words and subjects. Some of the plain, COCO and MSVD examples get no token. The final model is that
mixture, moved slightly toward COCO and MSVD, as the plain captions outnumber theirs.
"""

import numpy as np

import video2text
from builtin.sources import STYLES
from video2text.models.trained_model import Weights
from video2text.runtime.keras_backend import import_keras

STYLED_ARCHITECTURE = "styled_recall"
_FINAL_STYLE_WEIGHTS = {"coco": 0.2, "msvd": 0.15}
_STYLE_SCALE = 4.0  # with Adam, a larger input makes the style's weights converge sooner


def register_styled_architecture() -> None:
    layers = import_keras().layers
    from video2text.models.architectures.base import Tensors
    from video2text.models.architectures.recall import Recall

    @video2text.register_architecture(STYLED_ARCHITECTURE)
    class StyledRecall(Recall):
        input_names = "features", "style"

        def create_layers(self) -> None:
            super().create_layers()
            self.style_gates = layers.Dense(4 * self.config.units, use_bias=False, kernel_initializer="zeros")
            self.style_outputs = layers.Dense(self.config.embedding, use_bias=False, kernel_initializer="zeros")

        def encode(self, inputs: Tensors) -> tuple[Tensors, Tensors]:
            state, context = super().encode(inputs)
            style = inputs["style"][:, 0] * _STYLE_SCALE
            context["gate_bias"] += self.style_gates(style)
            context["output_bias"] += self.style_outputs(style)
            return state, context


def fold_style_weights(weights: Weights) -> Weights:
    """Return the weights of the `recall` model that equals the styled one with the final style."""
    style = _STYLE_SCALE * np.array([_FINAL_STYLE_WEIGHTS.get(name, 0) for name in STYLES], np.float32)
    folded = {name: array for name, array in weights.items() if not name.startswith("style_")}
    for layer, style_layer in ("gate_projection", "style_gates"), ("output_bias_projection", "style_outputs"):
        folded[f"{layer}/bias"] = weights[f"{layer}/bias"] + style @ weights[f"{style_layer}/kernel"]
    return folded
