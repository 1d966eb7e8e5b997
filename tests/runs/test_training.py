import json

import pytest
import torch
from torch import nn

from cropsynth import CropsynthError
from cropsynth.runs import training
from cropsynth.runs.device import device
from cropsynth.runs.training import Schedule, fit
from cropsynth.runs.weights import fetch, seeded


def network():
    with seeded(0):
        return nn.Sequential(
            nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.Dropout(), nn.Conv2d(4, 2, 3)
        )


def loss(model, random):
    return (
        model(torch.tensor(random.random((2, 3, 8, 8), "f"), device=device()))
        .float()
        .square()
        .mean()
    )


@pytest.mark.skipif(device().type != "cpu", reason="only the CPU repeats bit for bit")
def test_an_interrupted_training_equals_an_unbroken_one(tmp_path, monkeypatch):
    monkeypatch.setattr(training, "CHECKPOINT_SECONDS", 0)
    steps = []

    def failing(model, random):
        steps.append(None)
        if len(steps) == 8:
            raise KeyboardInterrupt
        return loss(model, random)

    def train(folder, loss):
        fit(model := network(), loss, Schedule(12, 0.01), tmp_path / folder, seed=3, title="test")
        return model.state_dict()

    with pytest.raises(KeyboardInterrupt):
        train("broken", failing)
    torch.testing.assert_close(train("broken", failing), train("unbroken", loss), rtol=0, atol=0)
    assert len(steps) == 13


def test_the_best_validated_weights_are_kept(tmp_path):
    model, seen = network(), []

    def validate():
        seen.append(model[0].weight.detach().clone())
        return [3.0, 1.0, 2.0, 4.0][len(seen) - 1]

    fit(model, loss, Schedule(8, 0.01), tmp_path, seed=0, title="test", validate=validate)
    assert torch.equal(model[0].weight, seen[1]) and not torch.equal(seen[1], seen[3])
    assert json.loads((tmp_path / "curves.json").read_text())["kept"] == 4


def test_a_loss_that_is_not_a_number_stops_the_run(tmp_path):
    with pytest.raises(CropsynthError, match="not a number"):
        fit(
            network(),
            lambda *a: loss(*a) * torch.nan,
            Schedule(3, 0.01),
            tmp_path,
            seed=0,
            title="test",
        )


def test_a_model_that_cannot_be_fetched_is_named(monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(CropsynthError, match="hf download timm/not-cached"):
        fetch("timm/not-cached")


def test_training_stops_once_validation_no_longer_improves(tmp_path):
    errors = iter([3.0, 1.0, 2.0, 2.0, 0.0])
    schedule = Schedule(100, 0.01, validate_every=2, patience=2, float16=True)
    fit(network(), loss, schedule, tmp_path, seed=0, title="test", validate=lambda: next(errors))
    curves = json.loads((tmp_path / "curves.json").read_text())
    assert curves["kept"] == 4 and curves["validation"][-1] == [8, 2.0]
