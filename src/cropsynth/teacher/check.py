"""The label check: do the objects in a generated image agree with its labels?"""

from cropsynth.data import geometry
from cropsynth.data.types import Objects, Pixels
from cropsynth.teacher.labelling import DOUBTFUL_SHARE, Teacher

MATCH_IOU = 0.4
MOST_UNSEEN_SHARE = 0.2
MOST_ADDED_SHARE = 0.3


def check_labels(teacher: Teacher, pixels: Pixels, labels: Objects) -> tuple[Objects, str | None]:
    """The repaired labels, and the reason to reject the image if there is one."""
    return compare(teacher.head.detect(pixels, teacher.side), labels, teacher.threshold)


def compare(found: Objects, labels: Objects, threshold: float) -> tuple[Objects, str | None]:
    """A confident object without a label gets one. Too many of those, or too many labels in which
    the teacher sees nothing, reject the image. A few may stay unseen: the teacher misses some."""
    found = found[found.scores >= DOUBTFUL_SHARE * threshold]
    agree = (geometry.iou(labels, found) > MATCH_IOU) & (labels.classes[:, None] == found.classes)
    unseen = int((~agree.any(1)).sum())
    if unseen > MOST_UNSEEN_SHARE * len(labels):
        return labels, f"no object under {unseen} of {len(labels)} labels"
    added = found[
        (found.scores >= threshold) & ~agree.any(0) & (geometry.covered(found, labels) < 0.5)
    ]
    if len(added) > max(1, MOST_ADDED_SHARE * len(labels)):
        return labels, f"{len(added)} objects without a label"
    return Objects.join([labels, added]), None
