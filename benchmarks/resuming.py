"""The time that a `demo` has left after three kills that are evenly spread over its length.

python benchmarks/resuming.py
"""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path


def demo(out: Path, limit: float | None = None) -> float:
    start = time.perf_counter()
    with suppress(subprocess.TimeoutExpired):  # It is then killed outright.
        command = [Path(sys.executable).with_name("cropsynth"), "demo", "--out", out]
        subprocess.run(command, timeout=limit, check=True, capture_output=True)
    return time.perf_counter() - start


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        whole = demo(unbroken := Path(folder, "unbroken"))
        for _ in range(3):
            demo(broken := Path(folder, "broken"), whole / 4)
        left = demo(broken)
        same = (
            len({(run / "model/model.safetensors").read_bytes() for run in (unbroken, broken)}) == 1
        )
    print(
        f"Unbroken: {whole:.0f} s. Left: {left:.0f} s, {left / whole:.0%}. The same model: {same}."
    )


if __name__ == "__main__":
    main()
