"""Scores for detectors and classifiers."""
