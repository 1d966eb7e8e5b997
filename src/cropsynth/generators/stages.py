"""D4's two training stages (sections 3.4.2 and 3.4.3), and stage 1's style transfer.

Stage 1 learns (Canny edges, prompt) -> image on all frames. Stage 2 goes on to learn
(plotted annotations, prompt) -> image on labelled ones.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor

from cropsynth.data import augment, geometry
from cropsynth.data.images import write_image
from cropsynth.data.types import Objects, Pixels, Sample
from cropsynth.generators.base import Generator, Request
from cropsynth.generators.choice import Choice
from cropsynth.generators.compact import Compact
from cropsynth.generators.estimate import announce_cost
from cropsynth.generators.examples import Domain, Examples
from cropsynth.layouts.control import EDGE_DENSITIES, canny
from cropsynth.runs.device import inference
from cropsynth.runs.processes import in_processes, is_first_process
from cropsynth.runs.progress import progress
from cropsynth.runs.training import fit

SEAM_CROP, SEAM_BATCH = 48, 8

Judge: TypeAlias = Callable[[Pixels, Pixels, Objects | None], float]
"""The error of a painted picture beside the real one: on the whole, or on crops of the boxes."""


@dataclass(frozen=True)
class Training:
    choice: Choice
    seed: int
    effort: float
    judge: Judge | None = None
    """Without one, the denoising loss chooses the checkpoint."""
    seams: bool = False
    """It will only melt seams, for which fewer and smaller crops will do."""

    def run(self, domains: Sequence[Domain], stage_1: Path | None, folder: Path) -> None:
        """Train stage 1 or, from its folder, stage 2. A batch of 8 is shared by up to 8 GPUs."""
        shared = self.choice.base and not stage_1
        processes = (
            2 ** (max(1, min(torch.cuda.device_count(), 8)).bit_length() - 1) if shared else 1
        )
        in_processes(processes, self.run_share, domains, stage_1, folder, processes)

    def run_share(
        self, domains: Sequence[Domain], stage_1: Path | None, folder: Path, processes: int
    ) -> None:
        generator, stage = self.choice.open(stage_1, self.seed), 2 if stage_1 else 1
        if isinstance(generator, Compact) and stage == 1:
            some = [(s, min(d.side, 512)) for d in domains for s in d.samples[:12]]
            images = [augment.load_fitted(*pair)[0] for pair in some]
            generator.denoiser.fit_statistics(images, [domain.prompt for domain in domains])
        regimen = generator.regimen(stage, processes)
        if self.seams:
            regimen = replace(regimen, crop=SEAM_CROP, batch=SEAM_BATCH)
        schedule = regimen.schedule.times(self.effort)
        examples = Examples(domains, stage, regimen, self.seed)
        if self.choice.base and is_first_process():
            announce_cost(generator, examples.batch(np.random.default_rng(0)), schedule, processes)

        def loss(network: Any, random: np.random.Generator) -> Tensor:
            return generator.loss(network, examples.batch(random), random)

        def validate() -> float:
            return self._error(generator, examples)

        fit(
            generator.network,
            loss,
            schedule,
            folder,
            seed=self.seed,
            title=f"generator: stage {stage}",
            validate=validate if examples.validation else None,
        )
        if is_first_process():
            generator.save(folder)

    def _error(self, generator: Generator, examples: Examples) -> float:
        """With the same noise each time."""
        errors, size, random = [], examples.regimen.batch, np.random.default_rng(self.seed)
        for start in range(0, len(examples.validation), size):
            batch, labels = zip(*examples.validation[start : start + size], strict=True)
            if not self.judge:
                with inference():
                    errors += [generator.loss(generator.network, batch, random).item()] * len(batch)
                continue
            painted = generator.paint([replace(r, image=None) for r in batch], self.seed + start)
            for new, request, objects in zip(painted, batch, labels, strict=True):
                boxes = objects if examples.stage == 2 and len(objects) else None
                errors.append(self.judge(new, request.image, boxes))
        return float(np.mean(errors))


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
