"""What the training stages and recipes ask of a generator."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import cv2
import numpy as np
from torch import Tensor, nn

from cropsynth.data.geometry import round_up, size_of, window
from cropsynth.data.types import Array, Pixels
from cropsynth.runs.training import Schedule

Window = tuple[slice, slice]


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

    def masked_part(self, margin: int) -> Window:
        """The box around all that may change."""
        left, top, width, height = cv2.boundingRect((np.asarray(self.mask) > 0).astype(np.uint8))
        box = np.array([left - margin, top - margin, left + width + margin, top + height + margin])
        return window(box, size_of(self.control))

    def within(self, part: Window) -> "Request":
        top, bottom = np.interp([part[0].start, part[0].stop], (0, len(self.control)), self.rows)
        image, mask = (None if x is None else x[part] for x in (self.image, self.mask))
        return Request(self.control[part], self.prompt, (top, bottom), image, mask)

    def finish(self, painted: Pixels) -> Pixels:
        """The result, from a picture that was painted at a padded size."""
        painted = np.ascontiguousarray(painted[: len(self.control), : self.control.shape[1]])
        if self.image is None or self.mask is None:
            return painted
        return cv2.blendLinear(painted, self.image, self.mask, 1 - self.mask)


def padded(pixels: Array, multiple: int) -> Array:
    """Extended right and down. Resizing would move the objects off their labels."""
    size = size_of(pixels)
    right, bottom = np.subtract(round_up(size, multiple), size).tolist()
    return cv2.copyMakeBorder(pixels, 0, bottom, 0, right, cv2.BORDER_REFLECT)


@dataclass(frozen=True)
class Regimen:
    """How a generator trains in one stage."""

    crop: int
    batch: int
    """The crops in each of the schedule's parts."""
    schedule: Schedule
    validation_crops: int
    """Of each validation image."""
    grid: int = 1
    """Crops start at multiples of this, or at the far edge. Few places let latents be cached."""


class Generator(Protocol):
    """A diffusion model that turns a control image and a prompt into an image."""

    network: nn.Module
    """The part that trains."""

    def regimen(self, stage: int, processes: int) -> Regimen: ...

    def loss(self, network: Any, batch: Sequence[Request], random: np.random.Generator) -> Tensor:
        """The denoising loss. `network` is `self.network`, as accelerate wraps it."""

    def paint(self, batch: Sequence[Request], seed: int) -> list[Pixels]:
        """One image for each request. The requests have one size, and all or none have drafts."""

    def save(self, folder: Path) -> None: ...
