"""The teacher's network: a dense head on frozen DINOv2 features, fitted to the source."""

import math
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from cropsynth.data import augment, geometry
from cropsynth.data.types import Dataset, Objects, Pixels, Size
from cropsynth.models import dense, foundation
from cropsynth.models.shaper import Shaper
from cropsynth.runs.device import device, fast_dtype, inference, place, to_tensor
from cropsynth.runs.executors import Threads
from cropsynth.runs.progress import progress
from cropsynth.runs.training import Schedule, fit
from cropsynth.runs.weights import load_tensors, save_tensors, seeded
from cropsynth.teacher.naming import Namer, fit_namer
from cropsynth.teacher.shapes import load_shaper

STRIDE = foundation.PATCH // 2
OBJECT_PIXELS, SIDE_LIMITS = 34, (224, 8192)
CROP, CROPS, BATCH, STEPS, RATE = 224, 640, 16, 600, 8e-3
LABELLED_SHARE = 0.3
# Networks that fit the source equally well differ widely on the target, so two are averaged.
# With a dilated view, they less often take one object for several.
MEMBERS, WIDTH, DILATION = 2, 64, 3
# A head that learns much smaller objects takes parts of the target's for whole ones.
LOG_ZOOMS = (-0.45, 0.55)
# Heavy dropout makes the head read many features, and so survive those that the new domain changes.
DROPOUT = 0.7
VIEWS = ((0.8, False), (1.1, True))

View = tuple[float, bool]
"""A zoom, and whether the image is mirrored."""


