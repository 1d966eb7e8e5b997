"""Training examples for the two stages: crops of a frame beside the same crop of its control."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import cv2
import numpy as np

from cropsynth.data import augment, geometry
from cropsynth.data.target import footage
from cropsynth.data.types import Array, Objects, Pixels, Sample
from cropsynth.generators.base import Regimen, Request
from cropsynth.layouts.control import EDGE_DENSITIES, canny, plot_layout

VALIDATION_IMAGES = 6


@dataclass(frozen=True)
class Domain:
    """Images from one set of conditions, and the words for it."""

    samples: Sequence[Sample]
    prompt: str
    side: int
    """The longer side at which the generator sees these images."""
    flip_idx: Sequence[int] = field(default_factory=list)


class Examples:
    def __init__(self, domains: Sequence[Domain], stage: int, regimen: Regimen, seed: int) -> None:
        self.domains, self.stage, self.regimen = domains, stage, regimen
        cached = augment.cache_size(max(domain.side for domain in domains))
        self._load = lru_cache(cached)(self._read)
        self._edges = lru_cache(cached * len(EDGE_DENSITIES))(self._find_edges)

        random = np.random.default_rng(seed)
        self._training: list[list[int]] = []
        self.validation: list[tuple[Request, Objects]] = []
        for number, domain in enumerate(domains):
            order = random.permutation(len(domain.samples)).tolist()
            wanted = min(max(1, VALIDATION_IMAGES // len(domains)), math.ceil(len(order) / 10))
            held = hold_out([footage(domain.samples[i].path) for i in order], wanted)
            self._training.append([i for i, out in zip(order, held, strict=True) if not out])
            shown = [i for i, out in zip(order, held, strict=True) if out][:wanted]
            # Stage 2 is judged around boxes, where a flaw becomes a wrong label.
            self.validation += [
                self._crop(number, i, random, stage - 1) for i in shown * regimen.validation_crops
            ]

    def batch(self, random: np.random.Generator) -> list[Request]:
        """The domains take turns."""
        turns = random.integers(len(self.domains)) + np.arange(self.regimen.batch)
        return [
            self._crop(n, random.choice(self._training[n]), random, (self.stage - 1) / 2)[0]
            for n in (turns % len(self.domains)).tolist()
        ]

    def _read(self, domain: int, index: int) -> tuple[Pixels, Objects]:
        return augment.load_fitted(self.domains[domain].samples[index], self.domains[domain].side)

    def _find_edges(self, domain: int, index: int, density: float) -> Array:
        return np.packbits(canny(self._load(domain, index)[0], density)[..., 0], axis=1)

    def _crop(
        self, domain: int, index: int, random: np.random.Generator, near_object: float
    ) -> tuple[Request, Objects]:
        (pixels, objects), side, grid = (
            self._load(domain, index),
            self.regimen.crop,
            self.regimen.grid,
        )
        size = geometry.size_of(pixels)
        origin = augment.crop_origin(objects, size, np.full(2, side), random, near_object)
        left, top = np.minimum((origin + grid // 2) // grid * grid, np.subtract(size, side).clip(0))
        part, mirrored = np.s_[top : top + side, left : left + side], random.random() < 0.5

        def framed(image: Pixels) -> Pixels:
            image = geometry.pad(image, (side, side))
            return cv2.flip(image, 1) if mirrored else image

        objects = geometry.move(objects[~objects.crowd], shift=(-left, -top))
        objects = objects[geometry.covered(objects, Objects.of([0, 0, side, side])) > 0]
        if mirrored:
            objects = geometry.mirror(objects, side, self.domains[domain].flip_idx)
        if self.stage == 1:
            edges = self._edges(domain, index, random.choice(EDGE_DENSITIES))
            bits = np.unpackbits(edges[part[0]], axis=1)[:, : size[0]][:, part[1]]
            control = framed(cv2.cvtColor(bits * 255, cv2.COLOR_GRAY2RGB))
        else:
            control = plot_layout(objects, (side, side))
        rows = (top / size[1], (top + side) / size[1])
        request = Request(control, self.domains[domain].prompt, rows, framed(pixels[part]))
        return request, geometry.clip(objects, (side, side))


def hold_out(groups: Sequence[str], wanted: int) -> list[bool]:
    """Which images validate: whole groups, until there are `wanted`, but at most a third of all."""
    held: set[str] = set()
    count = 0
    for group, size in Counter(groups).items():
        if count < wanted and count + size <= len(groups) / 3:
            held.add(group)
            count += size
    return [group in held for group in groups]
