"""Tokenizers, the vocabulary and n-grams."""
