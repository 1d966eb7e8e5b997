"""How many images with corrupted labels the label check rejects, and how many clean ones it passes.

    python benchmarks/label_check.py DATA/vineyard runs/vineyard/seed-0/default

The run gives the teacher. The clean labels are the data set's own for the target frames, which
the teacher has never seen, or those of the run's drafts, which come from the teacher.
"""

import argparse
import math
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from cropsynth.data.images import read_image
from cropsynth.data.target import read_unlabelled, spread
from cropsynth.data.types import Objects
from cropsynth.data.yolo_labels import read_labels
from cropsynth.runs.candidates import read_generated
from cropsynth.teacher.check import compare
from cropsynth.teacher.head import Head
from cropsynth.teacher.labelling import Teacher

MOST_IMAGES = 80
AMOUNTS = {"one label": 1e-9, "a third": 1 / 3, "half": 0.5}


def corrupt(kind: str, labels: Objects, share: float, size, random) -> Objects:
    chosen = random.permutation(len(labels))[: math.ceil(share * len(labels))]
    if kind == "missing":
        return labels[np.delete(np.arange(len(labels)), chosen)]
    sides, boxes = labels.sizes[chosen], labels.boxes.copy()
    if kind == "shifted":  # By 60% of a side.
        angles = random.uniform(0, 2 * np.pi, len(chosen))
        boxes[chosen] += np.tile(0.6 * sides * np.c_[np.cos(angles), np.sin(angles)], 2)
        return replace(labels, boxes=boxes)
    corners = random.random(sides.shape) * (size - sides)
    return Objects.join([labels, Objects.of(np.c_[corners, corners + sides])])


def sets(data: Path, run: Path) -> dict:
    frames = spread(read_unlabelled(data / "target"), MOST_IMAGES)
    files = [str(data / "target-answers" / f"{frame.path.stem}.txt") for frame in frames]
    answers = read_labels(files, [frame.size for frame in frames], (0, 3), 1000, [])
    drafts = [
        replace(g.sample, objects=g.sample.objects[: len(g.sample.objects) - g.record.repaired])
        for g in spread(read_generated(run / "generated"), MOST_IMAGES)
    ]
    real = [replace(frame, objects=o) for frame, o in zip(frames, answers, strict=True)]
    return {"generated": drafts, "the data set's": real}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("run", type=Path)
    options, random = parser.parse_args(), np.random.default_rng(0)
    teacher = Teacher.load(
        partial(Head.load, options.run / "teacher"), options.run / "teacher-labels"
    )

    def rejects(found: Objects, labels: Objects) -> bool:
        return bool(
            compare(found, labels, teacher.threshold, np.zeros(len(labels), bool)).objection
        )

    print("| Labels | Clean pass | Corrupted | Missing | Extra | Shifted | All |")
    print("|---|---|---|---|---|---|---|")
    for name, samples in sets(options.data, options.run).items():
        seen = [(s, teacher.look(read_image(s.path), 0.0)) for s in samples if len(s.objects)]
        passed = 1 - np.mean([rejects(found, s.objects) for s, found in seen])
        for amount, share in AMOUNTS.items():
            caught = [
                np.mean(
                    [rejects(f, corrupt(kind, s.objects, share, s.size, random)) for s, f in seen]
                )
                for kind in ("missing", "extra", "shifted")
            ]
            print(
                f"| {name} | {passed:.0%} | {amount} |",
                *(f"{c:.0%} |" for c in (*caught, np.mean(caught))),
            )


if __name__ == "__main__":
    main()
