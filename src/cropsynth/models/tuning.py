"""The default recipe for classifiers: fine-tuning. Validation images choose the checkpoint."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from cropsynth.data.augment import jitter_sharpness
from cropsynth.data.classes import Item
from cropsynth.data.leaf_augment import augment_photo
from cropsynth.models.classifier import SIDE, ClassifierNetwork, in_batches, read_square
from cropsynth.runs.device import device, to_tensor
from cropsynth.runs.training import Schedule, fit

BATCH, SCHEDULE = 16, Schedule(150, 1.5e-3, validations=3)
LEAST_AREA, SMOOTHING = 0.6, 0.1
CACHED_IMAGES = 4000


def fine_tune(
    network: ClassifierNetwork,
    training: Sequence[Item],
    validation: Sequence[Item],
    folder: Path,
    *,
    seed: int,
    effort: float,
) -> None:
    """Train for a fixed number of steps, on batches in which the classes are equally likely."""
    load = lru_cache(CACHED_IMAGES)(read_square)
    by_class = [
        [i.path for i in training if i.label == c] for c in range(network.head.out_features)
    ]
    answers = torch.tensor([item.label for item in validation])
    for parameter in network.head.parameters():  # A random head would first spoil the features.
        nn.init.zeros_(parameter)

    def loss(model: Any, random: np.random.Generator) -> Tensor:
        labels = np.resize(random.permutation(len(by_class)), BATCH)
        paths = [by_class[label][random.integers(len(by_class[label]))] for label in labels]
        images = [
            jitter_sharpness(augment_photo(load(p), SIDE, random, LEAST_AREA), random)
            for p in paths
        ]
        target = torch.from_numpy(labels).to(device())
        return F.cross_entropy(model(to_tensor(images)), target, label_smoothing=SMOOTHING)

    def validate() -> float:
        logits = in_batches(network, [load(item.path) for item in validation])
        return F.cross_entropy(logits, answers).item()

    fit(
        network,
        loss,
        SCHEDULE.times(effort),
        folder,
        seed=seed,
        title=network.model,
        validate=validate,
    )
