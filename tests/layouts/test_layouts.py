from pathlib import Path

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from cropsynth.data.scenes import draw_scene
from cropsynth.data.types import Dataset, Objects, Sample
from cropsynth.layouts.control import EDGE_DENSITIES, canny, class_colour, plot_layout
from cropsynth.layouts.vary import Layouts


@given(st.integers(0, 2**31), st.floats(0.5, 2))
def test_layouts_take_the_scale_of_the_target(seed, scale):
    source = [Sample(Path("a.jpg"), (1000, 500), Objects.of([475, 225, 525, 275], [3]))]
    layout = Layouts(Dataset(source, list("abcd"))).draw(
        (200, 400), scale, np.random.default_rng(seed)
    )
    assert layout.classes.tolist() == [3]
    assert (np.abs(np.log(layout.sizes / (0.05 * 400 * scale))) < 0.21).all()


def test_the_control_image_shows_place_and_class():
    control = plot_layout(Objects.of([[10, 20, 40, 60], [60, 5, 90, 25]], [0, 1]), (100, 80))
    rows, columns = np.nonzero(control[:, :50].any(2))
    assert [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1] == [10, 20, 40, 60]
    assert tuple(control[40, 25]) == class_colour(0) != class_colour(1) == tuple(control[15, 75])


def test_edges_grow_denser_and_do_not_depend_on_exposure():
    pixels, _ = draw_scene(True, np.random.default_rng(0))
    bright, dark = ([canny(p, d).mean() for d in EDGE_DENSITIES] for p in (pixels, pixels // 3))
    assert bright == sorted(set(bright))
    np.testing.assert_allclose(dark, bright, rtol=0.15)
