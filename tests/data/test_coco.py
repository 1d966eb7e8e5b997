import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocotools import mask as coco_mask

from cropsynth import CropsynthError
from cropsynth.data.datasets import read_dataset
from cropsynth.data.masks import mask_outlines


def document(image=(), annotation=(), categories=({"id": 1, "name": "bunch"},)):
    return json.dumps(
        {
            "images": [{"id": 1, "file_name": "a.jpg", "width": 200, "height": 100, **dict(image)}],
            "annotations": [
                {"image_id": 1, "category_id": 1, "bbox": [80, 30, 40, 40], **dict(annotation)}
            ],
            "categories": categories,
        }
    )


@pytest.mark.parametrize(
    "text",
    [
        document(),
        "\ufeff" + document(),
        document().encode("utf-16"),
        document({"id": 0}, {"image_id": "0", "category_id": "70"}, [{"id": 70, "name": "bunch"}]),
        document({"file_name": "C:\\Users\\x\\set\\A.JPG"}, {"segmentation": []}),
        document({"file_name": "/mnt/set/images/a.jpg"}, {"segmentation": [[]]}),
        document({"file_name": "../../a.jpg", "width": None}),
        document(
            categories=[
                {"id": 0, "name": "vines"},
                {"id": 1, "name": "bunch", "supercategory": "vines"},
            ]
        ),
        document((), {"bbox": [0, 0, 0, 0], "keypoints": [80, 30, 2, 120, 70, 1, 0, 0, 0]}),
    ],
    ids=range(9),
)
def test_spellings(files, text):
    dataset = read_dataset(files({"images/a.jpg": None, "annotations/instances.json": text}))
    assert dataset.names == ["bunch"]
    assert dataset.samples[0].objects.boxes.tolist() == [[80, 30, 120, 70]]


def test_splits_that_use_one_name_in_two_folders(files):
    other = document((), {"bbox": [0, 0, 9, 9]}, [{"id": 1, "name": "leaf"}])
    root = files(
        {"train/a.jpg": None, "train/_a.json": document(), "val/a.jpg": None, "val/_a.json": other}
    )
    dataset = read_dataset(root)
    found = [(s.path.parent.name, dataset.names[s.objects.classes[0]]) for s in dataset.samples]
    assert found == [("train", "bunch"), ("val", "leaf")]


@pytest.mark.parametrize("compressed", [True, False])
def test_a_crowd_as_run_lengths(files, compressed):
    rle = {"size": [100, 200], "counts": [1000, 500, 18500]}
    if compressed:
        rle["counts"] = coco_mask.frPyObjects(rle, 100, 200)["counts"].decode()
    text = document((), {"segmentation": rle, "iscrowd": 1})
    objects = read_dataset(files({"a.jpg": None, "a.json": text})).samples[0].objects
    (outline,) = objects.polygons[0]
    assert objects.crowd.tolist() == [True]
    assert [*outline.min(0), *outline.max(0)] == [10, 0, 15, 100]


@given(st.integers(0, 2**31))
def test_outlines_give_back_their_mask_with_its_holes(seed):
    mask = (
        (np.random.default_rng(seed).random((6, 6)) < 0.6)
        .astype(np.uint8)
        .repeat(8, 0)
        .repeat(8, 1)
    )
    rings = [outline.ravel().tolist() for outline in mask_outlines(mask)]
    drawn = coco_mask.decode(coco_mask.merge(coco_mask.frPyObjects(rings, 48, 48)))
    assert (drawn != mask).mean() < 0.02


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (document({"width": 100, "height": 200}), "labels are for 100x200"),
        (document({"file_name": "b.jpg"}), "no image named b.jpg"),
        (document((), {"category_id": 5}), "category 5"),
        (document((), {"image_id": 5}), "image 5"),
        (document((), {"bbox": None}), "no box"),
        (document()[:-20], "not valid JSON"),
    ],
    ids=range(6),
)
def test_problems_name_the_file(files, text, cause):
    with pytest.raises(CropsynthError, match=rf"labels\.json.*{cause}"):
        read_dataset(files({"a.jpg": None, "labels.json": text}))
