"""Whether the teacher's labels are fit to train on, judged without a target label."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cropsynth.data import geometry
from cropsynth.data.images import read_image
from cropsynth.data.target import spread
from cropsynth.data.types import Array, Dataset, Objects
from cropsynth.evaluation.detection import average_precision
from cropsynth.runs.executors import Threads
from cropsynth.teacher.head import Head, source_side
from cropsynth.teacher.labelling import top_score

SOURCE_IMAGES = 8
LEAST_SOURCE_AP, LEAST_STRENGTH = 20.0, 0.55
ENOUGH_EXAMPLES = 50
"""Of a class. With fewer, the teacher can beat a model of the source even without a shift."""


def judge_teacher(
    head: Head, source: Dataset, found: Sequence[Objects], shifted: bool
) -> dict[str, Any]:
    """`found` is what the head sees in the target frames. `distrust` is the reason, if any."""
    some = spread([s for s in source.samples if not s.objects.crowd.all()], SOURCE_IMAGES)
    side = source_side(source)
    known = list(Threads().map(lambda: lambda s: head.detect(read_image(s.path), side), some))
    ap50 = average_precision(source.with_samples(some), known)["ap50"]
    strength = top_score(found) / max(top_score(known), 1e-6)
    distrust = None
    if ap50 < LEAST_SOURCE_AP:
        distrust = f"the teacher did not learn the source (AP50 {ap50:.0f} on its own images)"
    elif strength < LEAST_STRENGTH:
        distrust = (
            f"the teacher finds little in the target ({strength:.0%} of its scores on the source): "
            "the crop is not there, or looks too different"
        )
    elif not shifted and _typical_class_size(source) >= ENOUGH_EXAMPLES:
        distrust = (
            "the target looks like the source, whose own labels are better than the teacher's"
        )
    return {"source_ap50": ap50, "strength": strength, "shifted": shifted, "distrust": distrust}


def _typical_class_size(source: Dataset) -> float:
    classes = np.hstack([sample.objects.classes for sample in source.samples])
    return float(np.median(np.unique(classes, return_counts=True)[1]))


def worth_labelling(
    confident: Sequence[Objects], doubtful: Sequence[Objects], embeddings: Array, most: int
) -> list[int]:
    """The frames with the most doubtful objects, each unlike those before it."""
    doubts = np.array(
        [
            (geometry.covered(d, c) < 0.5).sum() + 1.0
            for c, d in zip(confident, doubtful, strict=True)
        ]
    )
    chosen, distance = list[int](), np.full(len(doubts), 2.0)
    for _ in range(min(most, len(doubts))):
        chosen.append(int((doubts * distance).argmax()))
        distance = np.minimum(distance, (1 - embeddings @ embeddings[chosen[-1]]).clip(0))
        distance[chosen] = -1
    return chosen
