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
from cropsynth.runs.decisions import write_decision
from cropsynth.runs.device import device

pytestmark = pytest.mark.usefixtures("brief")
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


@pytest.mark.long
def test_a_moved_run_resumes_and_the_paper_recipe_shares_its_early_steps(run, options, tmp_path):
    moved = shutil.copytree(run, tmp_path / "moved")
    early = [moved / "teacher/head.safetensors", moved / "embeddings/frames/embeddings.npy"]
    before = [path.stat().st_mtime_ns for path in early]
    metrics = cropsynth.adapt(**options | {"count": 2}, out=moved, recipe="paper")
    assert [path.stat().st_mtime_ns for path in early] == before

    records = [json.loads(path.read_text()) for path in (moved / "generated").glob("*.json")]
    assert sum(record["rejected"] is None for record in records) == metrics["accepted"]
    assert metrics["accepted"] == 2 or len(records) == 6
    assert len(list((moved / "dataset/images").glob("transferred_*"))) == 16


def test_the_report_compares_the_papers_groups_and_names_frames_to_label(run):
    quality = json.loads((run / "quality/quality.json").read_text())
    assert quality["groups"]["source"]["kid"] > quality["groups"]["accepted"]["kid"]
    assert list(quality["plots"]) == ["PCA", "t-SNE", "UMAP"]
    assert {"test", "source", "accepted", "target"} <= quality["plots"]["UMAP"].keys()
    (target,) = json.loads((run / "metrics.json").read_text())["targets"]
    assert len(set(target["label_next"])) == 6 and "daylight" in target["prompt"]
    assert "FID (DINOv2-small)" in (run / "report.html").read_text()


def origins(run):
    lines = map(json.loads, (run / "dataset/manifest.jsonl").read_text().splitlines())
    return {line["file"].removeprefix("images/"): line for line in lines}


def test_repeating_the_command_rebuilds_from_review_decisions(run, options, tmp_path):
    moved = shutil.copytree(run, tmp_path / "moved")
    first, second = [line for line in origins(run).values() if line["origin"] == "generated"][:2]
    frame = next(f for f in find_images(moved / "frames") if f.name != second["from"])
    write_decision(moved, moved / first["file"].replace("images", "generated"), False)
    write_decision(moved, moved / "frames" / second["from"], False)
    write_decision(moved, frame, True)

    cropsynth.adapt(**options, out=moved)

    drafted = {line["file"] for line in origins(run).values() if line["from"] == second["from"]}
    dropped = {f"images/{name}" for name in origins(run).keys() - origins(moved)}
    assert dropped == {first["file"], *drafted}
    assert origins(moved)[frame.name]["origin"] == "frame"
    weights = [(r / "model/model.safetensors").read_bytes() for r in (run, moved)]
    assert weights[0] != weights[1]


def test_a_target_without_the_crop_gives_the_source_only_model(run, options, leaves, tmp_path):
    moved = shutil.copytree(run, tmp_path / "moved")
    cropsynth.adapt(**options | {"target": leaves / "test/healthy", "count": 2}, out=moved)
    assert {line["origin"] for line in origins(moved).values()} == {"source"}
    assert "the crop is not there" in (moved / "report.html").read_text()
    weights = [
        (r / "model.safetensors").read_bytes() for r in (moved / "model", run / "source-only")
    ]
    assert weights[0] == weights[1]


@pytest.mark.long
def test_two_domains_a_few_labels_and_a_generator_that_is_trained(run, options, scenes, tmp_path):
    few = read_dataset(options["source"].with_name("test"))
    write_dataset(few.with_samples(few.samples[:2]), tmp_path / "few", ["voc"])
    changes = {"target": [scenes / "target", options["target"][-1]], "prompt": ["noon", "dusk"]}
    metrics = cropsynth.adapt(
        **options | changes | {"effort": 0.04},
        out=(out := tmp_path / "run"),
        generator=run,
        layouts="procedural",
        target_labelled=tmp_path / "few",
        test=options["source"].with_name("test"),
    )
    lines = list(origins(out).values())
    assert [line["prompt"] for line in lines if "prompt" in line] == ["noon"] * 3 + ["dusk"] * 3
    assert [line["origin"] for line in lines].count("target") == 2
    assert metrics["test"]["left_out"] == ["day_000.jpg", "day_001.jpg"]
    assert not (out / "stage-1").exists()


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
        tmp_path / "train", out=tmp_path / "run", test=tmp_path / "test", effort=0.25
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
