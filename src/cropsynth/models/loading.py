"""Opening a stored model of either kind."""

from pathlib import Path

from cropsynth.data.files import read_json
from cropsynth.models.classifier import Classifier
from cropsynth.models.detector import Detector

__all__ = ["Classifier", "Detector", "load_model"]


def load_model(folder: Path) -> Detector | Classifier:
    classifies = read_json(folder / "model.json")["task"] == "classes"
    return Classifier.load(folder) if classifies else Detector.load(folder)
