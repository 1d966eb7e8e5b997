"""The strawberry paper's recipe: a linear head on a frozen backbone.

The paper runs every image through the backbone in each of up to 50 epochs. A frozen backbone gives
the same features for the same picture, so we compute a pool of augmented views once, and each
epoch draws one view of each image from it.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from cropsynth.data.classes import Item
from cropsynth.data.leaf_augment import augment_photo
from cropsynth.models.classifier import SIDE, ClassifierNetwork, in_batches, read_square
from cropsynth.runs.progress import progress
from cropsynth.runs.weights import seeded

RATE, BATCH, EPOCHS, PATIENCE = 1e-3, 32, 50, 7
POOL = 600
"""About how many views are computed; at least one of each image."""


@dataclass(frozen=True)
class Features:
    values: Tensor
    """(images, views, width)."""
    labels: Tensor

    def __getitem__(self, which: Tensor) -> "Features":
        return Features(self.values[which], self.labels[which])


def extract(
    network: ClassifierNetwork, items: Sequence[Item], random: np.random.Generator | None = None
) -> Features:
    """The features of each image as it is or, given `random`, of augmented views of it."""
    views = min(EPOCHS, math.ceil(POOL / len(items))) if random else 1
    parts, each = [], max(1, 64 // views)
    for start in progress(range(0, len(items), each), f"{network.model}: features"):
        images = [read_square(item.path) for item in items[start : start + each]]
        if random:
            images = [augment_photo(image, SIDE, random) for image in images for _ in range(views)]
        parts.append(in_batches(network.features, images))
    labels = torch.tensor([item.label for item in items])
    return Features(torch.cat(parts).view(len(items), views, -1), labels)


def fit_probe(
    training: Features, validation: Features, classes: int, seed: int
) -> tuple[nn.Linear, list[float]]:
    """The head with the lowest validation loss, and that loss after each epoch."""
    count, views, width = training.values.shape
    losses: list[float] = []
    with seeded(seed):
        head = nn.Linear(width, classes)
        adam = torch.optim.Adam(head.parameters(), RATE, fused=True)
        for epoch in range(EPOCHS):
            for batch in torch.randperm(count).split(BATCH):
                logits = head(training.values[batch, (batch + epoch) % views])
                F.cross_entropy(logits, training.labels[batch]).backward()
                adam.step()
                adam.zero_grad()
            losses.append(F.cross_entropy(head(validation.values[:, 0]), validation.labels).item())
            if losses[-1] == min(losses):
                best = {name: tensor.clone() for name, tensor in head.state_dict().items()}
            elif epoch - np.argmin(losses) >= PATIENCE:
                break
    head.load_state_dict(best)
    return head.requires_grad_(False), losses
