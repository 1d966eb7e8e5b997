"""Other tools load what we write."""

import numpy as np
import pytest
import supervision as sv
from pycocotools.coco import COCO

from cropsynth.data.datasets import write_dataset
from cropsynth.data.masks import fill
from cropsynth.data.scenes import draw_dataset
from cropsynth.data.types import Objects


@pytest.fixture(params=["boxes", "keypoints", "masks"])
def written(request, tmp_path):
    drawn = draw_dataset(tmp_path / "drawn", 3, True, 0, task=request.param)
    return write_dataset(drawn, tmp_path / "out", ["yolo", "coco"]), tmp_path / "out"


def test_pycocotools(written):
    dataset, root = written
    coco, objects = COCO(root / "annotations.json"), dataset.samples[0].objects
    for i, annotation in enumerate(coco.imgToAnns[1]):
        assert annotation.get("keypoints", []) == pytest.approx(
            objects.keypoints[i].ravel(), abs=0.1
        )
        if dataset.task == "masks":
            assert (coco.annToMask(annotation) == fill(objects.polygons[i], (256, 192))).all()


def test_supervision(written):
    dataset, root = written
    loaded = [sv.DetectionDataset.from_coco(str(root), str(root / "annotations.json"))]
    if dataset.task != "keypoints":  # It reads no YOLO poses.
        loaded.append(
            sv.DetectionDataset.from_yolo(
                *(str(root / p) for p in ("images", "labels", "data.yaml"))
            )
        )
    for theirs in loaded:
        for sample in dataset.samples:
            np.testing.assert_allclose(
                theirs.annotations[str(sample.path)].xyxy, sample.objects.boxes, atol=1
            )


def test_ultralytics(written, monkeypatch):
    monkeypatch.setenv("YOLO_OFFLINE", "1")
    monkeypatch.setenv("YOLO_AUTOINSTALL", "false")
    from ultralytics.data.dataset import YOLODataset
    from ultralytics.utils import YAML

    dataset, root = written
    task = {"boxes": "detect", "keypoints": "pose", "masks": "segment"}[dataset.task]
    theirs = YOLODataset(
        root / "images", data=YAML.load(root / "data.yaml"), task=task, augment=False
    ).labels
    ours = Objects.join([sample.objects for sample in dataset.samples])
    centres = np.vstack([labels["bboxes"][:, :2] for labels in theirs]) * (256, 192)
    np.testing.assert_allclose(centres, ours.centres, atol=0.5)
    if task == "pose":
        keypoints = np.vstack([labels["keypoints"] for labels in theirs]) * (256, 192, 1)
        np.testing.assert_allclose(keypoints, ours.keypoints, atol=0.1)
    assert all(bool(labels["segments"]) == (task == "segment") for labels in theirs)
