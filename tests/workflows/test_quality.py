import json
import shutil
from xml.etree import ElementTree

import pytest

import cropsynth


def test_the_day_is_nearer_to_the_day_and_copies_are_named(scenes, tmp_path):
    day = shutil.copytree(scenes / "test/images", tmp_path / "day")
    shutil.copy(scenes / "target/images/day_003.jpg", day / "stolen.jpg")
    shutil.copy(day / "day_000.jpg", day / "twice.jpg")
    near = cropsynth.quality(day, against=scenes / "target", out=tmp_path / "near")
    far = cropsynth.quality(
        scenes / "source",
        against=scenes / "target",
        out=tmp_path / "far",
        metrics=["emd"],
        crops=True,
    )

    assert json.loads((tmp_path / "near/metrics.json").read_text()) == near
    assert near["fid"] < far["fid"] and near["kid"] + 2 * near["kid_deviation"] < far["kid"]
    assert near["metrics"]["emd"]["mean"] < far["metrics"]["emd"]["mean"]
    assert near["network"] == "DINOv2-small" and "biased" in near["caution"]
    assert (near["copies"], near["repeats"]) == (
        {"stolen.jpg": "day_003.jpg"},
        {"twice.jpg": "day_000.jpg"},
    )
    for plot in ("pca", "tsne", "umap"):
        assert len(ElementTree.parse(tmp_path / f"near/{plot}.svg").findall(".//{*}circle")) == 18


def test_an_unknown_metric_is_named(scenes, tmp_path):
    with pytest.raises(cropsynth.CropsynthError, match="no metric is called 'best'"):
        cropsynth.quality(scenes / "test", against=scenes / "target", out=tmp_path, metrics="best")
