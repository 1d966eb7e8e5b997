import csv
import json
import shutil
from urllib.error import URLError

import numpy as np
import onnxruntime
import pytest
from PIL import Image
from torchvision.datasets import ImageFolder

import cropsynth
from cropsynth.clips import animate
from cropsynth.data.images import find_images, read_image
from cropsynth.data.video import write_video
from cropsynth.models import probes
from cropsynth.review_page.items import read_items
from cropsynth.runs.decisions import write_decision


@pytest.fixture(scope="module", autouse=True)
def short():
    """Short clips, few views, and no way to get torchvision's weights."""

    def unreachable(*_, **__):
        raise URLError("unreachable")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(animate, "SHOTS", 2)
        patch.setattr(probes, "POOL", 30)
        patch.setattr("torchvision.models._api.load_state_dict_from_url", unreachable)
        yield


@pytest.fixture(scope="module")
def options(leaves, tmp_path_factory):
    """The test images hold a small, recompressed copy of a reference."""
    test = shutil.copytree(leaves / "test", tmp_path_factory.mktemp("inputs") / "test")
    with Image.open(leaves / "references/healthy/references_1.jpg") as photo:
        photo.resize((150, 150)).save(test / "healthy/leak.jpg", quality=60)
    return {
        "references": leaves / "references",
        "val": leaves / "val",
        "test": test,
        "effort": 0.2,
    }


@pytest.fixture(scope="module")
def run(options, tmp_path_factory):
    cropsynth.expand(**options, out=(out := tmp_path_factory.mktemp("run")))
    return out


@pytest.fixture
def clips(leaves, tmp_path):
    for photo in find_images(leaves / "references"):
        frames = [np.rot90(read_image(photo), turns).copy() for turns in (1, 1, 2, 3)]
        write_video(tmp_path / "clips" / photo.parent.name / f"{photo.stem}.mp4", frames)
    return tmp_path / "clips"


def test_learns_beside_a_baseline_and_leaves_the_leak_out(run):
    metrics = json.loads((run / "metrics.json").read_text())
    assert metrics["left_out"] == ["leak.jpg"]
    assert (
        metrics["test"]["expanded"]["images"] == metrics["test"]["references_only"]["images"] == 16
    )
    assert metrics["test"]["expanded"]["accuracy"] > 90
    assert all(row["fid"] > 0 and row["diversity"] > 0 for row in metrics["curation"].values())
    assert "References only" in (run / "report.html").read_text()


def test_the_dataset_is_an_image_folder_of_references_and_their_frames(run):
    manifest = [
        json.loads(line) for line in (run / "dataset/manifest.jsonl").read_text().splitlines()
    ]
    assert len(ImageFolder(run / "dataset")) == len(manifest) > 40
    assert all(line["from"].startswith("references_") for line in manifest)


@pytest.mark.long
def test_an_edited_prompt_remakes_only_its_clips_and_deletes_none(run, options, tmp_path):
    moved = shutil.copytree(run, tmp_path / "moved")
    prompts = moved / "prompts.yaml"
    prompts.write_text(prompts.read_text().replace("grey", "soil", 1))
    baseline = (moved / "references-only/model.safetensors").stat().st_mtime_ns
    cropsynth.expand(**options, out=moved)
    assert len(list((moved / "clips").iterdir())) == 1.5 * len(list((run / "clips").iterdir()))
    assert (moved / "references-only/model.safetensors").stat().st_mtime_ns == baseline


def test_a_reviewers_rejection_leaves_the_dataset(run, options, tmp_path):
    moved = shutil.copytree(run, tmp_path / "moved")
    item = next(item for item in read_items(moved) if not item.rejected)
    assert item.nearest.is_file() and item.classes[0] in ("healthy", "=spotted")
    write_decision(moved, item.path, False)
    cropsynth.expand(**options | {"effort": 0.003}, out=moved)
    before, after = ({p.name for p in find_images(r / "dataset")} for r in (run, moved))
    assert before - after == {item.path.name}


def test_predict_writes_csv_whose_text_is_no_formula(run, leaves, tmp_path):
    cropsynth.predict(run, leaves / "test", out=tmp_path / "found.csv")
    rows = list(csv.DictReader((tmp_path / "found.csv").read_text().splitlines()))
    assert list(rows[0]) == ["file", "label", "score"] and rows[0]["file"] == "'=spotted/test_0.jpg"
    right = np.mean([row["file"].startswith(row["label"]) for row in rows])
    assert cropsynth.evaluate(run, leaves / "test")["accuracy"] == pytest.approx(100 * right)


def test_exported_models_classify_with_only_what_the_file_says(run, leaves, tmp_path):
    sizes = cropsynth.export(run, out=tmp_path)["bytes"]
    assert sizes["model.int8.onnx"] < sizes["model.onnx"] / 3
    for name in sizes:
        session = onnxruntime.InferenceSession(tmp_path / name)
        about = session.get_modelmeta().custom_metadata_map
        assert b"site-packages" not in (tmp_path / name).read_bytes()
        for path in find_images(leaves / "val")[::3]:
            image = np.array(
                Image.open(path).resize([int(about["side"])] * 2, Image.Resampling.BOX)
            )
            (scores,) = session.run(None, {"image": image[None]})
            assert json.loads(about["names"])[scores.argmax()] == path.parent.name


@pytest.mark.long
def test_the_papers_study_on_clips_made_elsewhere(options, clips, tmp_path):
    metrics = cropsynth.expand(
        **options, clips=clips, out=tmp_path / "run", recipe="paper", compare=True
    )
    assert [row["frames"] for row in metrics["curation"].values()] == [9, 9]
    study = metrics["comparison"]
    assert len(study["models"]) == len(study["folds"]) == 5
    assert list(study["unavailable"]) == ["shufflenetv2"]
    assert "Not trained" in (tmp_path / "run/report.html").read_text()


def test_missing_weights_are_never_replaced_by_random_ones(options, tmp_path):
    with pytest.raises(cropsynth.CropsynthError, match="ShuffleNetV2 weights"):
        cropsynth.expand(**options, out=tmp_path, model="shufflenetv2")
    assert not (tmp_path / "clips").exists()


def test_a_truncated_clip_is_named(options, clips, tmp_path):
    clip = clips / "healthy/references_1.mp4"
    clip.write_bytes(clip.read_bytes()[:9000])
    with pytest.raises(
        cropsynth.CropsynthError, match=r"references_1\.mp4: cannot read this video"
    ):
        cropsynth.expand(**options, clips=clips, out=tmp_path / "run")


@pytest.mark.parametrize(
    ("folder", "message"),
    [
        ("references/rust", "rust: this class has no images"),
        ("val/rust", r"val: the classes.*differ in \['rust'\]"),
    ],
)
def test_empty_and_differing_classes_are_named(leaves, tmp_path, folder, message):
    root = shutil.copytree(leaves, tmp_path / "leaves")
    (root / folder).mkdir()
    with pytest.raises(cropsynth.CropsynthError, match=message):
        cropsynth.expand(references=root / "references", val=root / "val", out=tmp_path / "run")
    assert not (tmp_path / "run").exists()
