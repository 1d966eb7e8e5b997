"""Runs as earlier releases stored them. Never change an archive; add one for a new format.

Each archive is a real run without most images. So that it packs small, each weight tensor repeats a
short pattern. `expected.json` has the network's float32 output for the image made below.
"""

import json
import tarfile
from pathlib import Path

import pytest
import torch

import cropsynth
from cropsynth.models.loading import load_model
from cropsynth.review_page.items import read_items
from cropsynth.runs.decisions import read_decisions

ARCHIVES = sorted(Path(__file__).with_name("stored").glob("*.tar.xz"))
IMAGE = torch.arange(3 * 64 * 64.0).sin().abs().view(1, 3, 64, 64)


@pytest.mark.parametrize("archive", ARCHIVES, ids=lambda path: path.name)
def test_opens_and_computes_what_it_did(archive, scenes, tmp_path):
    with tarfile.open(archive) as tar:
        tar.extractall(run := tmp_path / "run", filter="data")
    output = load_model(run / "model").network.cpu()(IMAGE).flatten().tolist()
    assert output == pytest.approx(json.loads((run / "expected.json").read_text()), abs=1e-3)
    assert cropsynth.predict(run, scenes / "test", out=tmp_path / "found")["images"] == 8


def test_keypoints_and_review_decisions_of_format_2(tmp_path):
    with tarfile.open(Path(__file__).with_name("stored") / "format-2-keypoints.tar.xz") as tar:
        tar.extractall(tmp_path, filter="data")
    output = load_model(tmp_path / "model").shaper.network.cpu()(IMAGE).mean((2, 3))[0].tolist()
    assert output == pytest.approx(
        json.loads((tmp_path / "expected-shapes.json").read_text()), abs=1e-3
    )
    decisions = read_decisions(tmp_path)
    assert {item.kind: decisions[item.path] for item in read_items(tmp_path)} == {
        "generated": False,
        "teacher": True,
    }
