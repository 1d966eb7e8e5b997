"""Image embeddings of length 1. The distance between two is 1 minus their dot product."""

from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import TypeAlias

import numpy as np
import torch

from cropsynth.data.geometry import resize
from cropsynth.data.images import read_image
from cropsynth.data.types import Array, Pixels
from cropsynth.errors import CropsynthError
from cropsynth.models import foundation
from cropsynth.runs.device import device, to_tensor
from cropsynth.runs.progress import progress

Embed: TypeAlias = Callable[[Sequence[Pixels]], Array]
SIZE = (224, 224)
BATCH = 8


def dinov2(images: Sequence[Pixels]) -> Array:
    return foundation.embeddings([resize(image, SIZE) for image in images]).numpy()


@cache
def embedder(name: str) -> Embed:
    if name == "dinov2":
        return dinov2
    try:
        from dreamsim import dreamsim
    except ImportError as error:
        raise CropsynthError('DreamSim needs the extra: pip install ".[dreamsim]"') from error
    cache_dir = Path(torch.hub.get_dir()) / "dreamsim"
    cache_dir.mkdir(parents=True, exist_ok=True)
    model, _ = dreamsim(pretrained=True, device=device().type, cache_dir=str(cache_dir))

    def embed(images: Sequence[Pixels]) -> Array:
        with torch.no_grad():
            vectors = model.embed(to_tensor([resize(image, SIZE) for image in images]).contiguous())
        return torch.nn.functional.normalize(vectors.float()).cpu().numpy()

    return embed


def embed_files(embed: Embed, paths: Sequence[Path]) -> Array:
    starts = progress(range(0, len(paths), BATCH), "embedding")
    return np.vstack([embed([read_image(path) for path in paths[i : i + BATCH]]) for i in starts])
