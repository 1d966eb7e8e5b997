from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch

from cropsynth.data import geometry
from cropsynth.data.datasets import read_dataset
from cropsynth.data.images import read_image, write_image
from cropsynth.data.types import Dataset, Objects, Sample
from cropsynth.evaluation.detection import average_precision
from cropsynth.runs.executors import Threads
from cropsynth.runs.weights import save_tensors
from cropsynth.teacher.head import Head, _network, fit_head
from cropsynth.teacher.labelling import (
    Teacher,
    find_threshold,
    label_target,
    read_labels,
)
from cropsynth.teacher.naming import Namer, fit_namer
from cropsynth.teacher.trust import judge_teacher
from cropsynth.teacher.zoom import find_scale, find_side


@pytest.fixture(scope="module")
def head(scenes, tmp_path_factory):
    folder = tmp_path_factory.mktemp("head")
    fit_head(read_dataset(scenes / "source"), None, folder, seed=0, effort=0.15)
    return folder


def test_labels_the_day_from_the_night(scenes, head, tmp_path):
    truth = read_dataset(scenes / "test")
    frames = [Sample(sample.path, sample.size) for sample in truth.samples]
    load = partial(Head.load, head)
    label_target(load, read_dataset(scenes / "source"), frames, tmp_path, Threads())
    teacher = Teacher.load(load, tmp_path)
    confident = [teacher.confident(frame.objects) for frame in read_labels(tmp_path, frames)]
    assert average_precision(truth, confident)["ap50"] > 70
    assert teacher.scale == pytest.approx(1.3, rel=0.15)


@pytest.mark.usefixtures("brief")
def test_interrupted_labelling_goes_on_from_where_it_was(scenes, head, tmp_path, contents):
    class Stopping:
        def __init__(self, after):
            self.after, self.done = after, 0

        def map(self, build, items):
            for result in Threads().map(build, items):
                if self.done == self.after:
                    raise KeyboardInterrupt
                self.done += 1
                yield result

    source, frames = read_dataset(scenes / "source"), read_dataset(scenes / "test").samples[:5]
    label = partial(label_target, partial(Head.load, head), source, frames)
    label(tmp_path / "unbroken", Threads())
    with pytest.raises(KeyboardInterrupt):
        label(tmp_path / "broken", Stopping(after=3))
    label(tmp_path / "broken", rest := Stopping(after=None))
    assert rest.done == 2
    assert contents(tmp_path / "broken") == contents(tmp_path / "unbroken")


@pytest.mark.parametrize("scale", [0.7, 1.8])
def test_finds_a_known_zoom(scenes, head, tmp_path, scale):
    source, frames = read_dataset(scenes / "source"), []
    size = geometry.scaled((256, 192), 1 / scale)
    for sample in source.samples:
        write_image(
            tmp_path / sample.path.name,
            geometry.pad(read_image(sample.path), (400, 400))[: size[1], : size[0]],
        )
        frames.append(Sample(tmp_path / sample.path.name, size))
    assert find_scale(Head.load(head), source, frames) == pytest.approx(scale, rel=0.2)


@pytest.mark.parametrize(("far", "near", "side"), [(6, 1, 700), (1, 6, 500), (2, 2, 500)])
def test_looks_closer_only_where_boxes_get_steadier(scenes, far, near, side):
    class Shaky:
        """From one view to the next its box moves by `far` or `near` pixels."""

        def detect(self, pixels, side, least_score):
            shift = {500: far, 1000: near}.get(side, 0)
            return Objects.of([shift, 0, 30 + shift, 30], scores=[0.9])

    assert find_side(Shaky(), 500, read_dataset(scenes / "test").samples[:1]) == side


def test_it_is_trusted_only_where_it_can_help(scenes, head):
    source, sure = read_dataset(scenes / "source"), [Objects.of([0, 0, 9, 9], scores=[0.8])]
    few, many = (source.with_samples(source.samples[:1] * n) for n in (1, 50))

    def distrust(source, found, shifted):
        return judge_teacher(Head.load(head), source, found, shifted)["distrust"]

    assert distrust(few, sure, True) is distrust(few, sure, False) is None
    assert "looks like the source" in distrust(many, sure, False)
    assert "finds little" in distrust(few, [Objects.of()], True)


def test_the_probe_names_the_classes_that_the_source_has(scenes, tmp_path):
    """Bunches are class 2, patches of the picture's corner class 0, and nothing is class 1."""

    def with_corner(sample):
        bunch = sample.objects.boxes[0]
        return replace(sample, objects=Objects.of([bunch, [0, 160, 30, 190]], [2, 0]))

    source, day = (
        list(map(with_corner, read_dataset(scenes / s).samples[:4])) for s in ("source", "test")
    )
    fit_namer(Dataset(source + day[:1], list("abc")), tmp_path, 0)
    named = Namer.load(tmp_path).name(
        read_image(day[3].path), Objects.of(day[3].objects.boxes, scores=[1, 0.9])
    )
    assert named.classes.tolist() == [2, 0]


def test_the_threshold_falls_between_clutter_and_objects():
    scores = np.r_[np.linspace(0.16, 0.3, 60), np.linspace(0.6, 0.9, 20)]
    found = Objects.of([[0, 0, 1, 1]] * 80, scores=scores)
    assert 0.29 < find_threshold([found]) <= 0.6
    assert find_threshold([found[60:]]) <= 0.6  # Without any clutter.


def test_the_one_wide_network_of_format_2_opens(tmp_path):
    network = _network(classes=2, width=96, dilation=1).eval()
    save_tensors(tmp_path / "head.safetensors", network.state_dict())
    (member,) = Head.load(tmp_path).members.cpu()
    features = torch.randn(1, 768, 6, 6, generator=torch.Generator().manual_seed(0))
    assert torch.allclose(member(features), network(features), atol=1e-5)
