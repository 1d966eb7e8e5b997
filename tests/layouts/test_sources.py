from pathlib import Path

import numpy as np
import pytest

from cropsynth.data import augment
from cropsynth.data.scenes import draw_dataset
from cropsynth.data.shapes import chain
from cropsynth.data.types import Dataset, Objects, Sample
from cropsynth.layouts.borrowed import borrowed
from cropsynth.layouts.control import plot_layout
from cropsynth.layouts.procedural import Shoots, procedural
from cropsynth.layouts.vary import Layouts


@pytest.fixture(scope="module")
def drawn(tmp_path_factory):
    tasks = ("boxes", "keypoints", "masks")
    return {t: draw_dataset(tmp_path_factory.mktemp(t), 12, False, 0, task=t) for t in tasks}


def test_the_source_as_it_is(drawn):
    pool = drawn["keypoints"].with_samples(drawn["keypoints"].samples[:1])
    layout = Layouts(pool, varied=False).draw((512, 384), 1.7, np.random.default_rng(0))
    np.testing.assert_allclose(layout.keypoints, pool.samples[0].objects.keypoints * (2, 2, 1))


@pytest.mark.parametrize("task", ["boxes", "keypoints", "masks"])
def test_procedural_layouts_have_the_statistics_of_the_source(drawn, task):
    def statistics(dataset):
        count = np.mean([len(sample.objects) for sample in dataset.samples])
        figures = [count, augment.relative_side(dataset.samples)]
        if task == "keypoints":
            shoots = Shoots.fitted(dataset)
            figures += [shoots.counts.mean(), np.exp(shoots.log_lengths.mean()), shoots.turn]
        return figures

    made = procedural(drawn[task], 0)
    assert made.task == task
    assert statistics(made) == pytest.approx(statistics(drawn[task]), rel=0.2)


@pytest.mark.parametrize("task", ["boxes", "keypoints", "masks"])
def test_another_crop_gives_places_at_the_sources_size(drawn, task):
    other = Dataset(
        [Sample(Path("a"), (1000, 1000), Objects.of([490, 480, 510, 520], [1]))], ["x", "y"]
    )
    layout = borrowed(other, drawn[task], 0).draw((400, 400), 1, np.random.default_rng(0))
    assert drawn[task].with_samples([Sample(Path("b"), (400, 400), layout)]).task == task
    assert np.sqrt(layout.areas[0]) / 400 == pytest.approx(
        augment.relative_side(drawn[task].samples), rel=0.25
    )


def test_a_person_becomes_a_shoot_from_feet_to_head(drawn):
    heights = [10, *[8] * 4, 30, 30, *[45] * 4, 60, 60, 80, 80, 100, 100]
    keypoints = np.c_[50 + 8 * (-1) ** np.arange(17) * (np.arange(17) > 0), heights, np.full(17, 2)]
    person = Sample(Path("a"), (200, 200), Objects.of([30, 0, 70, 105], keypoints=[keypoints]))
    people = Dataset([person], ["person"], ["nose", *map(str, range(16))])
    nodes = chain(borrowed(people, drawn["keypoints"], 0).pool.samples[0].objects.keypoints[0])
    np.testing.assert_allclose(nodes, np.linspace((50, 100), (50, 10), len(nodes)))


def test_the_control_image_shows_node_order_and_masks():
    def control(*points):
        return plot_layout(Objects.of([0, 0, 80, 80], keypoints=[points]), (80, 80))

    up, down = control([40, 70, 2], [40, 10, 2]), control([40, 10, 2], [40, 70, 2])
    assert (up[70, 40] == down[10, 40]).all() and (up[70, 40] != up[10, 40]).any()
    assert (control([40, 70, 2], [40, 10, 2], [0, 0, 0]) == up).all()
    corner = plot_layout(
        Objects.of([0, 0, 80, 80], polygons=[[[[0, 0], [80, 0], [0, 80]]]]), (80, 80)
    )
    assert corner[10, 10, 0] == 255 > corner[70, 70, 0]
