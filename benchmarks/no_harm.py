"""Where adapting cannot help, the default model should be no worse than the source-only one.

    python benchmarks/no_harm.py DATA --out runs/no-harm

The source is the vineyard by night. The cases share one run folder, and so one teacher.
"""

import argparse
import json
from pathlib import Path

import numpy as np

import cropsynth
from cropsynth.data.files import write_json
from cropsynth.data.images import find_images, read_image, write_image
from cropsynth.data.target import spread


def ruined(images: list[Path], folder: Path) -> Path:
    """Frames so dim and noisy that the teacher fails on them."""
    random = np.random.default_rng(0)
    for path in images:
        pixels = read_image(path)[::3, ::3] * 0.1 + 40
        write_image(folder / path.name, random.normal(pixels, 30).clip(0, 255).astype(np.uint8))
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    vineyard, out = options.data / "vineyard", options.out
    day, by_night = find_images(vineyard / "target"), vineyard / "source-test"
    cases = {
        "no shift": (vineyard / "source-unlabelled", by_night),
        "ten frames": (spread(day, 10), vineyard / "test"),
        "no crop: video of maize": (options.data / "video", by_night),
        "no crop: cherry trees": (
            spread(find_images(options.data / "cherry/target"), 30),
            by_night,
        ),
        "the teacher fails": (ruined(spread(day, 30), out / "ruined"), by_night),
    }
    print("| Case | Source only | The default | Strength | Fell back |\n|---|---|---|---|---|")
    for number, (case, (target, test)) in enumerate(cases.items()):
        if not (file := out / f"case-{number}-seed-{options.seed}.json").exists():
            given = {"source": vineyard / "source", "target": target, "test": test}
            write_json(file, cropsynth.adapt(**given, out=out / "run", seed=options.seed))
        metrics = json.loads(file.read_text())
        (teacher,) = metrics["targets"]
        scores = (f"{metrics['test'][model]['ap50']:.1f} |" for model in ("source_only", "adapted"))
        print(
            f"| {case} |",
            *scores,
            f"{teacher['strength']:.2f} | {bool(teacher['distrust'])} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
