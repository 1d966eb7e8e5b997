import re

import numpy as np
import pytest

from cropsynth import CropsynthError
from cropsynth.data.datasets import read_dataset

LINE, BOX = "0 0.5 0.5 0.2 0.4\n", [[80, 30, 120, 70]]
FLAT = {"images/a.jpg": None, "labels/a.txt": LINE, "data.yaml": "names: [bunch]"}
SPLIT = {"images/train/a.jpg": None, "labels/train/a.txt": LINE}
ROBOFLOW = {"train/images/a.jpg": None, "train/labels/a.txt": LINE}


@pytest.mark.parametrize(
    "entries",
    [
        FLAT,
        {"a.b c.JPG": None, "a.b c.txt": LINE, "classes.txt": "\ufeffbunch\r\n"},
        {"images/a.jpg": None, "labels/a.txt": LINE, "labels/classes.txt": "bunch"},
        SPLIT | {"data.yaml": "path: /home/x/set\ntrain: images/train\nnames: {0: bunch}"},
        SPLIT | {"vines.yml": "train: C:\\sets\\v\\images\\train\nval: gone\nnames: [bunch]"},
        SPLIT
        | {
            "data.yaml": "train: t.txt\nnames: [bunch]",
            "t.txt": "/x/images/train/a.jpg\r\n",
            "images/b.jpg": None,
        },
        ROBOFLOW | {"data.yaml": "train: ../train/images\nval: ../valid/images\nnames: ['bunch']"},
        FLAT | {"labels/a.txt": "\ufeff\r\n0.0\t0.5  0.5\t.2 4e-1 \r\n\r\n"},
        FLAT | {"labels/._a.txt": b"\0\5", "images/._a.jpg": b"\0\5", "notes.json": "{}"},
    ],
)
def test_arrangements_and_spellings(files, entries):
    dataset = read_dataset(files(entries))
    (sample,) = dataset.samples
    assert dataset.names == ["bunch"]
    np.testing.assert_allclose(sample.objects.boxes, BOX)


def test_a_relative_path(files, monkeypatch):
    monkeypatch.chdir(files(FLAT))
    assert len(read_dataset(".").samples[0].objects) == 1


def test_backgrounds_have_an_empty_label_file_or_none(files):
    root = files(FLAT | {"images/b.jpg": None, "labels/b.txt": "", "images/c.jpg": None})
    assert [len(sample.objects) for sample in read_dataset(root).samples] == [1, 0, 0]


def test_class_names_stay_text(files):
    assert read_dataset(files(FLAT | {"data.yaml": "names: [no, 010, null]"})).names == [
        "no",
        "010",
        "null",
    ]


def test_boxes_mixed_with_a_polygon_that_overshoots(files):
    root = files(FLAT | {"labels/a.txt": LINE + "0 0.5 0.5 1.0004 0.5 0.75 0.9"})
    objects = read_dataset(root).samples[0].objects
    np.testing.assert_allclose(objects.boxes, [*BOX, [100, 50, 200, 90]])
    assert [len(outlines) for outlines in objects.polygons] == [0, 1]


@pytest.mark.parametrize(("numbers", "points"), [(2, "0.5 0.6 0 0"), (3, "0.5 0.6 2 0.1 0.1 0")])
def test_keypoints(files, numbers, points):
    config = f"names: [shoot]\nkpt_shape: [2, {numbers}]\nflip_idx: [1, 0]"
    dataset = read_dataset(
        files(FLAT | {"data.yaml": config, "labels/a.txt": f"{LINE.strip()} {points}"})
    )
    assert dataset.samples[0].objects.keypoints.tolist() == [[[100, 60, 2], [0, 0, 0]]]
    assert dataset.flip_idx == [1, 0]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("0 100 50 40 40", "pixel coordinates"),
        ("0 0,5 0,5 0,2 0,4", "expected numbers"),
        ("0 0.5 0.5 0.2", "expected 5 numbers"),
        ("1 0.5 0.5 0.2 0.4", "class 1"),
        ("0 nan 0.5 0.2 0.4", "a coordinate is not a finite"),
        ("0 0.5 0.5 -0.2 0.4", "a box has a negative"),
    ],
)
def test_a_bad_line_is_named(files, line, cause):
    with pytest.raises(CropsynthError, match=re.escape(f"a.txt, line 2: {cause}")):
        read_dataset(files(FLAT | {"labels/a.txt": LINE + line}))


@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        ({"images/a.png": None}, "fits both"),
        ({"labels/a.txt": LINE * 10_001}, "the limit is 10000"),
        ({"labels/a.txt": LINE.encode("utf-16")}, "save it as UTF-8"),
        ({"images/B.jpg": None, "labels/b.txt": LINE}, r"b\.txt: no image"),
    ],
)
def test_ambiguous_or_oversized_labels_are_refused(files, entries, cause):
    with pytest.raises(CropsynthError, match=cause):
        read_dataset(files(FLAT | entries))
