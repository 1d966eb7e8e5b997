"""Training any detector, for a number of steps that does not depend on the dataset's size."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor

from cropsynth.data import augment
from cropsynth.data.types import Dataset
from cropsynth.models import shaper
from cropsynth.models.detector import Detector, stored_side
from cropsynth.runs.device import place, to_tensor
from cropsynth.runs.progress import log
from cropsynth.runs.training import Schedule, fit
from cropsynth.runs.weights import Origin, load_tensors, save_tensors, seeded

OBJECT_PIXELS, SIDE_LIMITS = 40, (160, 8192)
STEPS, SHAPE_STEPS = 500, {"keypoints": 900, "masks": 400}
ZOOM_RANGE, COLOUR_JITTER = 0.35, 0.6


def untrained(dataset: Dataset, model: str, seed: int) -> Detector:
    """`model` is a name, perhaps followed by `=` and its weights or the word `random`."""
    name, _, weights = model.partition("=")
    origin = Origin(pretrained=False) if weights == "random" else Origin(True, weights or None)
    side = augment.working_side(augment.relative_side(dataset.samples), OBJECT_PIXELS, SIDE_LIMITS)
    with seeded(seed):
        return Detector.build(
            "small" if name == "default" else name, dataset.task, dataset, side, origin
        )


def train_detector(
    dataset: Dataset,
    folder: Path,
    *,
    seed: int,
    effort: float,
    model: str = "default",
    error: Callable[[Detector], float] | None = None,
) -> None:
    """Train and save into `folder`. `dataset` has only the labels of its task.

    `error` chooses among checkpoints. Without it the last is kept: the learning rate has reached
    zero by then, and held-out source or generated images would say little about the target.
    """
    detector = untrained(dataset, model, seed)
    network, side = detector.network, detector.side
    load = augment.cached_loader(dataset.samples, stored_side(side))
    if not detector.origin.pretrained:
        log.warning(
            "%s starts from random weights, and needs a far higher --effort", detector.model
        )

    def box_loss(_: Any, random: np.random.Generator) -> Tensor:
        crops, labels = [], []
        for index in random.integers(len(dataset), size=network.batch).tolist():
            pixels, objects = load(index)
            zoom = side / max(pixels.shape) * np.exp(random.uniform(-ZOOM_RANGE, ZOOM_RANGE))
            objects = objects.boxes_only() if detector.shaper else objects
            crop, objects = augment.random_crop(
                pixels, objects, zoom, network.crop, random, dataset.flip_idx
            )
            crops.append(
                augment.jitter_colour(augment.jitter_sharpness(crop, random), COLOUR_JITTER, random)
            )
            labels.append(objects)
        return network.loss(to_tensor(crops), labels)

    if (weights := folder / "model.safetensors").exists():
        network.load_state_dict(load_tensors(weights))
        place(network)
    else:
        boxes_alone = replace(detector, task="boxes", shaper=None) if detector.shaper else detector
        validate = partial(error, boxes_alone) if error else None
        schedule = Schedule(STEPS, network.rate).times(effort)
        fit(network, box_loss, schedule, folder, seed=seed, title="detector", validate=validate)
        if detector.shaper:  # A kill while the shapes train must not lose the boxes.
            save_tensors(weights, network.state_dict())

    if detector.shaper:
        shapes = detector.shaper.network
        sample = shaper.batch_sampler(dataset, shapes.size, COLOUR_JITTER)

        def shape_loss(model: Any, random: np.random.Generator) -> Tensor:
            crops, answers = sample(random)
            return shaper.shape_loss(model(crops), answers)

        fit(
            shapes,
            shape_loss,
            Schedule(SHAPE_STEPS[detector.task], shapes.rate).times(effort),
            folder / "shapes",
            seed=seed,
            title=detector.task,
            validate=partial(error, detector) if error else None,
        )
    detector.save(folder)
