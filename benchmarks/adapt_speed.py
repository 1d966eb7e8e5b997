"""The time of `adapt` beside an earlier commit's, and of one image beside Stable Diffusion's.

    python benchmarks/adapt_speed.py DATA/vineyard --out runs/speed --against COMMIT

Both commits run as whole processes with their own defaults. Stable Diffusion with ControlNet has
full-size random weights, which show speed and never quality.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from controlnet_speed import PROMPT, time_stock
from stable_models import FULL, write_models

from cropsynth.data.files import read_json
from cropsynth.generators.base import Request
from cropsynth.generators.stable import half_dtype

ROOT = Path(__file__).parents[1]
ADAPT = """
import resource, sys, cropsynth
cropsynth.adapt(source=sys.argv[1], target=sys.argv[2], out=sys.argv[3])
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6)
"""


def time_adapt(code: Path, data: Path, out: Path) -> float:
    start = time.perf_counter()
    command = [sys.executable, "-c", ADAPT, data / "source", data / "target", out]
    gigabytes = float(subprocess.check_output(command, env=os.environ | {"PYTHONPATH": str(code)}))
    seconds = time.perf_counter() - start
    print(f"{out.name}: {seconds:.0f} s, {gigabytes:.1f} GB", flush=True)
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, required=True, help="a new folder")
    parser.add_argument("--against", required=True, help="a commit")
    options = parser.parse_args()
    options.out.mkdir(parents=True)
    ours = time_adapt(ROOT / "src", options.data, run := options.out / "ours")
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.check_output(["git", "archive", options.against, "src"], cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        theirs = time_adapt(Path(folder, "src"), options.data, options.out / "earlier")
        print(f"{theirs / ours:.2f} times as fast", flush=True)

        models = write_models(Path(folder), FULL, torch.float16)
        control = np.zeros((512, 512, 3), np.uint8)
        stable = time_stock(models, [Request(control, PROMPT)], half_dtype(), False)["generation"]
    generating = read_json(run / "run.json")["steps"]["generated"]["seconds"]
    each = generating / read_json(run / "metrics.json")["accepted"]
    print(
        f"An accepted image: {each:.3f} s. Stable Diffusion: {stable:.0f} s, {stable / each:.0f}x."
    )


if __name__ == "__main__":
    main()
