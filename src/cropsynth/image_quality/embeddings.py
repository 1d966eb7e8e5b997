"""Image features. Those of length 1 are embeddings, and their distance is 1 minus a dot product."""

from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import TypeAlias

import numpy as np
import torch

from cropsynth.data.geometry import resize
from cropsynth.data.images import read_image
from cropsynth.data.types import Array, Pixels
from cropsynth.errors import blame, needs_extra
from cropsynth.models import foundation
from cropsynth.runs.device import device, fast_dtype, inference, place, to_tensor
from cropsynth.runs.executors import Threads
from cropsynth.runs.progress import progress
from cropsynth.runs.weights import timm_model

Embed: TypeAlias = Callable[[Sequence[Pixels]], Array]
SIZE, INCEPTION_SIZE = (224, 224), (299, 299)
BATCH = 4
INCEPTION = "inception_v3.tv_in1k"
NETWORKS = {
    "dinov2": "DINOv2-small",
    "dreamsim": "DreamSim",
    "inception": "torchvision's Inception-v3",
}


def dinov2(images: Sequence[Pixels]) -> Array:
    return foundation.embeddings([resize(image, SIZE) for image in images]).numpy()


def _inception() -> Embed:
    """Its pooled features as they are, which is what FID and KID are defined on."""
    network = timm_model(INCEPTION, num_classes=0).requires_grad_(False)
    place(network)
    for module in network.modules():
        if isinstance(module, torch.nn.Conv2d):
            module.to(fast_dtype())

    def embed(images: Sequence[Pixels]) -> Array:
        with inference():
            features = network(to_tensor([resize(i, INCEPTION_SIZE) for i in images]) * 2 - 1)
        return np.asarray(features.float().cpu().numpy())

    return embed


def _dreamsim() -> Embed:
    with needs_extra("DreamSim", "dreamsim"):
        from dreamsim import dreamsim
    cache_dir = Path(torch.hub.get_dir()) / "dreamsim"
    cache_dir.mkdir(parents=True, exist_ok=True)
    with blame("DreamSim cannot get its weights", OSError):
        model, _ = dreamsim(pretrained=True, device=device().type, cache_dir=str(cache_dir))

    def embed(images: Sequence[Pixels]) -> Array:
        with torch.no_grad():
            vectors = model.embed(to_tensor([resize(image, SIZE) for image in images]).contiguous())
        return torch.nn.functional.normalize(vectors.float()).cpu().numpy()

    return embed


@cache
def embedder(name: str) -> Embed:
    if name == "dinov2":
        foundation.networks()
        return dinov2
    return _inception() if name == "inception" else _dreamsim()


def embed_files(name: str, paths: Sequence[Path]) -> Array:
    def build() -> Callable[[Sequence[Path]], Array]:
        embed = embedder(name)
        return lambda batch: embed(list(map(read_image, batch)))

    batches = [paths[i : i + BATCH] for i in range(0, len(paths), BATCH)]
    return np.vstack(list(progress(Threads().map(build, batches), "embedding", len(batches))))


def unit(features: Array) -> Array:
    return np.asarray(features / np.linalg.norm(features, axis=1, keepdims=True))
