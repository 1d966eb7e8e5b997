"""The label check: do the objects in an image agree with its labels?"""

from dataclasses import dataclass

import numpy as np

from cropsynth.data import geometry
from cropsynth.data.masks import fill
from cropsynth.data.types import Array, Objects, Pixels
from cropsynth.evaluation.detection import OKS_CONSTANT
from cropsynth.teacher.labelling import Teacher

SEEN_SHARE = 0.3
"""Of the threshold: a score from which the teacher sees something, if not surely."""
MATCH_IOU, NEAR_IOU = 0.35, 0.1
LEAST_SHAPE_AGREEMENT = 0.4
MOST_DOUBT = 0.2


@dataclass(frozen=True)
class Verdict:
    labels: Objects
    """With a label added for each confident object that had none."""
    faults: dict[str, int]
    doubt: float
    """The share of the objects that have a fault."""

    @property
    def findings(self) -> str:
        return "; ".join(f"{fault}: {count}" for fault, count in self.faults.items())

    @property
    def objection(self) -> str | None:
        """A few faults may stay: the teacher errs too."""
        return self.findings if self.doubt > MOST_DOUBT else None


def check_labels(teacher: Teacher, pixels: Pixels, labels: Objects) -> Verdict:
    found = teacher.look(pixels, SEEN_SHARE * teacher.threshold)
    misshapen = np.zeros(len(labels), bool)
    if shaper := teacher.head.shaper:
        read = shaper.each(pixels, labels.boxes_only())
        agreement = [shape_agreement(labels[[i]], other) for i, other in enumerate(read)]
        misshapen = np.array(agreement) < LEAST_SHAPE_AGREEMENT
    verdict = compare(found, labels, teacher.threshold, misshapen)
    added = teacher.head.shape(pixels, verdict.labels[len(labels) :].boxes_only())
    return Verdict(Objects.join([labels, added]), verdict.faults, verdict.doubt)


def shape_agreement(label: Objects, found: Objects) -> float:
    """For one object: the keypoint similarity of those that both have, or the masks' IoU."""
    if not (label.keypoints[..., 2].any() or label.polygons[0]):
        return 1.0
    if not len(found):
        return 0.0
    if label.keypoints.size:
        a, b = label.keypoints[0], found.keypoints[0]
        squares = np.square(a[:, :2] - b[:, :2]).sum(1)[(a[:, 2] > 0) & (b[:, 2] > 0)]
        similarity = np.exp(-squares / (2 * label.areas[0] * OKS_CONSTANT**2))
        return float(similarity.mean()) if len(squares) else 0.0
    corner, zoom = label.boxes[0, :2] - label.sizes[0] / 2, 32 / label.sizes[0]
    a, b = (fill([(p - corner) * zoom for p in o.polygons[0]], (64, 64)) for o in (label, found))
    return float((a & b).sum() / max((a | b).sum(), 1))


def compare(found: Objects, labels: Objects, threshold: float, misshapen: Array) -> Verdict:
    """`found` is sorted by score. The added labels are only boxes."""
    sure, found = (
        geometry.confident(found, threshold),
        found[found.scores >= SEEN_SHARE * threshold],
    )
    overlap, same = geometry.iou(labels, found), labels.classes[:, None] == found.classes
    own, other = (
        ((overlap > MATCH_IOU) * k * found.scores).max(1, initial=0) for k in (same, ~same)
    )
    wrong = (other >= threshold) & (own < other / 2)
    unseen = (own == 0) & ~wrong
    free = sure[geometry.iou(sure, labels).max(1, initial=0) <= MATCH_IOU]
    near = geometry.iou(labels, free) > NEAR_IOU
    shifted = unseen & near.any(1)
    added = free[~near[shifted].any(0) & (geometry.covered(free, labels) < 0.5)]
    counts = {
        "no object under the label": (unseen & ~shifted).sum(),
        "object without a label": len(added),
        "shifted box": shifted.sum(),
        "wrong class": wrong.sum(),
        "misplaced keypoints or mask": (misshapen & ~unseen & ~wrong).sum(),
    }
    faults = {fault: int(count) for fault, count in counts.items() if count}
    doubt = sum(faults.values()) / max(len(labels) + len(added), 1)
    return Verdict(Objects.join([labels.boxes_only(), added]), faults, doubt)
