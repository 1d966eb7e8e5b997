from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from cropsynth.data.coco import coco_document
from cropsynth.data.geometry import move
from cropsynth.data.scenes import draw_dataset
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


@pytest.mark.parametrize(("task", "kind"), [("keypoints", "keypoints"), ("masks", "segm")])
def test_keypoints_and_masks_agree_with_pycocotools(task, kind, tmp_path):
    truth, random = draw_dataset(tmp_path, 6, True, 0, task=task), np.random.default_rng(0)
    found = [
        replace(
            move(s.objects, shift=random.normal(0, 3.5, 2)), scores=random.random(len(s.objects))
        )
        for s in truth.samples
    ]
    guessed = truth.with_samples(
        [replace(s, objects=o) for s, o in zip(truth.samples, found, strict=True)]
    )
    sets = [COCO(), COCO()]
    for coco, dataset in zip(sets, (truth, guessed), strict=True):
        coco.dataset = coco_document(dataset, tmp_path, scores=True)
        coco.createIndex()
    theirs = COCOeval(*sets, kind)
    theirs.params.kpt_oks_sigmas = np.full(10, 0.05)
    theirs.evaluate(), theirs.accumulate(), theirs.summarize()
    ours = average_precision(truth, found, task)[task]
    assert 5 < ours["map"] < 95
    assert [ours["map"], ours["ap50"]] == pytest.approx(100 * theirs.stats[:2])


@pytest.mark.parametrize(("distance", "ap50"), [(11.7, 100), (11.9, 0)])
def test_oks_has_the_papers_constant(distance, ap50):
    """exp(-d² / (2 * 100² * 0.1²)) is 0.5 at d = 11.77."""
    shoot = Objects.of([0, 0, 100, 100], keypoints=[[[50, 50, 2]]])
    truth = Dataset([Sample(Path("a.jpg"), (200, 200), shoot)], ["shoot"], ["node"])
    scores = average_precision(truth, [move(shoot, shift=(distance, 0))], "keypoints")
    assert scores["keypoints"]["ap50"] == pytest.approx(ap50)
    assert average_precision(truth, [Objects.of()], "keypoints")["keypoints"]["ap50"] == 0
