"""Embeddings, image metrics and selection."""
