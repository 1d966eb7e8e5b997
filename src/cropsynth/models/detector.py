"""A trained detector: a network for boxes and, for keypoints or masks, a second one."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from cropsynth.data import augment, geometry
from cropsynth.data.files import read_json, write_json
from cropsynth.data.images import read_image
from cropsynth.data.shapes import cut
from cropsynth.data.types import Dataset, Objects, Pixels, Sample, Task
from cropsynth.models import dense, paper_networks, shape_networks
from cropsynth.models.boxes import MULTIPLE, BoxNetwork, CentreNetwork, SmallCentreNetwork
from cropsynth.models.shaper import Shaper, map_count
from cropsynth.runs.device import inference, place, to_tensor
from cropsynth.runs.executors import Threads
from cropsynth.runs.progress import progress
from cropsynth.runs.weights import Origin, load_tensors, save_tensors

BOX_NETWORKS: dict[str, Any] = {
    "yolov8": paper_networks.Yolo,
    "yolov8-pose": paper_networks.YoloPose,
    "efficientdet": paper_networks.EfficientDet,
    "detr": paper_networks.Detr,
}
SHAPE_NETWORKS: dict[str, Any] = {
    "hrnet": shape_networks.HRNetShapes,
    "vitpose": shape_networks.ViTPoseShapes,
}
TILE_OVERLAP = 128
LEAST_SHAPED_SCORE, MOST_SHAPED = 0.05, 300


@dataclass(frozen=True)
class Detector:
    model: str
    task: Task
    labels: Dataset
    """Without samples: the names of classes and keypoints."""
    side: int
    """The longer side that images are resized to."""
    network: BoxNetwork
    shaper: Shaper | None
    origin: Origin

    @classmethod
    def build(
        cls, model: str, task: Task, labels: Dataset, side: int, origin: Origin
    ) -> "Detector":
        """`origin` is that of the network that `model` names. The other part is a ResNet."""
        count = len(labels.keypoint_names)
        usual = Origin(pretrained=not origin.stored)
        boxes = BOX_NETWORKS.get(model, SmallCentreNetwork if model == "small" else CentreNetwork)
        network = boxes(len(labels.names), count, usual if model in SHAPE_NETWORKS else origin)
        shaper = None
        if task != "boxes" and not network.finds_shapes:
            shapes = SHAPE_NETWORKS.get(model, shape_networks.ResNetShapes)
            shaper = Shaper(shapes(map_count(count), usual if model in BOX_NETWORKS else origin))
        return cls(model, task, labels.with_samples([]), side, network, shaper, origin)

    @classmethod
    def load(cls, folder: Path) -> "Detector":
        card = read_json(folder / "model.json")
        labels = Dataset(
            [], card["names"], card.get("keypoint_names", []), card.get("flip_idx", [])
        )
        origin = Origin(False, card.get("weights"), stored=True, config=card.get("config"))
        # Formats 1 and 2 call the large network "default".
        detector = cls.build(card.get("model", "large"), card["task"], labels, card["side"], origin)
        for file, network in detector._parts().items():
            network.load_state_dict(load_tensors(folder / file))
            place(network)
        return detector

    def save(self, folder: Path) -> None:
        card = {
            "task": self.task,
            "model": self.model,
            "names": self.labels.names,
            "side": self.side,
        }
        card |= {"keypoint_names": self.labels.keypoint_names, "flip_idx": self.labels.flip_idx}
        if self.model == "hrnet":
            card["weights"] = self.origin.weights  # A timm name, which is also the architecture.
        for file, network in self._parts().items():
            save_tensors(folder / file, network.state_dict())
            if config := getattr(getattr(network, "model", None), "config", None):
                card["config"] = config.to_diff_dict()
        write_json(folder / "model.json", card)

    def _parts(self) -> dict[str, Any]:
        shapes = {"shapes.safetensors": self.shaper.network} if self.shaper else {}
        return {"model.safetensors": self.network, **shapes}

    def prepare(self, pixels: Pixels) -> Pixels:
        """Resize in two steps, as training does. One step is sharper, which shrinks the boxes."""
        size = geometry.size_of(pixels)
        pixels = geometry.resize(
            pixels, augment.fitted(size, min(stored_side(self.side), max(size)))
        )
        small = augment.fitted(size, self.side)
        return geometry.pad(geometry.resize(pixels, small), geometry.round_up(small, MULTIPLE))

    def usage(self) -> dict[str, str]:
        """How to run the network elsewhere."""
        return {
            "side": str(self.side),
            "preprocessing": f"Shrink the upright RGB picture to a longer side of at most "
            f"{stored_side(self.side)} by area averaging, resize it bilinearly to a longer side of "
            f"{self.side}, and pad it right and down with 114 to multiples of {MULTIPLE}.",
            "postprocessing": f"Suppress boxes of one class above an IoU of {dense.NMS_IOU}.",
        }

    def detect(self, pixels: Pixels, least_score: float = 0.0) -> Objects:
        size, prepared, network = geometry.size_of(pixels), self.prepare(pixels), self.network
        parts = []
        for tile, core in geometry.tiles(geometry.size_of(prepared), network.tile, TILE_OVERLAP):
            part = prepared[geometry.window(tile, geometry.size_of(prepared))]
            if network.only_tiles:
                part = geometry.pad(part, (network.tile, network.tile))
            with inference():
                found = geometry.move(network.find(to_tensor([part]), least_score), shift=tile[:2])
            parts.append(found[((core[:2] <= found.centres) & (found.centres < core[2:])).all(1)])
        found = dense.merge(parts)
        found = cut(geometry.rescale(found, augment.fitted(size, self.side), size), size)
        if not self.shaper:
            return found
        order = np.flatnonzero(found.scores >= LEAST_SHAPED_SCORE)[: MOST_SHAPED * len(parts)]
        return self.shaper.add(pixels, found[order])

    def label(self, paths: Sequence[Path], least_score: float = 0.0) -> Dataset:
        """The images with what the model finds in them."""

        def one(path: Path) -> Sample:
            pixels = read_image(path)
            return Sample(path, geometry.size_of(pixels), self.detect(pixels, least_score))

        samples = progress(Threads().map(lambda: one, paths), "detecting", len(paths))
        return self.labels.with_samples(list(samples))


def stored_side(side: int) -> int:
    """The longer side at which images wait to be cropped: larger, so that crops can zoom in."""
    return round(side * 1.2)
