"""Runs as earlier releases stored them. Never change an archive; add one for a new format.

Each archive is a real run without its images. So that it packs small, each weight tensor repeats a
short pattern. `expected.json` has the network's float32 output for the image made below.
"""

import json
import tarfile
from pathlib import Path

import pytest
import torch

import cropsynth
from cropsynth.models.loading import load_model

ARCHIVES = sorted(Path(__file__).with_name("stored").glob("*.tar.xz"))


@pytest.mark.parametrize("archive", ARCHIVES, ids=lambda path: path.name)
def test_opens_and_computes_what_it_did(archive, scenes, tmp_path):
    with tarfile.open(archive) as tar:
        tar.extractall(run := tmp_path / "run", filter="data")
    image = torch.arange(3 * 64 * 64.0).sin().abs().view(1, 3, 64, 64)
    output = load_model(run / "model").network.cpu()(image).flatten().tolist()
    assert output == pytest.approx(json.loads((run / "expected.json").read_text()), abs=1e-3)
    assert cropsynth.predict(run, scenes / "test", out=tmp_path / "found")["images"] == 8
