"""Tokenize sentences and compute their embeddings."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from tokenizers import Tokenizer

from video2text.backbones import minilm, siglip, xclip
from video2text.backbones.pretrained_weights import HubFile
from video2text.backbones.runner import get_runner
from video2text.runtime.tensors import l2_normalize

_SIGLIP_PADDING_ID, _MINILM_PADDING_ID = 1, 0
_MINILM_CHUNK_SIZE = 256  # sentences; bounds the memory of the per-token embeddings


def tokenize_for_siglip(sentences: Sequence[str]) -> np.ndarray:
    """Return padded token ids of shape (sentence_count, 64)."""
    return _tokenize(siglip.TOKENIZER, siglip.SEQUENCE_LENGTH, _SIGLIP_PADDING_ID, sentences)


def embed_with_siglip(sentences: Sequence[str]) -> np.ndarray:
    """Return unit vectors of shape (sentence_count, 768), in the space of SigLIP's image embeddings."""
    return l2_normalize(get_runner(siglip.TEXT_NETWORK)(tokenize_for_siglip(sentences))[0])


def tokenize_for_xclip(sentences: Sequence[str]) -> np.ndarray:
    """Return token ids of shape (sentence_count, 32), padded with the end token."""
    return _tokenize(xclip.TOKENIZER, xclip.SEQUENCE_LENGTH, xclip.END_TOKEN_ID, sentences)


def embed_with_xclip(sentences: Sequence[str]) -> np.ndarray:
    """Return unit vectors of shape (sentence_count, 512), in the space of X-CLIP's video embeddings."""
    token_ids = tokenize_for_xclip(sentences)
    end_indices = (token_ids == xclip.END_TOKEN_ID).argmax(axis=1)
    return l2_normalize(get_runner(xclip.TEXT_NETWORK)(token_ids)[0][np.arange(len(token_ids)), end_indices])


def embed_with_minilm(sentences: Sequence[str]) -> np.ndarray:
    """Return unit vectors of shape (sentence_count, 384): the mean-pooled token embeddings."""
    token_ids = _tokenize(minilm.TOKENIZER, minilm.SEQUENCE_LENGTH, _MINILM_PADDING_ID, sentences)
    runner = get_runner(minilm.NETWORK)
    chunks = np.array_split(token_ids, -(-len(token_ids) // _MINILM_CHUNK_SIZE))
    sums = [(runner(chunk)[0] * (chunk != _MINILM_PADDING_ID)[..., None]).sum(axis=1) for chunk in chunks]
    return l2_normalize(np.concatenate(sums))


@cache
def load_tokenizer(hub_file: HubFile) -> Any:
    """Load a `tokenizer.json`. tokenizers 1.x requires `compile`; 0.23, which transformers pins, does not have it."""
    tokenizer: Any = Tokenizer.from_file(str(hub_file.fetch()))
    return tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer


def _tokenize(hub_file: HubFile, length: int, padding_id: int, sentences: Sequence[str]) -> np.ndarray:
    """Return token ids of shape (sentence_count, length). A truncated sentence keeps its end token."""
    rows = np.full((len(sentences), length), padding_id, np.int32)
    for row, sentence in zip(rows, sentences, strict=True):
        encoding = load_tokenizer(hub_file).encode(sentence)
        *token_ids, end_id = np.compress(encoding.attention_mask, encoding.ids)
        row[: len(token_ids) + 1] = [*token_ids[: length - 1], end_id]
    return rows
