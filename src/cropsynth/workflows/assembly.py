"""The steps of `adapt` that decide what goes into the dataset, write it and describe it."""

import json
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from cropsynth.data.datasets import write_dataset
from cropsynth.data.files import read_json, write_json, write_text
from cropsynth.data.target import spread
from cropsynth.data.types import Dataset, Sample
from cropsynth.generators.examples import Domain
from cropsynth.image_quality.copies import copies_and_repeats
from cropsynth.image_quality.groups import compare_groups
from cropsynth.runs.candidates import Generated
from cropsynth.runs.decisions import read_decisions
from cropsynth.runs.folder import Run, Step
from cropsynth.workflows.generation import Entry
from cropsynth.workflows.plan import Plan
from cropsynth.workflows.teaching import MOST_EMBEDDED, Target, Teaching

SOURCE_IMAGES = 50


def choose(
    run: Run,
    plan: Plan,
    targets: Sequence[Target],
    generated: Sequence[Sequence[Generated]],
    transferred: list[Entry],
) -> list[Entry]:
    """The images to train on. A reviewer's verdict overrules selection and the teacher."""
    decisions, made, vouched = read_decisions(run.folder), list[Entry](), list[Entry]()
    for target, tries in zip(targets, generated, strict=True):
        trusted = not target.findings["distrust"]
        refused = {f.path.name for f in target.frames if decisions.get(f.path) is False}
        for image in tries:
            passed = trusted and not image.record.rejected and image.record.backdrop not in refused
            if decisions.get(image.sample.path, passed):
                made.append(generated_entry(image))
        vouched += [
            real_entry(f, "frame", "model-labelled") for f in target.frames if decisions.get(f.path)
        ]
        vouched += [real_entry(sample, "target", "target") for sample in target.known]
    return (transferred or source_entries(plan.source, len(made))) + vouched + made


def real_entry(sample: Sample, origin: str, labels: str) -> Entry:
    return sample, {"origin": origin, "labels": labels, "from": sample.path.name}


def source_entries(source: Dataset, generated: int) -> list[Entry]:
    """All of a large source would crowd the target out of training; without a target, all of it."""
    most = max(SOURCE_IMAGES, generated // 2) if generated else len(source)
    return [real_entry(sample, "source", "source") for sample in spread(source.samples, most)]


def generated_entry(image: Generated) -> Entry:
    record = image.record
    return image.sample, {
        "origin": "generated",
        "labels": "model-labelled",
        "from": record.backdrop,
        "prompt": record.prompt,
        "seed": record.seed,
        "distance": round(record.distance, 4),
        "label_scores": image.sample.objects.scores.tolist(),
        "repaired": record.repaired,
    }


def write(run: Run, source: Dataset, entries: Sequence[Entry]) -> Step:
    """Write the images as one YOLO and COCO dataset, with a manifest."""

    def work(folder: Path) -> None:
        dataset = source.with_samples([sample for sample, _ in entries])
        written = write_dataset(dataset, folder, ("yolo", "coco"))
        lines = [
            json.dumps({"file": f"images/{sample.path.name}", **note}) + "\n"
            for sample, (_, note) in zip(written.samples, entries, strict=True)
        ]
        write_text(folder / "manifest.jsonl", "".join(lines))

    return run.step("dataset", (entries, source.with_samples([])), work)


def summarise(
    targets: Sequence[Target], domains: Sequence[Domain], entries: Sequence[Entry]
) -> dict[str, Any]:
    return {
        "accepted": sum(note["origin"] == "generated" for _, note in entries),
        "targets": [
            {"prompt": d.prompt} | t.findings for t, d in zip(targets, domains, strict=True)
        ],
    }


def write_quality(
    teaching: Teaching,
    targets: Sequence[Target],
    generated: Sequence[Sequence[Generated]],
    entries: Sequence[Entry],
) -> dict[str, Any]:
    """D4's five groups, from the embeddings that the run has. Only the test's are new."""
    plan, used, tries = teaching.plan, {s.path for s, _ in entries}, list(chain(*generated))
    accepted = [image.sample.path for image in tries if image.sample.path in used]
    groups = {
        "test": teaching.embed("test", plan.test.samples, MOST_EMBEDDED)
        if plan.test
        else np.zeros(0),
        "source": teaching.embed("source", plan.source.samples, MOST_EMBEDDED),
        "rejected": np.array([i.embedding for i in tries if i.sample.path not in used]),
        "accepted": np.array([i.embedding for i in tries if i.sample.path in used]),
        "target": np.vstack([target.embeddings for target in targets]),
    }

    def work(folder: Path) -> None:
        real = [frame.path for target in targets for frame in target.frames]
        names = copies_and_repeats(accepted, real) if accepted else {}
        write_json(
            folder / "quality.json", compare_groups(groups, "target", plan.embedding) | names, None
        )

    return dict(read_json(teaching.run.step("quality", groups, work).folder / "quality.json"))
