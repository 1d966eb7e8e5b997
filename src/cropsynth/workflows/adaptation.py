"""The steps of `adapt`, each stored in the run with exactly what it depends on."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from cropsynth.clips.frames import gather_frames
from cropsynth.data import augment
from cropsynth.data.datasets import write_dataset
from cropsynth.data.files import write_text
from cropsynth.data.target import read_unlabelled, spread
from cropsynth.data.types import Dataset, Objects, Pixels, Sample
from cropsynth.errors import CropsynthError
from cropsynth.generators import prompts, recipes, stages
from cropsynth.generators.drafts import Backdrop, Drafter
from cropsynth.generators.stages import Domain
from cropsynth.generators.text import embed_prompt
from cropsynth.models.detector import BACKBONE
from cropsynth.models.foundation import FOUNDATION
from cropsynth.quality.embeddings import embed_files, embedder
from cropsynth.quality.selection import Selector
from cropsynth.runs.candidates import Record, generate_until, read_generated
from cropsynth.runs.folder import Run, Step
from cropsynth.runs.weights import fetch
from cropsynth.teacher.check import check_labels
from cropsynth.teacher.head import Head, fit_head
from cropsynth.teacher.labelling import Teacher, label_target, read_labels
from cropsynth.workflows.plan import Plan

SOURCE_IMAGES = 50

Entry = tuple[Sample, dict[str, Any]]
"""An image for the dataset, and its line in the manifest."""


@dataclass(frozen=True)
class Taught:
    """The teacher, and the target frames as it sees them."""

    step: Step
    teacher: Teacher
    backdrops: list[Backdrop]

    @property
    def frames(self) -> list[Sample]:
        return [backdrop.frame for backdrop in self.backdrops]


class Adaptation:
    def __init__(self, run: Run, plan: Plan) -> None:
        self.run, self.plan = run, plan
        self.source, self.seed, self.effort = plan.source, plan.seed, plan.effort
        # A missing model or an overlong prompt shows now, and not after minutes of work.
        embedder(plan.embedding)
        embed_prompt(plan.prompt or prompts.TARGET)
        for backbone in (FOUNDATION, BACKBONE):
            fetch(f"timm/{backbone}")

    def frames(self) -> tuple[list[Sample], list[Sample]]:
        """The target's frames, and the unlabelled ones of the source."""
        frames, extra = self._gather("frames", self.plan.target), self.plan.source_unlabelled
        if len(frames) < 2:
            raise CropsynthError("the target has only one distinct frame; at least two are needed")
        return frames, self._gather("source-frames", extra) if extra else []

    def _gather(self, place: str, files: Sequence[Path]) -> list[Sample]:
        most = self.plan.max_frames
        step = self.run.step(place, (files, most), lambda f: gather_frames(files, f, most))
        return read_unlabelled(step.folder)

    def teach(self, frames: list[Sample]) -> Taught:
        head = self.run.step(
            "teacher",
            (self.source, self.seed, self.effort),
            lambda f: fit_head(self.source, f, seed=self.seed, effort=self.effort),
        )
        labels = self.run.step(
            "teacher-labels",
            (head, frames),
            lambda f: label_target(Head.load(head.folder), self.source, frames, f),
        )
        teacher = Teacher.load(head.folder, labels.folder)
        backdrops = [
            Backdrop(replace(s, objects=teacher.confident(s.objects)), teacher.doubtful(s.objects))
            for s in read_labels(labels.folder, frames)
        ]
        return Taught(labels, teacher, backdrops)

    def domains(self, taught: Taught) -> tuple[Domain, Domain]:
        """The source and the target, as the generator sees them."""
        samples, names = self.source.samples, self.source.names
        side = augment.relative_side(samples)
        prompt = self.plan.prompt or prompts.describe(taught.frames, names, prompts.TARGET)
        return (
            Domain.sized(samples, prompts.describe(samples, names, prompts.SOURCE), side),
            Domain.sized(taught.frames, prompt, side * taught.teacher.scale),
        )

    def stage_1(self, domains: Sequence[Domain]) -> Step:
        return self.run.step(
            "stage-1",
            (domains, self.seed, self.effort),
            lambda f: stages.train_stage_1(domains, f, seed=self.seed, effort=self.effort),
        )

    def stage_2(self, stage_1: Step, domains: Sequence[Domain]) -> Step:
        return self.run.step(
            "stage-2",
            (stage_1, domains),
            lambda f: stages.train_stage_2(
                stage_1.folder, domains, f, seed=self.seed, effort=self.effort
            ),
        )

    def transfer(self, stage_1: Step, source: Domain, prompt: str) -> list[Entry]:
        step = self.run.step(
            "transferred",
            (stage_1, source, prompt),
            lambda f: stages.transfer_style(
                stages.load_generator(stage_1.folder), source, prompt, f, seed=self.seed
            ),
        )
        pairs = zip(stages.read_transferred(source, step.folder), source.samples, strict=True)
        note = {"origin": "transferred", "labels": "source", "prompt": prompt}
        return [
            (new, note | {"seed": self.seed + n, "from": old.path.name})
            for n, (new, old) in enumerate(pairs)
        ]

    def generate(self, stage_2: Step | None, taught: Taught, target: Domain) -> list[Entry]:
        """Generate and select. Without `stage_2` the drafts stay as they are, for the ablation."""
        guided = self.plan.recipe == "guided"
        count, embedding = self.plan.count, self.plan.embedding

        def work(folder: Path) -> None:
            generator = stages.load_generator(stage_2.folder) if stage_2 else None
            scale, embed = taught.teacher.scale, embedder(embedding)
            if generator and not guided:
                propose = recipes.from_noise(generator, self.source, target, scale)
            else:
                drafter = Drafter(taught.backdrops, self.source.samples, target.side)
                propose = recipes.from_drafts(generator, drafter, self.source, target.prompt, scale)
            selector = Selector(embed_files(embed, [frame.path for frame in target.samples]))

            def attempt(number: int, seed: int) -> tuple[Pixels, Pixels, Record]:
                image = propose(number, seed)
                distance = selector.distance(embed([image.pixels])[0])
                objects, rejected = image.objects, selector.objection(distance)
                if guided and not rejected:
                    objects, rejected = check_labels(taught.teacher, image.pixels, objects)
                repaired = len(objects) - len(image.objects)
                labels = objects.to_json()
                record = Record(
                    target.prompt, seed, image.backdrop, distance, labels, repaired, rejected
                )
                return image.pixels, image.control, record

            generate_until(count, attempt, folder, self.seed)

        needs = (stage_2, taught.step, target, guided, count, embedding)
        return [
            (g.sample, _manifest_line(g.record, g.sample.objects))
            for g in read_generated(self.run.step("generated", needs, work).folder)
            if not g.record.rejected
        ]

    def dataset(self, entries: Sequence[Entry]) -> Step:
        """Write the images as one YOLO and COCO dataset, with a manifest."""

        def work(folder: Path) -> None:
            samples = [replace(s, objects=s.objects.boxes_only()) for s, _ in entries]
            written = write_dataset(Dataset(samples, self.source.names), folder, ("yolo", "coco"))
            lines = [
                json.dumps({"file": f"images/{sample.path.name}", **note}) + "\n"
                for sample, (_, note) in zip(written.samples, entries, strict=True)
            ]
            write_text(folder / "manifest.jsonl", "".join(lines))

        return self.run.step("dataset", (entries, self.source.names), work)

    def source_entries(self) -> list[Entry]:
        """Some of the source: all of a large one would crowd the target out of training."""
        samples = spread(self.source.samples, max(SOURCE_IMAGES, self.plan.count // 2))
        return [(s, {"origin": "source", "labels": "source", "from": s.path.name}) for s in samples]


def _manifest_line(record: Record, objects: Objects) -> dict[str, Any]:
    return {
        "origin": "generated",
        "labels": "model-labelled",
        "from": record.backdrop,
        "prompt": record.prompt,
        "seed": record.seed,
        "distance": round(record.distance, 4),
        "label_scores": objects.scores.tolist(),
        "repaired": record.repaired,
    }
