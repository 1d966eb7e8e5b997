"""The two recipes: how a generator is used to make one labelled image."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from cropsynth.data import augment, geometry
from cropsynth.data.types import Objects, Pixels
from cropsynth.generators.base import Generator, Request
from cropsynth.generators.drafts import Draft, Drafter
from cropsynth.generators.examples import Domain
from cropsynth.layouts.control import plot_layout
from cropsynth.layouts.vary import Layouts

TILE, TILE_OVERLAP = 1024, 64
OVERLAID = 3
"""Varied layouts in one draft. Pasted objects have the surest labels, so it pays to have many."""


@dataclass(frozen=True, eq=False)
class Candidate:
    """A generated image, before selection."""

    pixels: Pixels
    objects: Objects
    control: Pixels
    backdrop: str | None = None
    """The name of the image that its draft started from."""


Propose: TypeAlias = Callable[[int, int], Candidate]
"""From the number of a try and its seed to a candidate."""


def from_noise(generator: Generator, layouts: Layouts, target: Domain, scale: float) -> Propose:
    """`paper`: paint a layout from noise, under the target's prompt."""

    def propose(number: int, seed: int) -> Candidate:
        size = augment.fitted(target.samples[number % len(target.samples)].size, target.side)
        layout = layouts.draw(size, scale, np.random.default_rng(seed))
        control = plot_layout(layout, size)
        return Candidate(
            generator.paint([Request(control, target.prompt)], seed)[0], layout, control
        )

    return propose


def from_drafts(
    generator: Generator | None, drafter: Drafter, layouts: Layouts, prompt: str, scale: float
) -> Propose:
    """`guided`: repaint the seams of a draft. Without a generator, give the draft itself."""

    def propose(number: int, seed: int) -> Candidate:
        random = np.random.default_rng(seed)
        backdrop = drafter.backdrops[number % len(drafter.backdrops)]
        size = augment.fitted(backdrop.frame.size, drafter.side)
        parts = [
            layouts.draw(size, scale, random) for _ in range(OVERLAID if layouts.varied else 1)
        ]
        draft = drafter.draft(backdrop, Objects.join(parts), random)
        control = plot_layout(draft.objects, size)
        pixels = _repaint(generator, draft, control, prompt, seed) if generator else draft.pixels
        return Candidate(pixels, draft.objects, control, backdrop.frame.path.name)

    return propose


def _repaint(generator: Generator, draft: Draft, control: Pixels, prompt: str, seed: int) -> Pixels:
    """Tile by tile, so that memory does not grow with the frame."""
    pixels, size = draft.pixels.copy(), geometry.size_of(control)
    whole = Request(control, prompt, image=draft.pixels, mask=draft.seams)
    for tile, core in geometry.tiles(size, TILE, TILE_OVERLAP):
        part, own = geometry.window(tile, size), geometry.window(core, size)
        if draft.seams[own].any():
            (painted,) = generator.paint([whole.within(part)], seed)
            inner = core - np.tile(tile[:2], 2)
            pixels[own] = painted[geometry.window(inner, geometry.size_of(painted))]
    return pixels
