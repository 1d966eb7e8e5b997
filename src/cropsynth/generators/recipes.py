"""The two recipes: how a generator is used to make one labelled image."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from cropsynth.data import augment
from cropsynth.data.types import Dataset, Objects, Pixels
from cropsynth.generators.base import Generator, Request
from cropsynth.generators.drafts import Drafter
from cropsynth.generators.stages import Domain
from cropsynth.layouts.control import plot_layout
from cropsynth.layouts.vary import vary_layout


@dataclass(frozen=True, eq=False)
class Candidate:
    """A generated image, before selection."""

    pixels: Pixels
    objects: Objects
    control: Pixels
    backdrop: str | None = None
    """The name of the target frame that its draft started from."""


Propose: TypeAlias = Callable[[int, int], Candidate]
"""From the number of a try and its seed to a candidate."""


def from_noise(generator: Generator, source: Dataset, target: Domain, scale: float) -> Propose:
    """`paper`: paint a layout from noise, under the target's prompt."""

    def propose(number: int, seed: int) -> Candidate:
        size = augment.fitted(target.samples[number % len(target.samples)].size, target.side)
        layout = vary_layout(source.samples, size, scale, np.random.default_rng(seed))
        control = plot_layout(layout, size)
        return Candidate(
            generator.paint([Request(control, target.prompt)], seed)[0], layout, control
        )

    return propose


def from_drafts(
    generator: Generator | None, drafter: Drafter, source: Dataset, prompt: str, scale: float
) -> Propose:
    """`guided`: repaint the seams of a draft. Without a generator, give the draft itself."""

    def propose(number: int, seed: int) -> Candidate:
        random = np.random.default_rng(seed)
        backdrop = drafter.backdrops[number % len(drafter.backdrops)]
        size = augment.fitted(backdrop.frame.size, drafter.side)
        draft = drafter.draft(backdrop, vary_layout(source.samples, size, scale, random), random)
        pixels, control = draft.pixels, plot_layout(draft.objects, size)
        if generator and draft.seams.any():
            request = Request(control, prompt, image=pixels, mask=draft.seams)
            pixels = generator.paint([request], seed)[0]
        return Candidate(pixels, draft.objects, control, backdrop.frame.path.name)

    return propose
