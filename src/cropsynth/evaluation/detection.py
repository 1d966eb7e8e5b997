"""COCO average precision, for boxes, keypoints and masks."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from faster_coco_eval import COCO, COCOeval_faster

from cropsynth.data.coco import coco_document
from cropsynth.data.geometry import corners
from cropsynth.data.types import Dataset, Objects, Sample, Task

OKS_CONSTANT = 0.1
"""k in D4's Equation 2, exp(-d² / 2 s² k²). COCO's tools take half of it, as their sigma."""
COCO_NAMES = {"boxes": "bbox", "keypoints": "keypoints", "masks": "segm"}


def average_precision(
    truth: Dataset, found: Sequence[Objects], task: Task = "boxes"
) -> dict[str, Any]:
    """`map` (IoU 0.5 to 0.95), `ap50` and `ap50_by_class` of boxes, in points from 0 to 100.

    If `truth` has the labels of `task`, the same for those stand under the task's name. As in COCO,
    the 100 best objects of a class count in each image; more where an image has more than that.
    """
    scores = _precision(truth, found, "boxes") | {"images": len(truth)}
    if task == truth.task != "boxes":
        scores[task] = _precision(truth, found, task)
    return scores


def headline(scores: dict[str, Any], key: str = "ap50") -> float:
    """The figure of keypoints or masks where they were scored, and else of boxes."""
    return float(scores.get("keypoints", scores.get("masks", scores))[key])


def _as_coco(truth: Dataset, labels: Sequence[Objects], task: Task) -> COCO:
    samples = []
    for sample, objects in zip(truth.samples, labels, strict=True):
        kept = objects.boxes_only()
        if task == "keypoints":
            kept = replace(kept, keypoints=objects.keypoints)
        elif task == "masks":
            # An object with only a box is a region that is not scored.
            boxes = corners(objects.boxes)
            polygons = tuple(p or (c,) for p, c in zip(objects.polygons, boxes, strict=True))
            bare = np.array([not p for p in objects.polygons], bool)
            kept = replace(kept, polygons=polygons, crowd=objects.crowd | bare)
        samples.append(Sample(Path(sample.path.name), sample.size, kept))
    return COCO(coco_document(truth.with_samples(samples), Path(), scores=True))


def _precision(truth: Dataset, found: Sequence[Objects], task: Task) -> dict[str, Any]:
    labels = [sample.objects for sample in truth.samples]
    evaluation = COCOeval_faster(
        _as_coco(truth, labels, task),
        _as_coco(truth, found, task),
        COCO_NAMES[task],
        print_function=_silent,
        kpt_oks_sigmas=[OKS_CONSTANT / 2] * len(truth.keypoint_names) or None,
    )
    evaluation.params.maxDets = [max(100, *map(len, labels))]
    evaluation.evaluate()
    evaluation.accumulate()
    # (IoU threshold, recall, class); -1 for a class that the truth does not have.
    precision = 100 * evaluation.eval["precision"][..., 0, -1]
    present = [label for label in range(len(truth.names)) if precision[0, 0, label] >= 0]
    return {
        "map": float(precision[..., present].mean()),
        "ap50": float(precision[0][:, present].mean()),
        "ap50_by_class": {truth.names[i]: float(precision[0, :, i].mean()) for i in present},
    }


def _silent(*_: object) -> None:
    pass
