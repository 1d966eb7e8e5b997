"""AP50 (of the data's task) of `adapt` beside its baselines, its ablations and the ceiling.

    python benchmarks/adapt_ablation.py DATA/vineyard --out runs/vineyard

DATA/<name> holds `source`, `target/images`, `target-answers` (YOLO label files for the target)
and `test`. Every trained row uses the same detector for the same number of steps. Rows that are
done are read from `--out`, so the command resumes.
"""

import argparse
import json
import shutil
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

import cropsynth
from cropsynth.data.datasets import read_dataset
from cropsynth.data.files import write_json
from cropsynth.data.images import find_images, read_image
from cropsynth.data.scenes import draw_dataset
from cropsynth.evaluation.detection import average_precision, headline
from cropsynth.runs.candidates import read_generated
from cropsynth.runs.folder import open_run
from cropsynth.workflows import assembly
from cropsynth.workflows.detection import score, unseen
from cropsynth.workflows.generation import Generation
from cropsynth.workflows.plan import Footage, Plan
from cropsynth.workflows.teaching import Teaching

CEILING_IMAGES = 50
ROWS = {
    "source": "Source only",
    "teacher": "The teacher itself",
    "frames": "Teacher-labelled frames",
    "drafts": "Drafts without diffusion",
    "unselected": "The default without selection",
    "equation": "The default with Equation 1 alone",
    "paper": "`--recipe paper`",
    "default": "**The default**",
    "ceiling": f"Ceiling: {CEILING_IMAGES} labelled target images",
}
SELECTION = ("unselected", "equation")


def ceiling_dataset(data: Path, folder: Path) -> Path:
    for part in ("images", "labels"):
        (folder / part).mkdir(parents=True, exist_ok=True)
    shutil.copyfile(data / "source/data.yaml", folder / "data.yaml")
    for image in find_images(data / "target")[:CEILING_IMAGES]:
        label = f"{image.stem}.txt"
        shutil.copyfile(image, folder / "images" / image.name)
        shutil.copyfile(data / "target-answers" / label, folder / "labels" / label)
    return folder


def draw(data: Path, task: str) -> None:
    for seed, (split, count) in enumerate((("source", 50), ("target", 50), ("test", 60)), 100):
        draw_dataset(data / split, count, day=split != "source", seed=seed, task=task)
    (data / "target/labels").rename(data / "target-answers")
    (data / "target/data.yaml").unlink()


def measure(row: str, data: Path, out: Path, seed: int, effort: float) -> float:
    source, folder, default = read_dataset(data / "source"), out / row, out / "default"
    targets = find_images(data / "target")
    test, _ = unseen(read_dataset(data / "test"), targets + [s.path for s in source.samples])
    adapt = partial(
        cropsynth.adapt, source=data / "source", target=data / "target", seed=seed, effort=effort
    )
    train = partial(cropsynth.train, out=folder, seed=seed, effort=effort)

    if row == "source":
        train(data / "source")
    elif row == "ceiling":
        train(ceiling_dataset(data, out / "answers"))
    elif row == "default":
        adapt(out=folder)
    else:
        # The other rows start from a copy of the default run, and so share its teacher.
        if not (copy := out / f"{row}-steps").exists():
            adapt(out=default)
            shutil.copytree(default, copy)
        if row == "paper":
            adapt(out=(folder := copy), recipe="paper")
        else:
            with open_run(copy, "adapt", {}) as run:
                teaching = Teaching(run, Plan(source, [Footage(targets)], seed=seed, effort=effort))
                (target,) = teaching.teach(teaching.frames()[0])
                if row == "teacher":
                    detect = partial(
                        target.load_teacher().detect, least_score=0.05 * (source.task != "boxes")
                    )
                    found = [detect(read_image(s.path)) for s in test.samples]
                    return headline(average_precision(test, found, source.task))
                samples = variant(row, teaching, target)
                entries = assembly.source_entries(source, len(samples)) + [(s, {}) for s in samples]
                dataset = assembly.write(run, source, entries).folder
            train(dataset)
    return headline(score(folder / "model", test))


def variant(row: str, teaching: Teaching, target) -> list:
    """As many images as the default has, so that the source's share is the same."""
    count = teaching.plan.count
    if row == "frames":
        return list(np.resize(target.frames, count))
    if row == "drafts":
        generation = Generation(teaching)
        (tries,) = generation.generate(None, [target], generation.domains([target])[1])
        return [image.sample for image in tries if not image.record.rejected]
    tries = read_generated(teaching.run.folder / "generated")
    if row == "equation":
        tries = [image for image in tries if not (image.record.rejected or "").startswith("unlike")]
    # Without the labels that the check added.
    own = [i.sample.objects[: len(i.sample.objects) - i.record.repaired] for i in tries]
    return [replace(i.sample, objects=o) for i, o in zip(tries, own, strict=True)][:count]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--effort", type=float, default=1.0)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument(
        "--rows", nargs="+", choices=ROWS, default=[r for r in ROWS if r not in SELECTION]
    )
    parser.add_argument(
        "--draw", choices=("keypoints", "masks"), help="first draw the scenes into DATA"
    )
    options = parser.parse_args()
    if options.draw and not options.data.exists():
        draw(options.data, options.draw)

    scores = {row: [] for row in ROWS if row in options.rows}
    for seed in options.seeds:
        out = options.out / f"seed-{seed}"
        for row in sorted(scores, key=lambda row: row != "default"):
            if not (result := out / f"{row}.json").exists():
                start = time.monotonic()
                ap50 = measure(row, options.data, out, seed, options.effort)
                write_json(result, {"ap50": ap50, "seconds": round(time.monotonic() - start)})
            scores[row].append(json.loads(result.read_text())["ap50"])
            print(f"seed {seed}, {row}: {scores[row][-1]:.1f}", flush=True)

    print("\n| Trained on | AP50 | Each seed |\n|---|---|---|")
    for row, values in scores.items():
        each = ", ".join(f"{value:.1f}" for value in values)
        print(f"| {ROWS[row]} | {np.mean(values):.1f} ± {np.std(values):.1f} | {each} |")
    if {"source", "default", "ceiling"} <= scores.keys():
        low, ours, high = (np.mean(scores[row]) for row in ("source", "default", "ceiling"))
        print(f"\nGain: {ours - low:+.1f} points, {(ours - low) / (high - low):.0%} of the gap.")


if __name__ == "__main__":
    main()
