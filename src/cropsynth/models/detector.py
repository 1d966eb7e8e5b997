"""The default detector: ResNet-18, a small feature pyramid and a dense head."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch.nn.functional as F
from torch import Tensor, nn

from cropsynth.data import augment, geometry
from cropsynth.data.files import read_json, write_json
from cropsynth.data.images import read_image
from cropsynth.data.types import Dataset, Objects, Pixels
from cropsynth.models import dense
from cropsynth.runs.device import inference, place, to_tensor
from cropsynth.runs.progress import progress
from cropsynth.runs.training import Schedule, fit
from cropsynth.runs.weights import Normalise, load_tensors, save_tensors, seeded, timm_model

BACKBONE = "resnet18.a1_in1k"
STRIDE, MULTIPLE, WIDTH = 8, 32, 64
OBJECT_PIXELS, SIDE_LIMITS = 40, (160, 2048)
CROP, BATCH, STEPS, RATE = 160, 16, 500, 3e-3
ZOOM_RANGE, COLOUR_JITTER = 0.35, 0.6


class DetectorNetwork(nn.Module):
    """Images (B, 3, H, W) from 0 to 1, sides in multiples of 32, to maps as in `dense`."""

    def __init__(self, backbone: str, classes: int, *, pretrained: bool) -> None:
        super().__init__()
        self.normalise = Normalise()
        self.backbone = timm_model(
            backbone, pretrained=pretrained, features_only=True, out_indices=(2, 3, 4)
        )
        # The first layers cost the most to train and have the least to learn.
        for layer in (self.backbone.conv1, self.backbone.bn1, self.backbone.layer1):
            layer.requires_grad_(False)
        channels = self.backbone.feature_info.channels()
        self.laterals = nn.ModuleList(dense.conv_block(count, WIDTH, 1) for count in channels)
        self.blend = dense.conv_block(WIDTH, WIDTH)
        self.head = nn.Sequential(
            dense.conv_block(WIDTH, WIDTH),
            dense.conv_block(WIDTH, WIDTH),
            dense.output_layer(WIDTH, classes),
        )

    def forward(self, images: Tensor) -> Tensor:
        features = self.backbone(self.normalise(images))
        fine, middle, coarse = (f(x) for f, x in zip(self.laterals, features, strict=True))
        middle = self.blend(middle + F.interpolate(coarse, scale_factor=2))
        maps: Tensor = self.head(fine + F.interpolate(middle, scale_factor=2))
        return maps


@dataclass(frozen=True)
class Detector:
    network: DetectorNetwork
    names: list[str]
    side: int
    """The longer side that images are resized to."""

    @classmethod
    def load(cls, folder: Path) -> "Detector":
        card = read_json(folder / "model.json")
        network = DetectorNetwork(card["backbone"], len(card["names"]), pretrained=False)
        network.load_state_dict(load_tensors(folder / "model.safetensors"))
        place(network)
        return cls(network, card["names"], card["side"])

    def prepare(self, pixels: Pixels) -> Pixels:
        """Resize in two steps, as training does. One step is sharper, which shrinks the boxes."""
        size = geometry.size_of(pixels)
        pixels = geometry.resize(pixels, augment.fitted(size, min(_stored(self.side), max(size))))
        small = augment.fitted(size, self.side)
        return geometry.pad(geometry.resize(pixels, small), geometry.round_up(small, MULTIPLE))

    def usage(self) -> dict[str, str]:
        """How to run the network elsewhere."""
        return {
            "side": str(self.side),
            "preprocessing": f"Shrink the upright RGB picture to a longer side of at most "
            f"{_stored(self.side)} by area averaging, resize it to a longer side of {self.side} "
            f"bilinearly, and pad it right and down with 114 to multiples of {MULTIPLE}.",
            "postprocessing": f"Suppress boxes of one class above an IoU of {dense.NMS_IOU}.",
        }

    def detect(self, pixels: Pixels) -> Objects:
        size = geometry.size_of(pixels)
        small = augment.fitted(size, self.side)
        with inference():
            maps = self.network(to_tensor([self.prepare(pixels)]))
        found = dense.find_objects(dense.read_map(maps, STRIDE))
        return geometry.clip(geometry.rescale(found, small, size), size)

    def detect_files(self, paths: Sequence[Path]) -> list[Objects]:
        return [self.detect(read_image(path)) for path in progress(paths, "detecting")]


def _stored(side: int) -> int:
    """The longer side at which images wait to be cropped: larger, so that crops can zoom in."""
    return round(side * 1.2)


def train_detector(dataset: Dataset, folder: Path, *, seed: int, effort: float) -> None:
    """Train for a fixed number of steps, whatever the dataset's size, and save into `folder`.

    The last weights are kept. The learning rate has reached zero by then, and held-out source or
    generated images would say little about the target.
    """
    side = augment.working_side(augment.relative_side(dataset.samples), OBJECT_PIXELS, SIDE_LIMITS)
    load = augment.cached_loader(dataset.samples, _stored(side))
    with seeded(seed):
        network = DetectorNetwork(BACKBONE, len(dataset.names), pretrained=True)

    def loss(model: Any, random: np.random.Generator) -> Tensor:
        crops, targets = [], []
        for index in random.integers(len(dataset), size=BATCH).tolist():
            pixels, objects = load(index)
            zoom = side / max(pixels.shape) * np.exp(random.uniform(-ZOOM_RANGE, ZOOM_RANGE))
            crop, objects = augment.random_crop(pixels, objects.boxes_only(), zoom, CROP, random)
            crops.append(
                augment.jitter_colour(augment.jitter_sharpness(crop, random), COLOUR_JITTER, random)
            )
            targets.append(dense.encode(objects, CROP // STRIDE, STRIDE, len(dataset.names)))
        return dense.dense_loss(model(to_tensor(crops)), dense.stack(targets), STRIDE)

    fit(network, loss, Schedule(STEPS, RATE).times(effort), folder, seed=seed, title="detector")
    save_tensors(folder / "model.safetensors", network.state_dict())
    card = {"task": "boxes", "backbone": BACKBONE, "names": dataset.names, "side": side}
    write_json(folder / "model.json", card)
