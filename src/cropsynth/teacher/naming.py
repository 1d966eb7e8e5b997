"""The teacher's classes: a linear probe on DINOv2's embedding of each object's crop.

With a few examples of each class, this confuses them far less than the dense head does.
"""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torchvision.ops import nms

from cropsynth.data import augment
from cropsynth.data.images import read_image
from cropsynth.data.target import spread
from cropsynth.data.types import Array, Dataset, Objects, Pixels
from cropsynth.models import dense, foundation
from cropsynth.models.shaper import crop_box
from cropsynth.runs.executors import Threads
from cropsynth.runs.weights import load_tensors, save_tensors

SIZE = (12 * foundation.PATCH, 12 * foundation.PATCH)
EXAMPLES_EACH, COLOUR_JITTER = 40, 0.6
LEAST_SCORE = 0.15
WEIGHTS = "namer.safetensors"


@dataclass(frozen=True)
class Namer:
    weights: Array
    """(classes, 385), with the bias last."""
    labels: Array
    """The classes that the source has objects of."""

    @classmethod
    def load(cls, folder: Path) -> "Namer | None":
        if not (folder / WEIGHTS).exists():
            return None
        return cls(**{name: t.numpy() for name, t in load_tensors(folder / WEIGHTS).items()})

    def name(self, pixels: Pixels, found: Objects) -> Objects:
        """One box for each object that is likely enough, with the probe's class."""
        found = found[found.scores >= LEAST_SCORE]
        found = found[
            nms(*map(torch.from_numpy, (found.boxes, found.scores)), dense.NMS_IOU).numpy()
        ]
        if not len(found):
            return found
        vectors = foundation.embeddings(
            [crop_box(pixels, box, SIZE) for box in found.boxes]
        ).numpy()
        logits = vectors @ self.weights[:, :-1].T + self.weights[:, -1]
        return replace(found, classes=self.labels[logits.argmax(1)])


def fit_namer(dataset: Dataset, folder: Path, seed: int) -> None:
    """Fit and save the probe, if there are several classes to tell apart."""
    every = [(s, i) for s in dataset.samples for i in np.flatnonzero(~s.objects.crowd)]
    classes = np.array([sample.objects.classes[i] for sample, i in every])
    if len(present := np.unique(classes)) < 2:
        return
    chosen = [
        n for c in present for n in spread(np.flatnonzero(classes == c).tolist(), EXAMPLES_EACH)
    ]

    def embed(number: int) -> Array:
        sample, i = every[number]
        crop = crop_box(read_image(sample.path), sample.objects.boxes[i], SIZE)
        other = augment.jitter_colour(crop, COLOUR_JITTER, np.random.default_rng([seed, number]))
        return foundation.embeddings([crop, other[:, ::-1]]).numpy()

    from sklearn.linear_model import LogisticRegression  # A second to import.

    vectors = np.vstack(list(Threads().map(lambda: embed, chosen)))
    probe = LogisticRegression(C=100, class_weight="balanced", max_iter=500)
    probe.fit(vectors, classes[chosen].repeat(2))
    weights = np.c_[probe.coef_, probe.intercept_]
    if len(present) == 2:  # Its one row is the second class's logit over the first's.
        weights = np.vstack([0 * weights, weights])
    save_tensors(
        folder / WEIGHTS, {"weights": torch.tensor(weights), "labels": torch.tensor(present)}
    )
