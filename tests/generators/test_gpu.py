"""Full-size models with random weights, for `make test-gpu`."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from stable_models import FULL, write_models

from cropsynth.generators import controlnet
from cropsynth.generators.base import Request
from cropsynth.runs.training import fit

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA card"),
]
IMAGE = np.random.default_rng(0).integers(0, 255, (512, 512, 3), np.uint8)


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    return write_models(tmp_path_factory.mktemp("stable"), FULL, torch.float16)


@pytest.mark.parametrize("dtype", [None, torch.float16])
def test_trains_and_validates_within_12_gb(models, dtype, tmp_path, monkeypatch):
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda: (12e9, 12e9))
    torch.cuda.reset_peak_memory_stats()
    generator = controlnet.ControlNet(*models, controlnet.Sampling(2), dtype=dtype)
    regimen = generator.regimen(1, 1)
    batch = [Request(IMAGE, "a vine", image=IMAGE)] * regimen.batch
    fit(
        generator.network,
        lambda network, random: generator.loss(network, batch, random),
        replace(regimen.schedule, steps=3),
        tmp_path,
        seed=0,
        title="test",
        validate=lambda: float(np.mean(generator.paint(batch, 0))),
    )
    assert torch.cuda.max_memory_allocated() < 11.5e9


def test_compiled_graphs_paint_nearly_the_same_image(models):
    request = Request(IMAGE[:, :384], "a vine")
    plain, compiled = (
        controlnet.ControlNet(*models, controlnet.Sampling(4), compiled=c).paint([request], 0)[0]
        for c in (False, True)
    )
    assert np.abs(plain - compiled.astype(int)).mean() < 5