def _network(classes: int, width: int = WIDTH, dilation: int = DILATION) -> nn.Module:
    return nn.Sequential(
        nn.Dropout2d(DROPOUT),
        dense.conv_block(foundation.WIDTH, width, 1),
        dense.conv_block(width, width),
        dense.conv_block(width, width, dilation=dilation),
        nn.ConvTranspose2d(width, width // 2, 2, 2),
        nn.ReLU(),
        dense.conv_block(width // 2, width // 2),
        dense.output_layer(width // 2, classes),
    )


def _members(classes: int) -> nn.ModuleList:
    return nn.ModuleList(_network(classes) for _ in range(MEMBERS))


def source_side(source: Dataset) -> int:
    """The longer side at which the head sees source images."""
    return augment.working_side(augment.relative_side(source.samples), OBJECT_PIXELS, SIDE_LIMITS)


@dataclass(frozen=True)
class Head:
    members: nn.ModuleList
    namer: Namer | None
    shaper: Shaper | None

    @classmethod
    def load(cls, folder: Path, shapes: Path | None = None) -> "Head":
        foundation.networks()
        weights = load_tensors(folder / "head.safetensors")
        if "7.bias" in weights:  # Formats 1 and 2 have one wider network.
            members = nn.ModuleList([_network(len(weights["7.bias"]) - 4, 96, 1)])
            members[0].load_state_dict(weights)
        else:
            members = _members(len(weights["0.7.bias"]) - 4)
            members.load_state_dict(weights)
        place(members)
        return cls(members, Namer.load(folder), load_shaper(shapes) if shapes else None)

    def shape(self, pixels: Pixels, boxes: Objects) -> Objects:
        """With keypoints or masks, if the task has them."""
        return self.shaper.add(pixels, boxes) if self.shaper else boxes

    def detect(
        self,
        pixels: Pixels,
        side: int,
        views: Sequence[View] = ((1.0, False),),
        least_score: float = 0.0,
    ) -> Objects:
        """Find objects with the image's longer side at `side`. The views' maps are averaged."""
        size = geometry.size_of(pixels)
        grid = augment.fitted(size, side // STRIDE)
        maps = torch.stack([self._view(pixels, round(side * z), flip, grid) for z, flip in views])
        weights = maps[:, 4:].amax(1, keepdim=True) + 1e-6
        boxes = (maps[:, :4] * weights).sum(0) / weights.sum(0)
        cells = torch.cat([boxes, maps[:, 4:].mean(0)])
        found = geometry.clip(dense.find_objects(cells, least_score), size)
        return self.namer.name(pixels, found) if self.namer else found

    def _view(self, pixels: Pixels, side: int, mirrored: bool, grid: Size) -> Tensor:
        """The map of one view, with boxes in the pixels of the image and `grid` cells."""
        width, height = geometry.size_of(pixels)
        # Whole patches, so that the map covers the image exactly.
        columns, rows = augment.fitted((width, height), round(side / foundation.PATCH))
        view = geometry.resize(pixels, (columns * foundation.PATCH, rows * foundation.PATCH))
        features = foundation.tiled_features(cv2.flip(view, 1) if mirrored else view)
        with inference():
            maps = torch.stack([member(features).float() for member in self.members]).mean(0)
        cells = dense.read_map(maps, STRIDE)
        cells[:4] *= (
            torch.tensor([width / columns, height / rows] * 2).view(4, 1, 1) / foundation.PATCH
        )
        if mirrored:
            cells = cells.flip(2)
            cells[[0, 2]] = width - cells[[2, 0]]
        return F.interpolate(cells[None], grid[::-1], mode="bilinear")[0]


def fit_head(
    source: Dataset, labelled: Dataset | None, folder: Path, *, seed: int, effort: float
) -> None:
    """Fit the head to augmented crops, whose features are computed once, and save it.

    Some of the crops come from the `labelled` images of the target, if there are any.
    """
    pools = []
    for dataset in filter(None, (source, labelled)):
        side = source_side(dataset)
        load = augment.cached_loader(dataset.samples, round(side * math.exp(LOG_ZOOMS[1])))
        pools.append((len(dataset), side, load))
    batches = math.ceil(CROPS * min(effort, 2) / BATCH)  # Twice the crops take 1 GB in float32.
    patches = CROP // foundation.PATCH
    features = torch.empty(
        (batches * BATCH, foundation.WIDTH, patches, patches),
        dtype=fast_dtype(),
        device=device(),
        memory_format=torch.channels_last,
    )
    stored = folder / "features"  # Until the head is done, for a run that is interrupted.

    def extract(batch: int) -> list[dense.Targets]:
        crops, targets, random = [], [], np.random.default_rng([seed, batch])
        for _ in range(BATCH):
            count, side, load = pools[-1 if random.random() < LABELLED_SHARE else 0]
            pixels, objects = load(int(random.integers(count)))
            zoom = side / max(pixels.shape) * np.exp(random.uniform(*LOG_ZOOMS))
            crop, objects = augment.random_crop(pixels, objects.boxes_only(), zoom, CROP, random)
            crops.append(augment.jitter_colour(crop, 1.0, random))
            targets.append(dense.encode(objects, CROP // STRIDE, STRIDE, len(source.names)))
        if not (file := stored / f"{batch}.safetensors").exists():
            save_tensors(file, {"features": foundation.patch_features(to_tensor(crops))})
        features.split(BATCH)[batch].copy_(load_tensors(file)["features"])
        return targets

    foundation.networks()
    parts = Threads().map(lambda: extract, range(batches))
    targets = [one for part in progress(parts, "teacher: source features", batches) for one in part]

    def own_loss(member: nn.Module, random: np.random.Generator) -> Tensor:
        chosen = random.integers(len(features), size=BATCH).tolist()
        maps = member(features[chosen])
        return dense.dense_loss(maps, dense.stack([targets[i] for i in chosen]), STRIDE)

    def loss(model: Any, random: np.random.Generator) -> Tensor:
        return torch.stack([own_loss(member, random) for member in model]).mean()

    with seeded(seed):
        members = _members(len(source.names))
    schedule = Schedule(STEPS, RATE).times(math.sqrt(effort))
    fit(members, loss, schedule, folder, seed=seed, title="teacher")
    save_tensors(folder / "head.safetensors", members.state_dict())
    fit_namer(
        source.with_samples(source.samples + (labelled.samples if labelled else [])), folder, seed
    )
    shutil.rmtree(stored)
