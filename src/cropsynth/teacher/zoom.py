"""How large the target's objects are, and how closely the teacher should look, without labels."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cropsynth.data import geometry
from cropsynth.data.augment import relative_objects
from cropsynth.data.images import read_image
from cropsynth.data.target import spread
from cropsynth.data.types import Dataset, Objects, Sample
from cropsynth.runs.executors import Threads
from cropsynth.runs.progress import progress
from cropsynth.teacher.head import SIDE_LIMITS, Head, source_side

PROBE_FRAMES, ROUNDS, TOLERANCE, LARGEST_SCALE = 10, 4, 0.25, 4.0
SEEN, SURE = 0.25, 0.4
# From further away too: zoomed in, the head takes parts for objects of the size that it knows.
PROBE_VIEWS = ((0.7, False), (1.0, True))
FAR, NEAR = (0.7, 1.0), (1.4, 2.0)
GAINS, CLOSER = (0.02, 0.1), (1.0, 1.4)
"""From a gain in steadiness that chance gives to a clear one, and the zoom for each."""


def find_scale(head: Head, source: Dataset, frames: Sequence[Sample]) -> float:
    """Measure the target's objects with the head, zoom them to the source's size, and repeat.

    The head's boxes lean towards the size that it was trained on, so one look underestimates the
    change. Looking until nothing changes would multiply any bias of the boxes, so two looks are
    the rule. Its confidence is no guide: that also rises on parts of objects.
    """
    scale, side, usual = 1.0, source_side(source), _log_side(source.samples)

    def look(probe: Sample) -> Sample:
        found = head.detect(read_image(probe.path), _limited(side / scale), PROBE_VIEWS, SEEN)
        return replace(probe, objects=found)

    for number in progress(range(ROUNDS), "teacher: object scale"):
        seen = list(Threads().map(lambda: look, spread(frames, PROBE_FRAMES)))
        if np.isnan(step := _log_side(seen) - usual - np.log(scale)):
            break
        scale = float(np.clip(scale * np.exp(step), 1 / LARGEST_SCALE, LARGEST_SCALE))
        if number and abs(step) < TOLERANCE:
            break
    return scale


def find_side(head: Head, side: float, frames: Sequence[Sample]) -> int:
    """The longer side to label at: `side`, or more if boxes get clearly steadier on zooming in.

    They do on compact objects, such as single fruit, whose boxes are too large from afar. A loose
    cluster only falls apart.
    """

    def look(probe: Sample) -> list[Objects]:
        pixels = read_image(probe.path)
        return [head.detect(pixels, _limited(side * z), least_score=SEEN) for z in FAR + NEAR]

    probes = spread(frames, PROBE_FRAMES)
    seen = list(progress(Threads().map(lambda: look, probes), "teacher: zoom", len(probes)))
    far, near = (steadiness([(views[i], views[i + 1]) for views in seen]) for i in (0, 2))
    return _limited(side * float(np.interp(near - far, GAINS, CLOSER)))


def steadiness(pairs: Sequence[tuple[Objects, Objects]]) -> float:
    """The mean IoU of a sure box with its best match in the other view of its frame."""
    matched = total = 0.0
    for first, second in pairs:
        for own, other in ((first, second), (second, first)):
            sure = own[own.scores > SURE]
            matched += geometry.iou(sure, other).max(1, initial=0) @ sure.scores
            total += sure.scores.sum()
    return float(matched / total) if total else 0.0


def _log_side(samples: Sequence[Sample]) -> float:
    if not len(objects := relative_objects(samples)):
        return np.nan
    return float(np.average(np.log(objects.areas) / 2, weights=objects.scores))


def _limited(side: float) -> int:
    return int(np.clip(round(side), *SIDE_LIMITS))
