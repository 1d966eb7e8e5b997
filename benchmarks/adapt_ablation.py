"""AP50 of `adapt` beside its baselines, its ablations and the ceiling.

    python benchmarks/adapt_ablation.py DATA/vineyard --out runs/vineyard

DATA/<name> holds `source`, `target/images`, `target-answers` (YOLO label files for the target)
and `test`. Every trained row uses the same detector for the same number of steps. Rows that are
done are read from `--out`, so the command resumes.
"""

import argparse
import json
import shutil
import time
from functools import partial
from pathlib import Path

import numpy as np

import cropsynth
from cropsynth.data.datasets import read_dataset
from cropsynth.data.files import write_json
from cropsynth.data.images import find_images, read_image
from cropsynth.evaluation.detection import average_precision
from cropsynth.runs.folder import open_run
from cropsynth.workflows.adaptation import Adaptation
from cropsynth.workflows.detection import score, unseen
from cropsynth.workflows.plan import Plan

CEILING_IMAGES = 50
ROWS = {
    "source": "Source only",
    "teacher": "The teacher itself",
    "frames": "Teacher-labelled frames",
    "drafts": "Drafts without diffusion",
    "paper": "`--recipe paper`",
    "default": "**The default**",
    "ceiling": f"Ceiling: {CEILING_IMAGES} labelled target images",
}


def ceiling_dataset(data: Path, folder: Path) -> Path:
    for part in ("images", "labels"):
        (folder / part).mkdir(parents=True, exist_ok=True)
    shutil.copyfile(data / "source/data.yaml", folder / "data.yaml")
    for image in find_images(data / "target")[:CEILING_IMAGES]:
        label = f"{image.stem}.txt"
        shutil.copyfile(image, folder / "images" / image.name)
        shutil.copyfile(data / "target-answers" / label, folder / "labels" / label)
    return folder


def measure(row: str, data: Path, out: Path, seed: int) -> float:
    source, folder, default = read_dataset(data / "source"), out / row, out / "default"
    targets = find_images(data / "target")
    test, _ = unseen(read_dataset(data / "test"), targets + [s.path for s in source.samples])
    adapt = partial(cropsynth.adapt, source=data / "source", target=data / "target", seed=seed)
    train = partial(cropsynth.train, out=folder, seed=seed)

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
                steps = Adaptation(run, Plan(source, targets, seed=seed))
                taught = steps.teach(steps.frames()[0])
                if row == "teacher":
                    found = [taught.teacher.detect(read_image(s.path)) for s in test.samples]
                    return average_precision(test, found)["ap50"]
                if row == "drafts":
                    entries = steps.generate(None, taught, steps.domains(taught)[1])
                else:
                    # As many entries as the default has, so that the source's share is the same.
                    entries = [(f, {}) for f in np.resize(taught.frames, steps.plan.count)]
                dataset = steps.dataset(steps.source_entries() + entries).folder
            train(dataset)
    return score(folder / "model", test)["ap50"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=list(ROWS))
    options = parser.parse_args()

    scores = {row: [] for row in ROWS if row in options.rows}
    for seed in options.seeds:
        out = options.out / f"seed-{seed}"
        for row in sorted(scores, key=lambda row: row != "default"):
            if not (result := out / f"{row}.json").exists():
                start = time.monotonic()
                ap50 = measure(row, options.data, out, seed)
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
