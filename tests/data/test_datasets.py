import contextlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pycocotools.coco import COCO

from cropsynth import CropsynthError, convert
from cropsynth.data.datasets import read_dataset, read_labelled, write_dataset
from cropsynth.data.types import Dataset, Objects, Sample

NAMES = ["<b>x", "no", "épi: 1"]


def random_dataset(root, seed, task):
    """Three images of different sizes with one name, the first without objects."""
    random, samples = np.random.default_rng(seed), []
    for count in (0, 1, 4):
        size = tuple(random.integers(20, 300, 2).tolist())
        (root / str(count)).mkdir()
        Image.new("RGB", size).save(path := root / str(count) / "same.png")
        points = random.random((count, 5, 2)) * size
        state = random.integers(3, size=(count, 5, 1))
        objects = Objects.of(
            np.hstack([points.min(1), points.max(1)]),
            random.integers(3, size=count),
            keypoints=np.dstack([points * (state > 0), state]) if task == "keypoints" else None,
            polygons=points[:, None] if task == "masks" else None,
        )
        samples.append(Sample(path, size, objects))
    return Dataset(samples, NAMES, list("abcde") if task == "keypoints" else [])


@pytest.mark.parametrize(
    ("form", "task"),
    [
        ("voc", "boxes"),
        *((f, t) for f in ("coco", "yolo") for t in ("boxes", "keypoints", "masks")),
    ],
)
@given(seed=st.integers(0, 2**31))
def test_round_trip(tmp_path_factory, form, task, seed):
    root = tmp_path_factory.mktemp("trip")
    written = write_dataset(random_dataset(root, seed, task), root / "out", [form])
    read = {s.path: s for s in read_dataset(root / "out").with_names(NAMES).samples}
    assert len(read) == 3
    for before in written.samples:
        a, b = before.objects, read[before.path].objects
        assert (before.size, a.classes.tolist()) == (read[before.path].size, b.classes.tolist())
        np.testing.assert_allclose(a.boxes, b.boxes, atol=0.02)
        np.testing.assert_allclose(a.keypoints.ravel(), b.keypoints.ravel(), atol=0.02)
        np.testing.assert_allclose(np.ravel(a.polygons), np.ravel(b.polygons), atol=0.02)


@pytest.mark.parametrize(
    ("form", "pattern"),
    [("coco", "*.json"), ("yolo", "*.txt"), ("yolo", "*.yaml"), ("voc", "*.xml")],
)
@given(seed=st.integers(0, 2**31))
def test_damage_gives_only_our_own_error(tmp_path_factory, form, pattern, seed):
    root, random = tmp_path_factory.mktemp("damage"), np.random.default_rng(seed)
    write_dataset(
        random_dataset(root, seed, random.choice(["keypoints", "masks"])), root / "out", [form]
    )
    file = max((root / "out").rglob(pattern), key=lambda path: path.stat().st_size)
    content = bytearray(file.read_bytes())
    at = random.integers(len(content))
    content[at : at + random.integers(4)] = bytes(
        random.choice(list(b'09-e."[]{}:,\n \xff'), 2).tolist()
    )
    file.write_bytes(content)
    with contextlib.suppress(CropsynthError):
        assert all(np.isfinite(s.objects.boxes).all() for s in read_dataset(root / "out").samples)


def test_pycocotools_loads_a_converted_dataset(scenes, tmp_path):
    counts = convert(scenes / "source", to="coco", out=tmp_path)
    coco = COCO(tmp_path / "annotations.json")
    assert (len(coco.imgs), len(coco.anns)) == (16, counts["objects"])
    assert all((tmp_path / image["file_name"]).is_file() for image in coco.imgs.values())


def test_convert_overwrites_nothing(scenes, tmp_path, contents):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(CropsynthError, match="already holds files"):
        convert(scenes / "source", to="yolo", out=tmp_path)
    assert contents(tmp_path) == {"notes.txt": b"mine"}


@pytest.mark.parametrize("form", ["yolo", "coco", "voc"])
def test_training_and_scoring_keep_to_their_own_splits(scenes, tmp_path, form):
    source = read_dataset(scenes / "source")
    for split, samples in (("train", source.samples[:3]), ("valid", source.samples[3:5])):
        write_dataset(source.with_samples(samples), tmp_path / split, [form])
    if form == "yolo":
        (tmp_path / "valid/data.yaml").unlink()
        (tmp_path / "data.yaml").write_text("train: train\nval: valid\nnames: [bunch]")
    assert (len(read_dataset(tmp_path)), len(read_labelled(tmp_path))) == (5, 3)
    assert (
        len(read_labelled(tmp_path, ["bunch"]))
        == len(read_labelled(tmp_path / "valid", ["bunch"]))
        == 2
    )


@pytest.mark.parametrize("edit", ["", "0 0.5 0.5 0.1 0.1"])
def test_two_formats_in_one_folder_must_agree(scenes, tmp_path, edit):
    write_dataset(read_dataset(scenes / "test"), tmp_path, ["yolo", "coco"])
    assert len(read_dataset(tmp_path)) == 8
    (tmp_path / "labels/day_001.txt").write_text(edit)
    with pytest.raises(CropsynthError, match=r"differ on day_001\.jpg"):
        read_dataset(tmp_path)
    assert len(read_dataset(tmp_path / "data.yaml")) == 8


def test_voc_counts_pixels_from_one(files):
    box = "<xmin>1</xmin><ymin>11</ymin><xmax>20</xmax><ymax>100</ymax>"
    text = f"<annotation><object><name>beet</name><bndbox>{box}</bndbox></object></annotation>"
    dataset = read_dataset(files({"JPEGImages/a.jpg": None, "Annotations/a.xml": text}))
    assert dataset.samples[0].objects.boxes.tolist() == [[0, 10, 20, 100]]


@pytest.mark.parametrize(
    ("folder", "images"),
    [
        ("vineyard/source", 50),
        ("maize-tips/source", 30),
        ("strawberry-masks/source", 70),
        ("sugarbeet-voc", 6),
    ],
)
def test_public_datasets(shared_data, folder, images):
    assert sum(len(s.objects) > 0 for s in read_dataset(shared_data / folder).samples) == images
