"""Beam search, logit filters and reranking."""
