"""Fit the linear estimates of a SigLIP token's importance that `backbones.token_merging` clusters by.

A token's importance is its norm times that of the unit embedding's gradient, along a random direction, with respect to
it. Only its ratio to the other tokens of the same image matters.
"""

import numpy as np
from sklearn.linear_model import Ridge
from sklearn.preprocessing import scale

from video2text.backbones import siglip
from video2text.backbones.pretrained_weights import PretrainedWeights
from video2text.runtime.keras_backend import import_keras
from video2text.runtime.tensors import Tensor

_RIDGE_ALPHA = 300.0


def fit_importance_weights(images: np.ndarray) -> dict[str, np.ndarray]:
    """Return the `importance_weights` of `merge_tokens`, by the index of each layer that merges tokens."""
    keras = import_keras()
    import tensorflow as tf

    from video2text.backbones.keras_graph import KerasGraph

    layer_tokens = []

    def record_tokens(index: int, x: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        if index in siglip.MERGED_TOKEN_COUNTS:
            layer_tokens.append(x)
        return x, mask

    graph = KerasGraph(PretrainedWeights(siglip.NETWORK.weights.fetch()), "float32")
    embedding, _ = siglip.build_image_encoder(graph, record_tokens)
    model, generator, samples = keras.Model(graph.input, [embedding, *layer_tokens]), np.random.default_rng(0), []
    for image in images:
        with tf.GradientTape() as tape:
            embedding, *tokens = model(image[None])
            embedding = tf.math.l2_normalize(embedding)
        gradients = tape.gradient(embedding, tokens, generator.standard_normal(embedding.shape, np.float32))
        samples.append([_create_samples(x[0].numpy(), g[0].numpy()) for x, g in zip(tokens, gradients, strict=True)])

    weights = {}
    for index, layer_samples in zip(siglip.MERGED_TOKEN_COUNTS, zip(*samples, strict=True), strict=True):
        features, targets = map(np.concatenate, zip(*layer_samples, strict=True))
        weights[str(index)] = Ridge(_RIDGE_ALPHA, fit_intercept=False).fit(features, targets).coef_.astype(np.float32)
    return weights


def _create_samples(tokens: np.ndarray, gradients: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return one image's standardized tokens and their log-importances, both without their mean over the image."""
    features = scale(tokens.astype(float), axis=1)
    targets = np.log(np.linalg.norm(tokens, axis=1) * np.linalg.norm(gradients, axis=1))
    return features - features.mean(axis=0), targets - targets.mean()
