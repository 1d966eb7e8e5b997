"""D4's two training stages (sections 3.4.2 and 3.4.3), and stage 1's style transfer."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from torch import Tensor

from cropsynth.data import augment, geometry
from cropsynth.data.images import write_image
from cropsynth.data.target import footage
from cropsynth.data.types import Array, Objects, Pixels, Sample
from cropsynth.generators.base import Generator, Request
from cropsynth.generators.compact import Compact
from cropsynth.layouts.control import EDGE_DENSITIES, canny, plot_layout
from cropsynth.runs.device import inference
from cropsynth.runs.progress import progress
from cropsynth.runs.training import Schedule, fit
from cropsynth.runs.weights import load_tensors, save_tensors

OBJECT_PIXELS, SIDE_LIMITS = 48, (128, 1280)
CROP, BATCH = 64, 16
STAGE_1, STAGE_2 = Schedule(700, 2e-3, 0.0), Schedule(700, 2e-3, 0.0)
VALIDATION_IMAGES, VALIDATION_CROPS = 6, 8
WEIGHTS = "generator.safetensors"


@dataclass(frozen=True)
class Domain:
    """Images from one set of conditions, and the words for it."""

    samples: Sequence[Sample]
    prompt: str
    side: int
    """The longer side at which the generator sees these images."""

    @classmethod
    def sized(cls, samples: Sequence[Sample], prompt: str, relative_side: float) -> "Domain":
        """Sized so that objects are large enough to draw, but never enlarged."""
        side = augment.working_side(relative_side, OBJECT_PIXELS, SIDE_LIMITS)
        largest = max(max(sample.size) for sample in samples)
        return cls(samples, prompt, max(SIDE_LIMITS[0], min(side, largest)))


def load_generator(folder: Path) -> Compact:
    generator = Compact(seed=0)
    generator.network.load_state_dict(load_tensors(folder / WEIGHTS))
    return generator


def train_stage_1(domains: Sequence[Domain], folder: Path, *, seed: int, effort: float) -> None:
    """Learn (Canny edges, prompt) -> image on the frames of every domain."""
    generator = Compact(seed)
    images = [augment.load_fitted(s, min(d.side, 512))[0] for d in domains for s in d.samples[:12]]
    generator.denoiser.fit_statistics(images, [domain.prompt for domain in domains])
    _train(generator, domains, folder, STAGE_1.times(effort), seed, stage=1)


def train_stage_2(
    stage_1: Path,
    domains: Sequence[Domain],
    folder: Path,
    *,
    seed: int,
    effort: float,
) -> None:
    """Go on to learn (plotted annotations, prompt) -> image on labelled frames."""
    _train(load_generator(stage_1), domains, folder, STAGE_2.times(effort), seed, stage=2)


def _train(
    generator: Generator,
    domains: Sequence[Domain],
    folder: Path,
    schedule: Schedule,
    seed: int,
    stage: int,
) -> None:
    cached = augment.CACHE_BYTES // (3 * max(domain.side for domain in domains) ** 2)

    @lru_cache(cached)
    def load(domain: int, index: int) -> tuple[Pixels, Objects]:
        return augment.load_fitted(domains[domain].samples[index], domains[domain].side)

    @lru_cache(cached * len(EDGE_DENSITIES))
    def edges(domain: int, index: int, density: float) -> Array:
        return np.packbits(canny(load(domain, index)[0], density)[..., 0], axis=1)

    def example(
        domain: int, index: int, random: np.random.Generator, near_object: float
    ) -> Request:
        pixels, objects = load(domain, index)
        size = geometry.size_of(pixels)
        left, top = augment.crop_origin(objects, size, np.full(2, CROP), random, near_object)
        part = np.s_[top : top + CROP, left : left + CROP]
        if stage == 1:
            bits = np.unpackbits(edges(domain, index, random.choice(EDGE_DENSITIES)), axis=1)
            control = cv2.cvtColor(bits[:, : size[0]][part] * 255, cv2.COLOR_GRAY2RGB)
        else:
            control = plot_layout(geometry.move(objects, shift=(-left, -top)), (CROP, CROP))
        pair = [geometry.pad(image, (CROP, CROP)) for image in (control, pixels[part])]
        if random.random() < 0.5:
            pair = [cv2.flip(image, 1) for image in pair]
        rows = (top / size[1], (top + CROP) / size[1])
        return Request(pair[0], domains[domain].prompt, rows, pair[1])

    random = np.random.default_rng(seed)
    training, validation = [], []
    for number, domain in enumerate(domains):
        order = random.permutation(len(domain.samples)).tolist()
        wanted = min(VALIDATION_IMAGES // len(domains), math.ceil(len(order) / 10))
        held = _hold_out([footage(domain.samples[i].path) for i in order], wanted)
        training.append([i for i, out in zip(order, held, strict=True) if not out])
        shown = [i for i, out in zip(order, held, strict=True) if out][:wanted]
        # Stage 2 is judged on crops around boxes, where a flaw becomes a wrong label.
        validation += [example(number, i, random, stage - 1) for i in shown * VALIDATION_CROPS]

    def loss(network: Any, random: np.random.Generator) -> Tensor:
        numbers = [slot % len(domains) for slot in range(BATCH)]
        batch = [example(n, random.choice(training[n]), random, (stage - 1) / 2) for n in numbers]
        return generator.loss(network, batch, random)

    def validate() -> float:
        # The same noise each time. A perceptual distance between a held-out crop and a painted one
        # is mostly chance for so small a model, and chose checkpoints that were plainly worse.
        with inference():
            return generator.loss(generator.network, validation, np.random.default_rng(seed)).item()

    title = f"generator: stage {stage}"
    fit(
        generator.network,
        loss,
        schedule,
        folder,
        seed=seed,
        title=title,
        validate=validate if validation else None,
    )
    save_tensors(folder / WEIGHTS, generator.network.state_dict())


def _hold_out(groups: Sequence[str], wanted: int) -> list[bool]:
    """Which images validate: whole groups, until there are `wanted`, but at most a third of all."""
    held: set[str] = set()
    count = 0
    for group, size in Counter(groups).items():
        if count < wanted and count + size <= len(groups) / 3:
            held.add(group)
            count += size
    return [group in held for group in groups]


def transfer_style(
    generator: Generator, source: Domain, prompt: str, folder: Path, *, seed: int
) -> None:
    """Repaint each source image from its edges under another prompt. Its labels stay true."""
    for number, sample in enumerate(progress(source.samples, "style transfer")):
        if not (path := _transferred(folder, number)).exists():
            control = canny(augment.load_fitted(sample, source.side)[0], EDGE_DENSITIES[2])
            write_image(path, generator.paint([Request(control, prompt)], seed + number)[0])


def read_transferred(source: Domain, folder: Path) -> list[Sample]:
    sizes = [augment.fitted(sample.size, source.side) for sample in source.samples]
    return [
        Sample(_transferred(folder, n), size, geometry.rescale(sample.objects, sample.size, size))
        for n, (sample, size) in enumerate(zip(source.samples, sizes, strict=True))
    ]


def _transferred(folder: Path, number: int) -> Path:
    return folder / f"transferred_{number:05d}.jpg"
