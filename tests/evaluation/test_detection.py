from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from cropsynth.data.coco import coco_document
from cropsynth.data.types import Dataset, Objects, Sample
from cropsynth.evaluation.detection import average_precision


def dataset(labels):
    return Dataset(
        [Sample(Path(f"{i}.jpg"), (300, 300), o) for i, o in enumerate(labels)], ["a", "b", "c"]
    )


@given(st.integers(0, 2**31))
def test_agrees_with_pycocotools(seed):
    random, truth, found = np.random.default_rng(seed), [], []
    for count in (0, 3, 8):
        corners = random.uniform(0, 200, (count, 2))
        boxes, classes = np.hstack([corners, corners + 40]), random.integers(2, size=count)
        truth.append(Objects.of(boxes, classes, crowd=np.arange(count) == 5))
        guesses = np.vstack([boxes + random.normal(0, 4, boxes.shape), [0, 0, 30, 30]])
        found.append(Objects.of(guesses, [*classes, 0], scores=random.random(count + 1)))

    coco = COCO()
    coco.dataset = coco_document(dataset(truth), Path())
    coco.createIndex()
    results = coco.loadRes(coco_document(dataset(found), Path(), scores=True)["annotations"])
    reference = COCOeval(coco, results, "bbox")
    reference.evaluate()
    reference.accumulate()
    reference.summarize()

    ours = average_precision(dataset(truth), found)
    assert [ours["map"], ours["ap50"]] == pytest.approx(100 * reference.stats[:2])


def test_finding_nothing_scores_zero():
    assert average_precision(dataset([Objects.of([0, 0, 9, 9])]), [Objects.of()])["ap50"] == 0
