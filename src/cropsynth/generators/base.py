"""What the training stages and recipes ask of a generator."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from torch import Tensor, nn

from cropsynth.data.types import Array, Pixels


@dataclass(frozen=True, eq=False)
class Request:
    """What to paint."""

    control: Pixels
    prompt: str
    rows: tuple[float, float] = (0.0, 1.0)
    """For a crop, where its top and bottom lie in the whole frame, from 0 to 1."""
    image: Pixels | None = None
    """In training, the answer. In painting, a draft to start from, in place of noise."""
    mask: Array | None = None
    """(H, W) float32 from 0 to 1: how far repainting may change each pixel of the draft."""


class Generator(Protocol):
    """A diffusion model that turns a control image and a prompt into an image."""

    network: nn.Module
    """The part that trains."""

    def loss(self, network: Any, batch: Sequence[Request], random: np.random.Generator) -> Tensor:
        """The denoising loss. `network` is `self.network`, as accelerate wraps it."""

    def paint(self, batch: Sequence[Request], seed: int) -> list[Pixels]:
        """One image for each request. The requests have one size, and all or none have drafts."""
