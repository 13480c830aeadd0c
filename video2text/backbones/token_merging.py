"""Merge a vision transformer's similar tokens, in an OpenVINO model, so that its later layers have fewer to transform.

Unlike ToMe (Bolya et al., 2023), it weights each token by a linear estimate of its importance to the embedding, which
`scripts/token_importance.py` fits. That halves the error.
"""

import numpy as np
from openvino import opset15 as op

from video2text.backbones.openvino_graph import MASKED_LOGIT, get_axis_size
from video2text.runtime.tensors import Tensor

_NORM_SCALE = np.float32(16)  # keeps the squared norms of outlier tokens within the range of float16


def merge_tokens(x: Tensor, mask: Tensor, importance_weights: np.ndarray, count: int) -> tuple[Tensor, Tensor]:
    """Cluster each sequence's tokens, and replace each cluster with its weighted mean.

    Args:
        x: Shape (batch_size, token_count, channels).
        mask: The previous call's, or None.
        importance_weights: Shape (channels,). Maps a standardized token to the logarithm of its importance.
        count: The number of clusters.

    Returns:
        The merged tokens, of shape (batch_size, count, channels), and an additive mask for `Graph.attend`, of shape
        (batch_size, 1, 1, count): the logarithm of the number of patches in each.
    """
    log_sizes = op.constant(np.zeros((1, 1, get_axis_size(x, 1)), np.float32)) if mask is None else op.squeeze(mask, 1)
    standardized = op.mvn(x, [-1], True, 1e-6, "inside_sqrt")
    log_weights = op.matmul(importance_weights[None], standardized, False, True) + log_sizes
    is_member = _cluster_tokens(standardized, log_weights, count)
    weights = op.softmax(op.select(is_member, log_weights, np.float32(MASKED_LOGIT)), 2)
    sizes = op.matmul(op.exp(log_sizes), op.convert(is_member, np.float32), False, True)
    return _average_tokens(x, weights), op.unsqueeze(op.log(sizes), 1)


def _average_tokens(x: Tensor, weights: Tensor) -> Tensor:
    """Return weighted means, rescaled to the mean norm. Later layers would change a shorter vector too much."""
    x = x * op.constant(1 / _NORM_SCALE)
    norms = op.matmul(weights, op.reduce_l2(x, [2], keep_dims=True), False, False) * op.constant(_NORM_SCALE)
    return op.normalize_l2(op.matmul(weights, x, False, False), np.array([2]), 1e-6, "max") * norms


def _cluster_tokens(standardized: Tensor, log_weights: Tensor, count: int) -> Tensor:
    """Return whether each of `count` clusters has each token, with shape (batch_size, count, token_count).

    The centers are the tokens with the highest product of weight and distance to the nearest token of higher weight
    (Rodriguez and Laio, 2014). Each other token joins the nearest center.
    """
    token_count, width = get_axis_size(standardized, 1), get_axis_size(standardized, 2)
    products = op.matmul(standardized, standardized, False, True) * op.constant(np.float32(-1 / width))
    # Cosine distances. The negative diagonal keeps a center in its own cluster even if another center is equal to it.
    distances = products + op.constant(1 - np.eye(token_count, dtype=np.float32))
    has_higher_weight = op.greater(log_weights, op.transpose(log_weights, [0, 2, 1]))
    separations = op.reduce_min(op.select(has_higher_weight, distances, np.float32(-MASKED_LOGIT)), [2])
    centers = op.topk(separations * op.softmax(op.squeeze(log_weights, 1), 1), count, 1, "max", "none").output(1)
    nearest_centers = op.topk(op.gather(distances, centers, 1, 1), 1, 1, "min", "none").output(1)
    return op.equal(nearest_centers, np.arange(count, dtype=np.int32)[:, None])
