"""The steps of `study`. One teacher and one generator serve every cell, as in the paper."""

import shutil
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from cropsynth.data.files import read_json, write_json
from cropsynth.data.types import Dataset, Sample
from cropsynth.evaluation.detection import headline
from cropsynth.models.detector import Detector
from cropsynth.models.detector_training import train_detector
from cropsynth.runs.executors import InTurn
from cropsynth.runs.folder import Run, fingerprint
from cropsynth.runs.progress import duration, log, progress
from cropsynth.workflows.assembly import source_entries
from cropsynth.workflows.detection import model_in, score, unseen
from cropsynth.workflows.generation import Generation
from cropsynth.workflows.plan import Plan
from cropsynth.workflows.teaching import Teaching

VALIDATION_EVERY = 5
TRIAL_EFFORTS = (0.002, 0.002, 0.01)
SETUP_COST, IMAGE_COST = 2.5, 0.002
"""Of the teacher with both generators, and of one image, in trainings of the default detector."""


@dataclass(frozen=True)
class Cell:
    """One training. It needs nothing but shared storage, so it can run on any machine."""

    folder: Path
    training: Dataset
    validation: Dataset | None
    test: Dataset
    model: str
    seed: int
    effort: float

    def result(self) -> dict[str, Any]:
        if not (file := self.folder / "result.json").exists():
            work, validation = self.folder / "model", self.validation

            def error(detector: Detector) -> float:
                return -headline(score(detector, validation), "map") if validation else 0

            train_detector(
                self.training,
                work,
                seed=self.seed,
                effort=self.effort,
                model=self.model,
                error=error if validation else None,
            )
            write_json(file, score(work, self.test))
            shutil.rmtree(work)
        return dict(read_json(file))


@dataclass(frozen=True)
class Row:
    """One of the paper's datasets."""

    name: str
    generated: int
    training: list[Sample]
    validation: list[Sample]


@dataclass(frozen=True)
class Study:
    run: Run
    plan: Plan
    test: Dataset
    counts: Sequence[int]
    models: Sequence[str]
    seeds: int
    ablations: bool

    def announce(self) -> float:
        """Say how long it takes from the start, by timing a few steps of each model."""

        def training_seconds(model: str) -> float:
            seconds = []
            for effort in TRIAL_EFFORTS:  # The first trial only warms up.
                with tempfile.TemporaryDirectory() as folder:
                    start = time.perf_counter()
                    some = self.plan.source.with_samples(labelled[:2])
                    train_detector(some, Path(folder), seed=0, effort=effort, model=model)
                    seconds.append(time.perf_counter() - start)
            slope = max(seconds[2] - seconds[1], 0) / (TRIAL_EFFORTS[2] - TRIAL_EFFORTS[1])
            return seconds[1] + slope * self.plan.effort

        labelled = [s for s in self.plan.source.samples if not s.objects.crowd.all()]
        each = {model: training_seconds(model) for model in {"default", *self.models}}
        cells = (2 + len(self.counts) + 2 * self.ablations) * self.seeds
        total = cells * sum(each[model] for model in self.models)
        total += each["default"] * (SETUP_COST + IMAGE_COST * self.counts[-1] / self.plan.effort)
        log.warning(
            "%d trainings: about %s on this machine, less what is already done%s",
            cells * len(self.models),
            duration(total),
            "" if self.plan.generator == "compact" else ", plus the generator's own time",
        )
        return total

    def train_cells(self) -> dict[str, Any]:
        teaching, rows, test, left_out = self._rows()
        keys = list(product(rows, self.models))
        cells = []
        for (row, model), seed in product(keys, range(self.seeds)):
            training, validation = map(
                self.plan.source.with_samples, (row.training, row.validation)
            )
            needs = (training, validation or None, test, model, seed, self.plan.effort)
            # Named by what it depends on, so that a changed study never deletes a result.
            cell = Cell(self.run.folder / "cells" / fingerprint(needs)[:16], *needs)
            cells.append(replace(cell, model=model_in(self.run, model)))
        unique = {cell.folder: cell for cell in cells}.values()
        executor = teaching.executor if self.plan.ray else InTurn()
        list(progress(executor.map(lambda: Cell.result, unique), "cells", len(unique)))

        table = []
        for number, (row, model) in enumerate(keys):
            results = [cell.result() for cell in cells[number * self.seeds :][: self.seeds]]
            line = {"dataset": row.name, "generated": row.generated, "model": model}
            table.append(line | {key: _summary(results, key) for key in ("ap50", "map")})
        return {"task": self.plan.source.task, "cells": table, "left_out": left_out}

    def _rows(self) -> tuple[Teaching, list[Row], Dataset, list[str]]:
        plan, paper = self.plan, self.plan.recipe == "paper"
        teaching = Teaching(self.run, plan)
        generation = Generation(teaching)
        frames, _ = teaching.frames()
        test, left_out = unseen(self.test, teaching.seen(frames, []))
        targets = teaching.teach(frames)
        source, domains = generation.domains(targets)

        def tries(generation: Generation, bare: bool) -> list[tuple[Sample, bool]]:
            own, others = source, domains
            if bare:
                own, others = (
                    replace(source, prompt="source"),
                    [replace(domains[0], prompt="target")],
                )
            stage_2 = generation.stage_2(generation.stage_1(own, [], others), own, others)
            (made,) = generation.generate(stage_2, targets, others)
            return [(image.sample, not image.record.rejected) for image in made]

        styling = (
            generation if paper else Generation(teaching, replace(plan, recipe="paper"), "paper-")
        )
        stage_1 = styling.stage_1(source, [], domains)
        transferred = [sample for sample, _ in styling.transfer(stage_1, source, domains)]
        labelled = [i for i, s in enumerate(plan.source.samples) if not s.objects.crowd.all()]
        held = labelled[::VALIDATION_EVERY] if paper else []

        def row(name: str, base: list[Sample], made: Sequence[Sample] = ()) -> Row:
            kept = [sample for i, sample in enumerate(base) if i not in held]
            return Row(name, len(made), [*kept, *made], [base[i] for i in held])

        def plus(name: str, made: list[Sample], count: int) -> Row:
            own = [sample for sample, _ in source_entries(plan.source, len(made[:count]))]
            return row(name, transferred if paper else own, made[:count])

        every = tries(generation, bare=False)
        accepted = [sample for sample, passed in every if passed]
        rows = [row("a: source", plan.source.samples), row("b: style-transferred", transferred)]
        rows += [
            plus(f"{chr(ord('c') + i)}: + {n}", accepted, n) for i, n in enumerate(self.counts)
        ]
        if self.ablations:
            count = self.counts[:2][-1]
            bare = tries(Generation(teaching, replace(plan, count=count), "bare-"), bare=True)
            rows.append(plus(f"+ {count}, no selection", [sample for sample, _ in every], count))
            rows.append(
                plus(f"+ {count}, bare prompts", [s for s, passed in bare if passed], count)
            )
        return teaching, rows, test, left_out


def _summary(results: Sequence[dict[str, Any]], key: str) -> dict[str, Any]:
    values = [headline(result, key) for result in results]
    return {"mean": float(np.mean(values)), "deviation": float(np.std(values)), "seeds": values}
