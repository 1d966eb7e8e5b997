"""The time and peak memory of `adapt` on long footage and on 4K frames, made of drawn scenes.

    python benchmarks/footage_scale.py

Training is short, so this shows how reading, labelling and painting grow, and never quality.
"""

import tempfile
from pathlib import Path

import numpy as np
from verbs_speed import measure

from cropsynth.data.datasets import read_dataset, write_dataset
from cropsynth.data.geometry import move
from cropsynth.data.images import find_images, read_image, write_image
from cropsynth.data.scenes import draw_dataset
from cropsynth.data.types import Objects, Sample
from cropsynth.data.video import write_video

ACROSS, DOWN = 15, 11
"""Scenes of 256 by 192 in a frame of 3,840 by 2,112."""


def mosaic(samples: list[Sample], path: Path, seed: int) -> Sample:
    chosen = np.random.default_rng(seed).choice(samples, (DOWN, ACROSS))
    pixels = np.vstack([np.hstack([read_image(s.path) for s in row]) for row in chosen])
    write_image(path, pixels)
    parts = [move(s.objects, 1, np.multiply(at[::-1], s.size)) for at, s in np.ndenumerate(chosen)]
    return Sample(path, pixels.shape[1::-1], Objects.join(parts))


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        draw_dataset(root / "night", 30, day=False, seed=0)
        draw_dataset(root / "day", 30, day=True, seed=1)
        night, day = read_dataset(root / "night"), read_dataset(root / "day")
        strip = np.hstack([read_image(path) for path in find_images(root / "day")])
        for count in (1000, 10_000):
            starts = np.arange(count) * 3 % (strip.shape[1] - 256)
            write_video(root / f"{count}.mp4", (strip[:, x : x + 256].copy() for x in starts))
        write_dataset(
            night.with_samples([mosaic(night.samples, root / "one.jpg", 0)]), root / "4k", ["yolo"]
        )
        for seed in (1, 2):
            mosaic(day.samples, root / f"4k-day/{seed}.jpg", seed)

        for source, target in (("night", "1000.mp4"), ("night", "10000.mp4"), ("4k", "4k-day")):
            given = ("--source", root / source, "--target", root / target)
            options = ("--out", root / f"run-{target}", "--effort", "0.1", "--count", "2")
            print(target, measure("adapt", *given, *options), flush=True)


if __name__ == "__main__":
    main()
