import json
import shutil
from dataclasses import replace

import onnxruntime
import pytest
from pycocotools.coco import COCO

import cropsynth
from cropsynth.data.datasets import read_dataset, write_dataset
from cropsynth.data.geometry import iou
from cropsynth.data.images import find_images, read_image
from cropsynth.data.types import Objects
from cropsynth.data.video import write_video
from cropsynth.models.detector import Detector
from cropsynth.runs.device import device

NAME = "<b>x"


@pytest.fixture(scope="module")
def options(scenes, tmp_path_factory):
    """A short run on a COCO source, with a target of images and a video."""
    root = tmp_path_factory.mktemp("inputs")
    for split in ("source", "test"):
        write_dataset(replace(read_dataset(scenes / split), names=[NAME]), root / split, ["coco"])
    images = find_images(scenes / "target")
    write_video(root / "walk.mp4", map(read_image, images[4:]))
    return {
        "source": root / "source",
        "target": [*images[:4], root / "walk.mp4"],
        "count": 6,
        "effort": 0.08,
    }


@pytest.fixture(scope="module")
def run(options, tmp_path_factory):
    out = tmp_path_factory.mktemp("run")
    cropsynth.adapt(**options, out=out, test=options["source"].with_name("test"))
    return out


def test_the_dataset_loads_as_coco_and_yolo_and_records_origins(run):
    coco, yolo = COCO(run / "dataset/annotations.json"), read_dataset(run / "dataset/data.yaml")
    manifest = [
        json.loads(line) for line in (run / "dataset/manifest.jsonl").read_text().splitlines()
    ]
    assert {line["file"] for line in manifest} == {
        image["file_name"] for image in coco.imgs.values()
    }
    assert (len(yolo), sum(len(s.objects) for s in yolo.samples)) == (
        len(coco.imgs),
        len(coco.anns),
    )
    generated = [line for line in manifest if line["origin"] == "generated"]
    assert len({line["seed"] for line in generated}) == 6
    assert all(line["prompt"] and line["distance"] >= 0 and line["from"] for line in generated)


def test_the_report_is_offline_and_keeps_text_as_text(run):
    page = (run / "report.html").read_text()
    assert "Source only" in page and "data:image/jpeg" in page and "<polyline" in page
    assert NAME not in page and "&lt;b&gt;x" in page
    assert "http:" not in page and "https:" not in page


@pytest.mark.skipif(device().type != "cpu", reason="only the CPU repeats bit for bit")
def test_the_dataset_and_model_are_the_same_without_test_labels(run, options, tmp_path, contents):
    assert cropsynth.adapt(**options, out=tmp_path)["test"] is None
    assert contents(tmp_path / "dataset") == contents(run / "dataset")
    assert contents(tmp_path / "model") == contents(run / "model")
    assert "The gain was not measured" in (tmp_path / "report.html").read_text()


def test_a_moved_run_resumes_and_the_paper_recipe_shares_its_early_steps(run, options, tmp_path):
    moved = shutil.copytree(run, tmp_path / "moved")
    early = [moved / "teacher/head.safetensors", moved / "stage-1/generator.safetensors"]
    before = [path.stat().st_mtime_ns for path in early]
    metrics = cropsynth.adapt(**options | {"count": 2}, out=moved, recipe="paper")
    assert [path.stat().st_mtime_ns for path in early] == before

    records = [json.loads(path.read_text()) for path in (moved / "generated").glob("*.json")]
    assert sum(record["rejected"] is None for record in records) == metrics["accepted"]
    assert metrics["accepted"] == 2 or len(records) == 6
    assert len(list((moved / "dataset/images").glob("transferred_*"))) == 16


def test_predictions_score_in_pycocotools_format_as_evaluate_does(run, options, tmp_path):
    test = options["source"].with_name("test")
    cropsynth.predict(run, test, out=tmp_path / "found.json", min_score=0)
    found = COCO(tmp_path / "found.json")
    assert len(found.imgs) == 8 and all(0 < a["score"] <= 1 for a in found.anns.values())
    assert (
        cropsynth.evaluate(run, test)
        == json.loads((run / "metrics.json").read_text())["test"]["adapted"]
    )

    cropsynth.predict(run, test, out=tmp_path / "found.json", min_score=1)
    assert not COCO(tmp_path / "found.json").anns
    with pytest.raises(cropsynth.CropsynthError, match="already holds something else"):
        cropsynth.predict(run, test, out=test / "annotations.json")


def test_train_learns_and_leaves_seen_images_out_of_its_score(scenes, tmp_path):
    source, day = read_dataset(scenes / "source"), read_dataset(scenes / "test")
    write_dataset(source.with_samples(source.samples[:12]), tmp_path / "train", ["yolo"])
    write_dataset(day.with_samples(source.samples[11:]), tmp_path / "test", ["voc"])
    scores = cropsynth.train(
        tmp_path / "train", out=tmp_path / "run", test=tmp_path / "test", effort=0.2
    )["test"]
    assert scores["left_out"] == ["night_011.jpg"]
    assert scores["model"]["images"] == 4 and scores["model"]["ap50"] > 80


def test_the_exported_detector_finds_the_same_best_box_at_any_size(run, scenes, tmp_path):
    assert cropsynth.export(run, out=tmp_path)["int8_agreement"] > 0.95
    detector, session = (
        Detector.load(run / "model"),
        onnxruntime.InferenceSession(tmp_path / "model.onnx"),
    )
    assert json.loads(session.get_modelmeta().custom_metadata_map["names"]) == [NAME]
    for width in (256, 130):
        pixels = read_image(scenes / "test/images/day_000.jpg")[:, :width]
        scores, boxes = session.run(None, {"image": detector.prepare(pixels)[None]})
        best = Objects.of(boxes[0, scores[0, 0].argmax()] * max(pixels.shape) / detector.side)
        assert iou(best, detector.detect(pixels)[:3]).max() > 0.6
