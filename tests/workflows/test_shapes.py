"""Keypoints and masks from the source to every output."""

import csv
import json

import numpy as np
import onnxruntime
import pytest

import cropsynth
from cropsynth.data.datasets import read_dataset
from cropsynth.data.images import read_image, write_image
from cropsynth.data.scenes import draw_dataset
from cropsynth.data.types import Dataset, Objects, Sample
from cropsynth.data.yolo import write_yolo
from cropsynth.models.detector import Detector
from cropsynth.models.shaper import crop_box, window
from cropsynth.teacher.check import shape_agreement

pytestmark = pytest.mark.usefixtures("brief")


@pytest.mark.long
@pytest.mark.parametrize("task", ["keypoints", "masks"])
def test_through_adapt_predict_and_export(task, tmp_path):
    draw_dataset(tmp_path / "source", 12, False, 1, task=task)
    truth = draw_dataset(tmp_path / "target", 4, True, 2, labels=False, task=task)
    run = tmp_path / "run"
    cropsynth.adapt(
        source=tmp_path / "source", target=tmp_path / "target", out=run, count=2, effort=0.06
    )

    generated = [
        s for s in read_dataset(run / "dataset/data.yaml").samples if "generated" in s.path.name
    ]
    assert truth.with_samples(generated).task == task
    cropsynth.predict(run, tmp_path / "source", out=tmp_path / "found.json", min_score=0.2)
    key = "keypoints" if task == "keypoints" else "segmentation"
    assert all(a[key] for a in json.loads((tmp_path / "found.json").read_text())["annotations"])

    assert (
        cropsynth.export(run, out=tmp_path / "onnx", images=tmp_path / "target")[task][
            "float_error"
        ]
        < 1e-3
    )
    pixels, one = read_image(truth.samples[0].path), truth.samples[0].objects[:1]
    ours = Detector.load(run / "model").shaper.add(pixels, one.boxes_only())
    session = onnxruntime.InferenceSession(tmp_path / "onnx/shapes.onnx")
    (theirs,) = session.run([task], {"image": crop_box(pixels, one.boxes[0], (128, 128))[None]})[0]
    if task == "masks":
        assert theirs[16, 16] > 0.5 > theirs[0, 0] and shape_agreement(one, ours) > 0.5
    else:
        low, high = window(one.boxes[0]).reshape(2, 2)
        np.testing.assert_allclose(
            low + theirs[0, :2] * (high - low), ours.keypoints[0, 0, :2], atol=3
        )
        measured = cropsynth.measure(
            run, tmp_path / "source", out=tmp_path / "lengths", min_score=0.2
        )
        assert measured["shoots"] > 0


def test_measure_gives_a_worked_example(tmp_path):
    write_image(path := tmp_path / "data/images/=a.png", np.zeros((100, 200, 3), np.uint8))
    nodes = [[10, 90, 2], [40, 50, 1], [40, 30, 2], [0, 0, 0], [40, 5, 2]]
    shoot = Sample(path, (200, 100), Objects.of([5, 0, 50, 95], keypoints=[nodes]))
    write_yolo(Dataset([shoot], ["=shoot"], list("abcde")), tmp_path / "data")
    cropsynth.measure(tmp_path / "data", out=tmp_path / "out", mm_per_pixel=0.5)
    header, row = csv.reader((tmp_path / "out/shoots.csv").read_text().splitlines())
    assert header[4:8] == ["nodes", "total_mm", "mean_mm", "internode_1_mm"]
    assert row == [
        "images/=a.png",
        "1",
        "'=shoot",
        "1.0",
        "4",
        "35.0",
        "17.5",
        "25.0",
        "10.0",
        "",
        "",
    ]
    assert (
        read_image(tmp_path / "out/overlays/=a.jpg")[540, 60].min()
        < 100
        < read_image(tmp_path / "out/overlays/=a.jpg")[540, 60, 0]
    )
