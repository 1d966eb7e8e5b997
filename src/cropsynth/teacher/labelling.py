"""Labelling the target: the score threshold, and a box for each object."""

import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from cropsynth.data import geometry
from cropsynth.data.files import read_json, write_json
from cropsynth.data.images import read_image
from cropsynth.data.types import Dataset, Objects, Pixels, Sample
from cropsynth.runs.executors import Executor
from cropsynth.runs.progress import log, progress
from cropsynth.teacher.head import VIEWS, Head, source_side
from cropsynth.teacher.zoom import find_scale, find_side

NOISE_SCORE, LOWEST_THRESHOLD, HIGHEST_SHARE = 0.2, 0.25, 0.65
DOUBTFUL_SHARE = 0.7


@dataclass(frozen=True)
class Teacher:
    """The head, set up for one target."""

    head: Head
    side: int
    """The longer side at which the head sees target images."""
    scale: float
    """The size of the target's objects over the source's, each as a share of its image."""
    threshold: float
    """An object is confident from this score up."""

    @classmethod
    def load(cls, load_head: Callable[[], Head], folder: Path) -> "Teacher":
        return cls(load_head(), **read_json(folder / "teacher.json"))

    def detect(self, pixels: Pixels, least_score: float = 0.0) -> Objects:
        return self.head.shape(pixels, self.head.detect(pixels, self.side, VIEWS, least_score))

    def look(self, pixels: Pixels, least_score: float) -> Objects:
        """Boxes from the cheapest view, for the label check."""
        return self.head.detect(pixels, self.side, VIEWS[:1], least_score)

    def confident(self, found: Objects) -> Objects:
        return geometry.confident(found, self.threshold)

    def doubtful(self, found: Objects) -> Objects:
        """Boxes too likely to pass as background, and too unlikely to pass as labels."""
        return found[
            (found.scores < self.threshold) & (found.scores >= DOUBTFUL_SHARE * self.threshold)
        ]


def top_score(found: Sequence[Objects]) -> float:
    """The best score in a frame, for the better half of the frames: many may show no crop."""
    best = np.sort([objects.scores.max(initial=0) for objects in found])
    return float(best[len(best) // 2 :].mean())


def find_threshold(found: Sequence[Objects]) -> float:
    """Otsu's split of the scores into objects and clutter. Without clutter it would split the
    objects, so it stays well below the best of them."""
    scores = Objects.join(found).scores
    levels = (scores[scores > NOISE_SCORE] * 255).astype(np.uint8)
    split = cv2.threshold(levels, 0, 255, cv2.THRESH_OTSU)[0] / 255 if len(levels) else 0.0
    return max(min(split, HIGHEST_SHARE * top_score(found)), LOWEST_THRESHOLD)


def label_target(
    load_head: Callable[[], Head],
    source: Dataset,
    frames: Sequence[Sample],
    folder: Path,
    executor: Executor,
) -> list[Objects]:
    """Write the teacher's settings for this target; write and give what it finds in each frame.

    What an interrupted call had found is not looked for again.
    """
    if not (zoom := folder / "unfinished/zoom.json").exists():
        scale = find_scale(head := load_head(), source, frames)
        write_json(zoom, [scale, find_side(head, source_side(source) / scale, frames)])
    scale, side = read_json(zoom)

    def build() -> Callable[[Sample], Objects]:
        teacher = Teacher(load_head(), side, scale, LOWEST_THRESHOLD)
        return lambda frame: teacher.detect(
            read_image(frame.path), DOUBTFUL_SHARE * LOWEST_THRESHOLD
        )

    files = [zoom.with_name(f"{number}.json") for number in range(len(frames))]
    left = {file: frame for file, frame in zip(files, frames, strict=True) if not file.exists()}
    results = executor.map(build, left.values())
    for file, objects in zip(left, progress(results, "teacher: labels", len(left)), strict=True):
        write_json(file, objects.to_json(), indent=None)
    found = [Objects.of(**read_json(file)) for file in files]
    threshold = find_threshold(found)
    log.info(
        "teacher: objects are %.2f times their size in the source; threshold %.2f", scale, threshold
    )
    labels = {
        f.path.name: o[o.scores > DOUBTFUL_SHARE * threshold].to_json()
        for f, o in zip(frames, found, strict=True)
    }
    write_json(folder / "labels.json", labels, indent=None)
    write_json(folder / "teacher.json", {"side": side, "scale": scale, "threshold": threshold})
    shutil.rmtree(zoom.parent)
    return found


def read_labels(folder: Path, frames: Sequence[Sample]) -> list[Sample]:
    """The frames with all that the teacher found in them, confident or not."""
    labels = read_json(folder / "labels.json")
    return [replace(frame, objects=Objects.of(**labels[frame.path.name])) for frame in frames]
