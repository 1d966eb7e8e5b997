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
from cropsynth.runs.folder import open_run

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


@pytest.mark.usefixtures("brief")
@pytest.mark.parametrize(("first_format", "network"), [(2, "large"), (3, "small")])
def test_a_run_keeps_the_default_model_that_it_began_with(first_format, network, scenes, tmp_path):
    record = {"cropsynth_format": first_format, "verb": "train", "steps": {}}
    (tmp_path / "run.json").write_text(json.dumps(record))
    for seed in (0, 1):  # The first sitting raises the format.
        cropsynth.train(scenes / "source", out=tmp_path, effort=0.002, seed=seed)
        assert load_model(tmp_path / "model").model == network


@pytest.mark.parametrize("finished", [False, True])
def test_a_teacher_of_format_2_is_kept_if_finished_and_else_starts_again(finished, tmp_path):
    with open_run(tmp_path, "adapt", {}) as run:
        run.step("teacher", (), lambda folder: (folder / "weights").touch())
    record = json.loads((tmp_path / "run.json").read_text()) | {"cropsynth_format": 2}
    del record["first_format"]
    if not finished:
        del record["steps"]["teacher"]["seconds"]
    (tmp_path / "run.json").write_text(json.dumps(record))

    with open_run(tmp_path, "adapt", {}) as run:
        run.step("teacher", (), lambda folder: None)
    assert (tmp_path / "teacher/weights").exists() == finished
