"""The steps that several verbs share: training and scoring a detector."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from cropsynth.data.types import Dataset
from cropsynth.errors import CropsynthError
from cropsynth.evaluation.detection import average_precision
from cropsynth.image_quality.copies import find_copies
from cropsynth.models.detector import Detector
from cropsynth.models.detector_training import train_detector, untrained
from cropsynth.runs.folder import Run, Step
from cropsynth.runs.progress import log


def require_model(dataset: Dataset, model: str) -> None:
    """A missing extra or missing weights show now, and not after minutes of work."""
    untrained(dataset, model, 0)


def model_in(run: Run, model: str) -> str:
    """A run keeps the default that it began with, so that all of its models compare."""
    name, sign, weights = model.partition("=")
    return f"large{sign}{weights}" if name == "default" and run.first_format < 3 else model


def fit_detector(
    run: Run, place: str, dataset: Dataset, model: str, seed: int, effort: float
) -> Step:
    return run.step(
        place,
        (dataset, model, seed, effort),
        lambda f: train_detector(dataset, f, seed=seed, effort=effort, model=model_in(run, model)),
    )


def score(model: Path | Detector, test: Dataset) -> dict[str, Any]:
    detector = Detector.load(model) if isinstance(model, Path) else model
    found = detector.label([sample.path for sample in test.samples])
    return average_precision(test, [sample.objects for sample in found.samples], detector.task)


def unseen(test: Dataset, seen: Sequence[Path]) -> tuple[Dataset, list[str]]:
    """The test images that training never saw, and the names of the others."""
    copies = find_copies([sample.path for sample in test.samples], seen)
    kept = [sample for sample in test.samples if sample.path not in copies]
    if not any(len(sample.objects) for sample in kept):
        raise CropsynthError(
            "every labelled test image is also a training or target image; "
            "give test images that the model will not see"
        )
    if copies:
        log.warning(
            "%d test images are also training or target images, and are not scored", len(copies)
        )
    return test.with_samples(kept), [path.name for path in copies]
