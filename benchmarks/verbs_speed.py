"""The time and peak memory of each verb on a small and a large input, as whole processes.

    python benchmarks/verbs_speed.py DATA RUN

RUN is a finished `adapt` run of the vineyard. The library takes the same time less the imports,
which the small input mostly shows.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def measure(*arguments: object) -> str:
    start = time.perf_counter()
    command = [Path(sys.executable).with_name("cropsynth"), *arguments]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"failed: {arguments}")
    return f"{time.perf_counter() - start:.1f} s, {usage.ru_maxrss / 1e6:.1f} GB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("run", type=Path)
    data, run = vars(parser.parse_args()).values()
    beets, cherries, vines = data / "sugarbeet-voc", data / "cherry/test", data / "vineyard/test"
    commands = [
        *(("check", dataset) for dataset in (beets, cherries)),
        *(("convert", dataset, "--to", "coco") for dataset in (beets, cherries)),
        *(("predict", run, images) for images in (beets, cherries)),
        *(("quality", images, "--against", vines) for images in (beets, cherries)),
        ("evaluate", run, vines),
        ("export", run),
        ("measure", data / "maize-tips/source"),
    ]
    for command in commands:
        with tempfile.TemporaryDirectory() as folder:
            out = () if command[0] == "evaluate" else ("--out", Path(folder, "out"))
            print(*command, measure(*command, *out), flush=True)


if __name__ == "__main__":
    main()
