"""Test accuracy of `expand` with its defaults, beside the references alone.

python benchmarks/expand_accuracy.py DATA/grape-leaves --out runs/grape-leaves
"""

import argparse
import time
from pathlib import Path

import numpy as np

import cropsynth


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds references, val and test")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    options = parser.parse_args()

    splits = {split: options.data / split for split in ("references", "val", "test")}
    results = []
    for seed in options.seeds:
        start = time.monotonic()
        test = cropsynth.expand(**splits, out=options.out / f"seed-{seed}", seed=seed)["test"]
        results.append(test)
        print(
            f"seed {seed}: {time.monotonic() - start:.0f} s, McNemar {test['mcnemar']}", flush=True
        )

    print("\n| Trained on | Accuracy | Each seed |\n|---|---|---|")
    for key, title in (
        ("references_only", "References only"),
        ("expanded", "References and clips"),
    ):
        values = [result[key]["accuracy"] for result in results]
        print(f"| {title} | {np.mean(values):.2f} | {', '.join(f'{v:.2f}' for v in values)} |")


if __name__ == "__main__":
    main()
