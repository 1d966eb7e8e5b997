"""The steps that `adapt`, `train` and `evaluate` share: training and scoring a detector."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from cropsynth.data.types import Dataset
from cropsynth.errors import CropsynthError
from cropsynth.evaluation.detection import average_precision
from cropsynth.models.detector import Detector, train_detector
from cropsynth.quality.copies import find_copies
from cropsynth.runs.folder import Run, Step
from cropsynth.runs.progress import log


def fit_detector(run: Run, place: str, dataset: Dataset, seed: int, effort: float) -> Step:
    return run.step(
        place,
        (dataset, seed, effort),
        lambda f: train_detector(dataset, f, seed=seed, effort=effort),
    )


def score(model: Path, test: Dataset) -> dict[str, Any]:
    found = Detector.load(model).detect_files([sample.path for sample in test.samples])
    return average_precision(test, found)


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
