import numpy as np
import pytest
import torch

from cropsynth.models.classifier import BACKBONES, Classifier, ClassifierNetwork
from cropsynth.models.probes import EPOCHS, PATIENCE, Features, fit_probe
from cropsynth.runs.device import place


@pytest.mark.parametrize("model", BACKBONES)
def test_every_model_saves_and_loads_for_any_number_of_classes(model, leaves, tmp_path):
    place(network := ClassifierNetwork(model, 3, pretrained=False))
    (classifier := Classifier(network, list("abc"))).save(tmp_path)
    paths = [leaves / "val/healthy/val_0.jpg"]
    assert classifier.probabilities(paths).shape == (1, 3)
    np.testing.assert_array_equal(
        Classifier.load(tmp_path).probabilities(paths), classifier.probabilities(paths)
    )


def test_the_cost_of_resnet18_is_the_papers():
    place(network := ClassifierNetwork("resnet18", 2, pretrained=False))
    cost = Classifier(network, ["a", "b"]).cost()
    assert (cost["parameters"], cost["flops"]) == pytest.approx((11.18e6, 1.82e9), rel=0.005)


def test_a_probe_stops_when_validation_stops_improving():
    labels = torch.arange(40) % 2
    training = Features(torch.eye(2)[labels, None], labels)
    assert len(fit_probe(training, training, 2, seed=0)[1]) == EPOCHS
    assert (
        len(fit_probe(training, Features(training.values, 1 - labels), 2, seed=0)[1])
        == 1 + PATIENCE
    )
