"""Every model learns a tiny set by heart, is stored, and opens again, through one interface."""

import cv2
import numpy as np
import pytest
from transformers import VitPoseBackboneConfig, VitPoseConfig, VitPoseForPoseEstimation

import cropsynth
from cropsynth.data.images import write_image
from cropsynth.data.types import Dataset, Objects, Sample
from cropsynth.data.yolo import write_yolo
from cropsynth.evaluation.detection import headline
from cropsynth.models import detector_training, paper_networks, shape_networks, shaper
from cropsynth.models.boxes import BoxNetwork
from cropsynth.models.detector import Detector
from cropsynth.runs.weights import seeded


def write_set(root, task):
    """Two pictures of a bar with a red end and a blue one."""
    samples = []
    for number, (x, y) in enumerate([(24, 20), (52, 36)]):
        pixels = np.full((96, 96, 3), 114, np.uint8)
        pixels[y : y + 48, x : x + 32] = 255
        ends = [[x + 16, y + 38, 2], [x + 16, y + 10, 2], [0, 0, 0]]
        for end, colour in zip(ends, [(255, 0, 0), (0, 0, 255)], strict=False):
            cv2.circle(pixels, end[:2], 5, colour, cv2.FILLED)
        write_image(path := root / "images" / f"{number}.png", pixels)
        box = np.array([x, y, x + 32, y + 48])
        shapes = {
            "keypoints": {"keypoints": [ends]},
            "masks": {"polygons": [[box[[[0, 1], [2, 1], [2, 3], [0, 3]]]]]},
        }
        samples.append(Sample(path, (96, 96), Objects.of(box, **shapes.get(task, {}))))
    write_yolo(Dataset(samples, ["bar"], list("abc") * (task == "keypoints")), root)
    return root


@pytest.fixture(autouse=True)
def small(monkeypatch):
    """Small crops and batches, and hardly any augmentation."""
    for network in (BoxNetwork, paper_networks.EfficientDet, paper_networks.Detr):
        monkeypatch.setattr(network, "crop", 128 if network.only_tiles else 96)
        monkeypatch.setattr(network, "tile", 128)
        monkeypatch.setattr(network, "batch", 4)
    monkeypatch.setattr("cropsynth.models.detector.TILE_OVERLAP", 64)
    monkeypatch.setattr(detector_training, "SIDE_LIMITS", (96, 96))
    monkeypatch.setattr(detector_training, "ZOOM_RANGE", 0)
    monkeypatch.setattr(detector_training, "SHAPE_STEPS", {"keypoints": 500, "masks": 300})
    monkeypatch.setattr(shaper, "BATCH", 4)
    monkeypatch.setattr(shaper.ShapeNetwork, "size", (64, 64))
    monkeypatch.setattr(shape_networks.ViTPoseShapes, "rate", 3e-3)


@pytest.mark.long
@pytest.mark.parametrize(
    ("model", "task", "effort"),
    [
        ("default", "keypoints", 0.15),
        ("default", "masks", 0.1),
        ("yolov8=random", "boxes", 0.3),
        ("yolov8-pose=random", "keypoints", 0.5),
        ("efficientdet", "boxes", 0.15),
        ("detr", "boxes", 0.2),
        ("hrnet", "keypoints", 0.12),
        ("vitpose", "keypoints", 0.4),
    ],
)
def test_overfits(model, task, effort, tmp_path):
    if model == "vitpose":
        sizes = {"hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2}
        backbone = VitPoseBackboneConfig(image_size=[128, 96], out_indices=[2], **sizes)
        with seeded(0):
            VitPoseForPoseEstimation(VitPoseConfig(backbone_config=backbone)).save_pretrained(
                tmp_path / "tiny"
            )
        model += f"={tmp_path / 'tiny'}"
    data = write_set(tmp_path / "data", task)
    cropsynth.train(data, out=tmp_path / "run", model=model, effort=effort)
    scores = cropsynth.evaluate(tmp_path / "run", data)
    assert (task in scores) == (task != "boxes")
    assert headline(scores) > 90


def test_a_large_picture_is_found_tile_by_tile(tmp_path):
    cropsynth.train(write_set(tmp_path / "data", "boxes"), out=tmp_path / "run", effort=0.1)
    detector = Detector.load(tmp_path / "run/model")
    object.__setattr__(detector, "side", 384)
    pixels = np.tile(cv2.imread(str(tmp_path / "data/images/0.png"))[..., ::-1], (3, 4, 1))
    centres = detector.detect(pixels, 0.3).centres
    cells = sorted(map(tuple, ((centres - (40, 44)) / 96).round().tolist()))
    assert cells == [(x, y) for x in range(4) for y in range(3)]


def test_weights_that_cannot_be_had_and_a_model_for_another_task_are_named(tmp_path, monkeypatch):
    data = write_set(tmp_path / "data", "boxes")
    with pytest.raises(cropsynth.CropsynthError, match="no keypoints for hrnet"):
        cropsynth.train(data, out=tmp_path / "run", model="hrnet")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(cropsynth.CropsynthError, match="cannot get the model nobody/detr"):
        cropsynth.train(data, out=tmp_path / "run", model="detr=nobody/detr")
