import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocotools import mask as coco_mask

from cropsynth import CropsynthError
from cropsynth.data import augment, geometry
from cropsynth.data.types import Objects

seeds = st.integers(0, 2**31)


def random_objects(random, count=5):
    corners = random.uniform(0, 60, (count, 2))
    return Objects.of(np.hstack([corners, corners + random.uniform(1, 40, (count, 2))]))


@given(seeds, st.floats(0.5, 2.5))
def test_labels_follow_pixels_through_a_random_crop(seed, zoom):
    random = np.random.default_rng(seed)
    width, height = random.integers(70, 200, 2)
    left, top = random.integers(0, (width - 30, height - 30))
    pixels = np.zeros((height, width, 3), np.uint8)
    pixels[top : top + 30, left : left + 20] = (255, 0, 0)
    box = Objects.of([left, top, left + 20, top + 30])

    crop, objects = augment.random_crop(pixels, box, zoom, 96, random)

    rows, columns = np.nonzero(crop[..., 0] > 127)
    assert crop.shape == (96, 96, 3)
    if len(objects):
        seen = [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
        np.testing.assert_allclose(objects.boxes[0], seen, atol=1)
    else:
        assert len(rows) < 0.4 * 600 * zoom**2


@given(seeds)
def test_iou_agrees_with_pycocotools(seed):
    random = np.random.default_rng(seed)
    a, b = random_objects(random), random_objects(random, 3)
    xywh = [np.hstack([objects.boxes[:, :2], objects.sizes]) for objects in (a, b)]
    np.testing.assert_allclose(geometry.iou(a, b), coco_mask.iou(*xywh, [0] * 3), atol=1e-9)


def test_a_mirror_swaps_paired_keypoints_and_leaves_missing_ones_missing():
    objects = Objects.of(
        [10, 0, 30, 20],
        keypoints=[[[12, 5, 2], [28, 6, 1], [0, 0, 0]]],
        polygons=[[np.array([[10.0, 0], [30, 0], [30, 20]])]],
    )
    mirrored = geometry.mirror(objects, 100, [1, 0, 2])
    assert mirrored.boxes.tolist() == [[70, 0, 90, 20]]
    assert mirrored.keypoints.tolist() == [[[72, 6, 1], [88, 5, 2], [0, 0, 0]]]
    assert mirrored.polygons[0][0].tolist() == [[90, 0], [70, 0], [70, 20]]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (([5, 5, 1, 9],), "negative"),
        (([0, 0, np.nan, 1],), "finite"),
        (([0, 0, 1, 1], [0, 1]), "differ"),
    ],
)
def test_objects_are_checked(arguments, cause):
    with pytest.raises(CropsynthError, match=cause):
        Objects.of(*arguments)
