"""Factorize a 3 × 3 convolution into low-rank 3 × 1 and 1 × 3 convolutions.

The factorization is a truncated SVD, weighted by the gradient of the network's normalized embedding. For VGG16, its
loss of cosine similarity is one ninth of the unweighted SVD's.
"""

from collections.abc import Mapping

import numpy as np

from video2text.backbones.graph import Network
from video2text.runtime.keras_backend import import_keras

_WHITENING_ITERATIONS = 3


def factorize_convolutions(network: Network, ranks: Mapping[str, int], images: np.ndarray) -> dict[str, np.ndarray]:
    """Return the kernels `NAME/down` (rank, inputs, 3, 1) and `NAME/across` (outputs, rank, 1, 3) of each layer."""
    import_keras()
    import tensorflow as tf

    from video2text.backbones.keras_graph import build_keras_model

    model, generator, image_gradients = build_keras_model(network), np.random.default_rng(0), []
    kernels = [model.get_layer(name).kernel for name in ranks]
    for image in images:
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch([kernel.value for kernel in kernels])
            embedding = tf.math.l2_normalize(model(image[None])[0])
        direction = generator.standard_normal(embedding.shape, np.float32)
        gradients = tape.gradient(embedding, kernels, direction)
        image_gradients.append([_unfold_kernel(gradient.numpy()) for gradient in gradients])

    factors = {}
    for (name, rank), kernel, gradients in zip(ranks.items(), kernels, zip(*image_gradients, strict=True), strict=True):
        left, right = _compute_whitening(np.stack(gradients))
        weighted_kernel = np.linalg.inv(left) @ _unfold_kernel(kernel.numpy()) @ np.linalg.inv(right)
        across, singular_values, down = np.linalg.svd(weighted_kernel)
        # A random rotation equalizes the channels' variances. Without it, int8 causes banding in smooth images.
        rotation = np.linalg.qr(generator.standard_normal((rank, rank))).Q * np.sqrt(singular_values[:rank])
        down, across = rotation @ down[:rank] @ right, left @ across[:, :rank] @ rotation.T
        factors[f"{name}/down"] = down.reshape(rank, -1, 3, 1)
        factors[f"{name}/across"] = across.reshape(-1, 1, 3, rank).transpose(0, 3, 1, 2)
    return {name: factor.astype(np.float16) for name, factor in factors.items()}


def _unfold_kernel(kernel: np.ndarray) -> np.ndarray:
    """Reshape a Keras kernel (rows, columns, inputs, outputs) to (outputs × columns, inputs × rows)."""
    return kernel.transpose(3, 1, 2, 0).reshape(kernel.shape[3] * 3, -1)


def _compute_whitening(gradients: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return matrices such that `left @ gradient @ right` has isotropic covariance on both axes."""
    gradients = gradients / np.linalg.norm(gradients, axis=(1, 2), keepdims=True) ** 0.5  # damps outlier images
    right = _compute_inverse_covariance_root(gradients)
    for _ in range(_WHITENING_ITERATIONS):
        left = _compute_inverse_covariance_root((gradients @ right).mT)
        right = _compute_inverse_covariance_root(left @ gradients)
    return left, right


def _compute_inverse_covariance_root(matrices: np.ndarray) -> np.ndarray:
    rows = matrices.reshape(-1, matrices.shape[-1]).astype(np.float64)
    eigenvalues, eigenvectors = np.linalg.eigh(rows.T @ rows)
    return eigenvectors / np.sqrt(eigenvalues.clip(0) / eigenvalues.mean() + 1e-5) @ eigenvectors.T
