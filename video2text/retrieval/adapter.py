"""Adapt SigLIP's image embeddings to text queries when they are indexed, so that a query stays one matrix product.

`scripts/build_search_adapter.py` trains the adapter. Indexes store its outputs, so new weights need a migration.
"""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from video2text.runtime.tensors import l2_normalize

ADAPTER_PATH = Path(__file__).with_name("adapter.npz")

_RESIDUAL_WEIGHT = 0.3  # of the input embedding, which preserves the concepts that the training captions lack
_INVERSE_TEMPERATURE = 45


@dataclass(frozen=True)
class SearchAdapter:
    """A linear map that was trained contrastively on video frames and their captions, and a hubness correction.

    Attributes:
        image_mean: The mean of the training frames' unit embeddings, shape (768,).
        kernel: Shape (768, 768).
        scale: A scalar that gives the map's normalized outputs the score variance of SigLIP's embeddings.
        query_bank: The text embeddings of typical queries, shape (query_count, 768).
        query_offsets: How much higher each of those queries scores on the training frames than the mean query does.
    """

    image_mean: np.ndarray
    kernel: np.ndarray
    scale: np.ndarray
    query_bank: np.ndarray
    query_offsets: np.ndarray

    def adapt_embeddings(self, image_embeddings: np.ndarray) -> np.ndarray:
        """Map (shot_count, 768) unit image embeddings to rows whose product with a text embedding is the score."""
        projections = self.scale * l2_normalize((image_embeddings - self.image_mean) @ self.kernel)
        return self.subtract_hubness((1 - _RESIDUAL_WEIGHT) * projections + _RESIDUAL_WEIGHT * image_embeddings)

    def subtract_hubness(self, embeddings: np.ndarray) -> np.ndarray:
        """Lower the scores of rows that match many queries of the bank, such as slides and talking heads.

        Every sentence has about the same component along the mean query, so moving a row in that direction offsets all
        of its scores.
        """
        hubness = compute_log_mean_exp(embeddings @ self.query_bank.T - self.query_offsets)
        mean_query = self.query_bank.mean(axis=0)
        return embeddings - np.outer(hubness, mean_query / (mean_query @ mean_query))


def compute_log_mean_exp(scores: np.ndarray) -> np.ndarray:
    """Return a smooth maximum of each row of cosine similarities."""
    return np.asarray(np.log(np.exp(_INVERSE_TEMPERATURE * scores).mean(axis=1)) / _INVERSE_TEMPERATURE)


@cache
def load_search_adapter() -> SearchAdapter:
    with np.load(ADAPTER_PATH) as arrays:
        return SearchAdapter(**{name: array.astype(np.float32) for name, array in arrays.items()})
