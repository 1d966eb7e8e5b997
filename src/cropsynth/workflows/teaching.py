"""The steps of `adapt` that look at the target, each stored with exactly what it depends on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from cropsynth.clips.frames import gather_frames
from cropsynth.data.files import read_json, write_array, write_json
from cropsynth.data.target import read_unlabelled, spread
from cropsynth.data.types import Array, Sample
from cropsynth.errors import CropsynthError
from cropsynth.generators.drafts import Backdrop
from cropsynth.image_quality.copies import find_copies
from cropsynth.image_quality.distributions import shift
from cropsynth.image_quality.embeddings import embed_files, embedder
from cropsynth.runs.executors import Executor, Ray, Threads
from cropsynth.runs.folder import Run, Step
from cropsynth.runs.progress import log
from cropsynth.teacher.head import Head, fit_head
from cropsynth.teacher.labelling import Teacher, label_target, read_labels
from cropsynth.teacher.shapes import fit_shaper
from cropsynth.teacher.trust import judge_teacher, worth_labelling
from cropsynth.workflows.plan import Plan

MOST_EMBEDDED, SUGGESTED_FRAMES = 50, 6
LEAST_SHIFT = 0.1


@dataclass(frozen=True)
class Target:
    """One target domain, as the teacher sees it."""

    suffix: str
    """Ends the names of its steps: nothing for the first domain, then `-2` and so on."""
    step: Step
    load_teacher: Callable[[], Teacher]
    backdrops: list[Backdrop]
    """The frames."""
    known: list[Sample]
    """Images of this domain whose labels were given."""
    embeddings: Array
    findings: dict[str, Any]
    """For the metrics: the scale, the threshold, the shift, and `distrust`: why its generated
    images are left out, if they are."""

    @property
    def frames(self) -> list[Sample]:
        return [backdrop.frame for backdrop in self.backdrops]


class Teaching:
    def __init__(self, run: Run, plan: Plan) -> None:
        self.run, self.plan, self.source = run, plan, plan.source
        self.labelled = plan.target_labelled.samples if plan.target_labelled else []
        self.executor: Executor = Ray() if plan.ray else Threads()
        for name in {"dinov2", plan.embedding}:  # A missing model shows now.
            embedder(name)

    def frames(self) -> tuple[list[list[Sample]], list[Sample]]:
        """The frames of each target domain, and the unlabelled ones of the source."""
        frames, extra = [], self.plan.source_unlabelled
        for number, footage in enumerate(self.plan.targets):
            frames.append(self._gather(f"frames{_suffix(number)}", footage.files))
            if len(frames[-1]) < 2:
                raise CropsynthError(
                    f"{footage.files[0]}: this target has only one distinct frame, and needs two"
                )
        return frames, self._gather("source-frames", extra) if extra else []

    def _gather(self, place: str, files: Sequence[Path]) -> list[Sample]:
        most = self.plan.max_frames
        work = partial(gather_frames, files, most=most, executor=self.executor)
        return read_unlabelled(self.run.step(place, (files, most), work).folder)

    def seen(self, frames: list[list[Sample]], more_source: list[Sample]) -> list[Path]:
        """Every image that some step learns from."""
        groups = [self.source.samples, self.labelled, more_source, *frames]
        return [sample.path for group in groups for sample in group]

    def teach(self, frames: list[list[Sample]]) -> list[Target]:
        options: dict[str, Any] = {"seed": self.plan.seed, "effort": self.plan.effort}
        labelled, shapes = self.plan.target_labelled, None
        boxes = self.run.step(
            "teacher",
            (self.source, labelled, options),
            lambda f: fit_head(self.source, labelled, f, **options),
        )
        if self.source.task != "boxes":
            both = self.source.with_samples(self.source.samples + self.labelled * 3)
            shapes = self.run.step(
                "teacher-shapes", (both, options), partial(fit_shaper, both, **options)
            )
        load_head = partial(Head.load, boxes.folder, shapes.folder if shapes else None)
        source = self.embed("source", self.source.samples, MOST_EMBEDDED)
        return [
            self._label(number, own, load_head, (boxes, shapes), source)
            for number, own in enumerate(frames)
        ]

    def _label(
        self,
        number: int,
        frames: list[Sample],
        load_head: Callable[[], Head],
        needs: object,
        source: Array,
    ) -> Target:
        def work(folder: Path) -> None:
            found = label_target(load_head, self.source, frames, folder, self.executor)
            write_json(
                folder / "trust.json", judge_teacher(load_head(), self.source, found, shifted)
            )

        suffix = _suffix(number)
        embeddings = self.embed(f"frames{suffix}", frames, len(frames))
        shifted = shift(source, embeddings) > LEAST_SHIFT
        step = self.run.step(f"teacher-labels{suffix}", (needs, frames, shifted), work)
        teacher = Teacher.load(load_head, step.folder)
        backdrops = [
            Backdrop(replace(s, objects=teacher.confident(s.objects)), teacher.doubtful(s.objects))
            for s in read_labels(step.folder, frames)
        ]
        known = self.labelled if number == 0 else []
        if known:  # A frame that a person has labelled needs no guess.
            copies = find_copies([frame.path for frame in frames], [s.path for s in known])
            if (new := np.array([frame.path not in copies for frame in frames])).sum() > 1:
                backdrops, embeddings = [backdrops[i] for i in np.flatnonzero(new)], embeddings[new]

        confident, doubtful = zip(*((b.frame.objects, b.doubtful) for b in backdrops), strict=True)
        wanted = worth_labelling(confident, doubtful, embeddings, SUGGESTED_FRAMES)
        findings = read_json(step.folder / "trust.json") | {
            "scale": teacher.scale,
            "threshold": teacher.threshold,
            "label_next": [backdrops[i].frame.path.name for i in wanted],
        }
        if self.plan.recipe == "paper" or not self.plan.cautious:
            findings["distrust"] = None
        if findings["distrust"]:
            log.warning("%s", findings["distrust"])
        load = partial(Teacher.load, load_head, step.folder)
        return Target(suffix, step, load, backdrops, known, embeddings, findings)

    def embed(self, group: str, samples: Sequence[Sample], most: int) -> Array:
        """The embeddings of at most `most` real images, computed once for the run."""
        paths, name = [sample.path for sample in spread(samples, most)], self.plan.embedding
        step = self.run.step(
            f"embeddings/{group}",
            (paths, name),
            lambda f: write_array(f / "embeddings.npy", embed_files(name, paths)),
        )
        return np.asarray(np.load(step.folder / "embeddings.npy"))


def _suffix(number: int) -> str:
    return f"-{number + 1}" if number else ""
