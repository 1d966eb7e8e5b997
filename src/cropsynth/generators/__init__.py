"""Diffusion generators, their two training stages, and the drafts that they repaint."""
