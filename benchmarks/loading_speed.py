"""Loading a large YOLO dataset, beside supervision.

    python benchmarks/loading_speed.py

Each load runs in a process of its own. The time leaves out imports.
"""

import argparse
import itertools
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image

LOADERS = {
    "cropsynth": ("from cropsynth.data.datasets import read_dataset", "read_dataset('.')"),
    "supervision": (
        "from supervision import DetectionDataset as D",
        "D.from_yolo('images', 'labels', 'data.yaml')",
    ),
}
MEASURE = """
import resource, time
{}
peak = lambda: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
before, start = peak(), time.perf_counter()
dataset = {}
print(time.perf_counter() - start, peak() - before, len(dataset))
"""


def write_dataset(root: Path, count: int, exif: bool) -> None:
    random = np.random.default_rng(0)
    for folder in ("images", "labels"):
        (root / folder).mkdir()
    (root / "data.yaml").write_text("names: [a, b, c]\n")
    (metadata := Image.Exif())[ExifTags.Base.Orientation] = 1
    Image.new("RGB", (640, 480)).save(root / "one.jpg", exif=metadata if exif else b"")
    image = (root / "one.jpg").read_bytes()
    (root / "one.jpg").unlink()
    for number in range(count):
        boxes = random.uniform(
            (0.2, 0.2, 0.02, 0.02), (0.8, 0.8, 0.3, 0.3), (random.integers(1, 20), 4)
        )
        lines = [
            "{} {:.6f} {:.6f} {:.6f} {:.6f}\n".format(i % 3, *box)
            for i, box in enumerate(boxes.tolist())
        ]
        (root / f"images/{number}.jpg").write_bytes(image)
        (root / f"labels/{number}.txt").write_text("".join(lines))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, nargs="+", default=[5000, 50_000])
    print("| Images | EXIF | cropsynth | supervision | Ratio |\n|---|---|---|---|---|")
    for exif, count in itertools.product((False, True), parser.parse_args().images):
        with tempfile.TemporaryDirectory() as root:
            write_dataset(Path(root), count, exif)
            results = []
            for loader in LOADERS.values():
                output = subprocess.check_output(
                    [sys.executable, "-c", MEASURE.format(*loader)], cwd=root
                )
                seconds, megabytes, loaded = map(float, output.split())
                assert loaded == count
                results.append((seconds, f"{seconds:.2f} s, {megabytes:.0f} MB"))
        (ours, a), (theirs, b) = results
        print(f"| {count:,} | {'yes' if exif else 'no'} | {a} | {b} | {theirs / ours:.1f} |")


if __name__ == "__main__":
    main()
