from dataclasses import replace

import numpy as np
import pytest

from cropsynth.data import geometry
from cropsynth.data.types import Objects
from cropsynth.teacher.check import compare, shape_agreement

FOUND = Objects.of([[x, 0, x + 10, 10] for x in range(0, 300, 30)])


def verdict(labels):
    return compare(FOUND, labels, 0.5, np.zeros(len(labels), bool))


@pytest.mark.parametrize(
    ("labels", "faults"),
    [
        (FOUND, {}),
        (FOUND[1:], {"object without a label": 1}),
        (Objects.join([FOUND, Objects.of([0, 50, 10, 60])]), {"no object under the label": 1}),
        (Objects.join([geometry.move(FOUND[:1], shift=(6, 0)), FOUND[1:]]), {"shifted box": 1}),
        (Objects.of(FOUND.boxes, [1] + [0] * 9), {"wrong class": 1}),
    ],
)
def test_each_kind_of_fault_is_named(labels, faults):
    assert verdict(labels).faults == faults


def test_it_repairs_a_little_and_rejects_a_lot():
    repaired = verdict(FOUND[:9])
    assert repaired.objection is None and repaired.labels.boxes.tolist() == FOUND.boxes.tolist()
    assert verdict(FOUND[:3]).objection == "object without a label: 7"


def test_misplaced_keypoints_and_masks_disagree():
    shoot = Objects.of([0, 0, 100, 100], keypoints=[[[50, 10, 2], [50, 90, 1], [0, 0, 0]]])
    moved = replace(shoot, keypoints=np.add(shoot.keypoints, [[10, 0, 0], [0, 0, 0], [5, 5, 2]]))
    assert shape_agreement(shoot, moved) == pytest.approx((1 + np.exp(-0.5)) / 2)
    square = Objects.of([0, 0, 32, 32], polygons=[[[[0, 0], [32, 0], [32, 32], [0, 32]]]])
    assert shape_agreement(square, geometry.move(square, shift=(16, 0))) == pytest.approx(1 / 3)
    assert compare(FOUND, FOUND, 0.5, np.arange(10) < 2).faults == {
        "misplaced keypoints or mask": 2
    }
