"""COCO average precision."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from faster_coco_eval import COCO, COCOeval_faster

from cropsynth.data.coco import coco_document
from cropsynth.data.types import Dataset, Objects, Sample


def average_precision(truth: Dataset, found: Sequence[Objects]) -> dict[str, Any]:
    """`map` (IoU 0.5 to 0.95), `ap50` and `ap50_by_class`, in points from 0 to 100.

    As in COCO, the 100 best boxes of a class count in each image; more where an image has more
    objects than that.
    """

    def as_coco(labels: Sequence[Objects]) -> COCO:
        samples = [
            Sample(Path(sample.path.name), sample.size, objects.boxes_only())
            for sample, objects in zip(truth.samples, labels, strict=True)
        ]
        dataset = replace(truth, samples=samples, keypoint_names=[], flip_idx=[])
        return COCO(coco_document(dataset, Path(), scores=True))

    labels = [sample.objects for sample in truth.samples]
    evaluation = COCOeval_faster(as_coco(labels), as_coco(found), "bbox", print_function=_silent)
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
        "images": len(truth),
    }


def _silent(*_: object) -> None:
    pass
