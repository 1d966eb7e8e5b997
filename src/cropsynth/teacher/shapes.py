"""The teacher's keypoints and masks: a decoder on frozen DINOv2 features of each object's crop."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from cropsynth.data.types import Dataset
from cropsynth.models import foundation, shaper
from cropsynth.models.shape_networks import Decoder
from cropsynth.runs.device import place
from cropsynth.runs.executors import Threads
from cropsynth.runs.progress import progress
from cropsynth.runs.training import Schedule, fit
from cropsynth.runs.weights import load_tensors, save_tensors, seeded

CROPS = {"keypoints": 2400, "masks": 800}
STEPS = {"keypoints": 1200, "masks": 400}
RATE, DROPOUT = 3e-3, 0.3
WEIGHTS = "shapes.safetensors"


class _Network(shaper.ShapeNetwork):
    size = (10 * foundation.PATCH, 10 * foundation.PATCH)

    def __init__(self, maps: int) -> None:
        super().__init__()
        self.head = nn.Sequential(nn.Dropout2d(DROPOUT), Decoder(foundation.WIDTH, maps))

    def forward(self, crops: Tensor) -> Tensor:
        maps: Tensor = self.head(foundation.patch_features(crops))
        return maps


def load_shaper(folder: Path) -> shaper.Shaper:
    weights = load_tensors(folder / WEIGHTS)
    network = _Network(len(weights["head.1.enlarge.4.bias"]))
    network.load_state_dict(weights)
    place(network)
    return shaper.Shaper(network)


def fit_shaper(source: Dataset, folder: Path, *, seed: int, effort: float) -> None:
    """Fit the decoder to augmented crops, whose features are computed once, and save it."""
    sample = shaper.batch_sampler(source, _Network.size, jitter=1.0)

    def extract(batch: int) -> tuple[Tensor, Tensor]:
        crops, answers = sample(random := np.random.default_rng([seed, batch]))
        # What is light on dark at night is dark on light by day, and a shape has no colour.
        crops[::2] = 1 - crops[::2]
        crops = crops[:, random.permutation(3).tolist()]
        return foundation.patch_features(crops), answers

    foundation.networks()
    batches = range(math.ceil(CROPS[source.task] * min(effort, 1.5) / shaper.BATCH))
    parts = progress(Threads().map(lambda: extract, batches), "teacher: crops", len(batches))
    features, answers = map(torch.cat, zip(*parts, strict=True))

    def loss(model: Any, random: np.random.Generator) -> Tensor:
        chosen = random.integers(len(features), size=shaper.BATCH).tolist()
        return shaper.shape_loss(model(features[chosen]), answers[chosen])

    with seeded(seed):
        network = _Network(shaper.map_count(len(source.keypoint_names)))
    schedule = Schedule(STEPS[source.task], RATE).times(math.sqrt(effort))
    fit(network.head, loss, schedule, folder, seed=seed, title=f"teacher: {source.task}")
    save_tensors(folder / WEIGHTS, network.state_dict())
