"""Detectors and classifiers."""
