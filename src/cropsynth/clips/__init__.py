"""Prompts, video models, frame filtering and curation."""
