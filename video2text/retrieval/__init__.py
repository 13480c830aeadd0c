"""The search index: indexing, ranking, corrections and clustering."""
