"""The small classifiers of the strawberry paper."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
import torchvision
from torch import Tensor, nn
from torch.utils.flop_counter import FlopCounterMode

from cropsynth.data.files import read_json, write_json
from cropsynth.data.geometry import resize
from cropsynth.data.images import read_image
from cropsynth.data.types import Array, Pixels
from cropsynth.errors import blame
from cropsynth.runs.device import device, inference, place, to_tensor
from cropsynth.runs.weights import Normalise, load_tensors, save_tensors, timm_model

SIDE, BATCH = 224, 16
BACKBONES = {
    "densenet121": "densenet121.ra_in1k",
    "efficientnet-b0": "efficientnet_b0.ra_in1k",
    "mobilenetv3-small": "mobilenetv3_small_100.lamb_in1k",
    "resnet18": "resnet18.a1_in1k",
    "shufflenetv2": "shufflenet_v2_x1_0",  # From torchvision; the others are timm's.
    "vit-tiny": "vit_tiny_patch16_224.augreg_in21k_ft_in1k",
}


class ClassifierNetwork(nn.Module):
    """Images (B, 3, 224, 224) from 0 to 1, to logits."""

    def __init__(self, model: str, classes: int, *, pretrained: bool) -> None:
        super().__init__()
        self.model = model
        if model == "shufflenetv2":
            with blame("cannot get torchvision's ShuffleNetV2 weights", OSError, RuntimeError):
                weights = "IMAGENET1K_V1" if pretrained else None
                backbone = torchvision.models.get_model(BACKBONES[model], weights=weights)
            width, backbone.fc = backbone.fc.in_features, nn.Identity()
            normalise = Normalise()
        else:
            backbone = timm_model(BACKBONES[model], pretrained=pretrained, num_classes=0)
            width, data = backbone.head_hidden_size, backbone.pretrained_cfg
            normalise = Normalise(data["mean"], data["std"])
        self.features = nn.Sequential(normalise, backbone)
        self.head = nn.Linear(width, classes)

    def forward(self, images: Tensor) -> Tensor:
        logits: Tensor = self.head(self.features(images))
        return logits


def read_square(path: Path) -> Pixels:
    """The whole picture, stretched to the classifiers' size."""
    return resize(read_image(path), (SIDE, SIDE))


def in_batches(network: nn.Module, images: Sequence[Pixels]) -> Tensor:
    """The network's float32 outputs, on the CPU."""
    with inference():
        outputs = [network(to_tensor(images[i : i + BATCH])) for i in range(0, len(images), BATCH)]
    return torch.cat(outputs).float().cpu()


@dataclass(frozen=True)
class Classifier:
    network: ClassifierNetwork
    names: list[str]

    @classmethod
    def load(cls, folder: Path) -> "Classifier":
        card = read_json(folder / "model.json")
        network = ClassifierNetwork(card["model"], len(card["names"]), pretrained=False)
        network.load_state_dict(load_tensors(folder / "model.safetensors"))
        place(network)
        return cls(network, card["names"])

    def save(self, folder: Path) -> None:
        save_tensors(folder / "model.safetensors", self.network.state_dict())
        card = {"task": "classes", "model": self.network.model, "names": self.names, "side": SIDE}
        write_json(folder / "model.json", card)

    def prepare(self, pixels: Pixels) -> Pixels:
        return resize(pixels, (SIDE, SIDE))

    def usage(self) -> dict[str, str]:
        """How to run the network elsewhere."""
        return {
            "side": str(SIDE),
            "preprocessing": "Stretch the upright RGB picture to side x side, by area averaging.",
        }

    def probabilities(self, paths: Sequence[Path]) -> Array:
        """(images, classes)."""
        parts = (list(map(read_square, paths[i : i + BATCH])) for i in range(0, len(paths), BATCH))
        return torch.cat([in_batches(self.network, part) for part in parts]).softmax(1).numpy()

    def cost(self) -> dict[str, float]:
        """Parameters, multiply-adds (the paper's FLOPs) and float32 latency, for one image."""
        image = torch.zeros(1, 3, SIDE, SIDE, device=device())
        with FlopCounterMode(display=False) as counter:
            self.network(image)
        seconds = []
        with torch.no_grad():
            for _ in range(12):
                start = time.perf_counter()
                self.network(image).cpu()
                seconds.append(time.perf_counter() - start)
        return {
            "parameters": sum(parameter.numel() for parameter in self.network.parameters()),
            "flops": counter.get_total_flops() // 2,
            "latency_ms": round(1000 * float(np.median(seconds)), 2),
        }
