import numpy as np
import pytest

from cropsynth import CropsynthError
from cropsynth.data import geometry
from cropsynth.data.datasets import read_dataset
from cropsynth.data.images import read_image
from cropsynth.data.types import Objects
from cropsynth.generators import stages
from cropsynth.generators.base import Request
from cropsynth.generators.choice import Choice
from cropsynth.generators.examples import Domain
from cropsynth.generators.text import embed_prompt
from cropsynth.layouts.control import canny, plot_layout

NIGHT, DAY, SIZE = "A vine at night.", "A vine in daylight.", (256, 192)


@pytest.fixture(scope="module")
def trained(scenes, tmp_path_factory):
    """The generator after each stage."""
    root = tmp_path_factory.mktemp("generator")
    domains = [
        Domain(read_dataset(scenes / split).samples, prompt, 256)
        for split, prompt in (("source", NIGHT), ("test", DAY))
    ]
    stages.Training(Choice(), 0, 0.25).run(domains, None, root / "1")
    stages.Training(Choice(), 0, 0.4).run(domains, root / "1", root / "2")
    return Choice().open(root / "1"), Choice().open(root / "2")


@pytest.mark.parametrize("prompt", [NIGHT, DAY])
def test_objects_appear_where_the_layout_puts_them(trained, prompt):
    places = np.array([[40, 50, 70, 95], [180, 60, 210, 105]])
    for here, elsewhere in (places, places[::-1]):
        (image,) = trained[1].paint([Request(plot_layout(Objects.of(here), SIZE), prompt)], seed=1)
        blue_over_green = image[..., 2].astype(int) - image[..., 1]  # Fruit is blue, leaves green.
        fruit, leaves = (
            blue_over_green[geometry.window(b, SIZE)].mean() for b in (here, elsewhere)
        )
        assert fruit > leaves + 10


@pytest.mark.parametrize("stage", [0, 1])
def test_the_prompt_changes_the_domain(trained, scenes, stage):
    edges = canny(read_image(scenes / "source/images/night_000.jpg"), 0.15)
    control = plot_layout(Objects.of([40, 50, 70, 95]), SIZE) if stage else edges
    night, day = (trained[stage].paint([Request(control, p)], seed=1)[0] for p in (NIGHT, DAY))
    assert day.mean() > night.mean() + 30


def test_repainting_stays_inside_the_mask_at_any_size(trained, scenes):
    draft = read_image(scenes / "target/images/day_000.jpg")[:101, :77]
    mask = np.zeros((101, 77), np.float32)
    mask[:50] = 1
    request = Request(np.zeros_like(draft), DAY, image=draft, mask=mask)
    (image,) = trained[1].paint([request], seed=1)
    assert (image[50:] == draft[50:]).all()
    assert 0 < np.abs(image[:50].astype(int) - draft[:50]).mean() < 25
    assert (trained[1].paint([request], seed=1)[0] == image).all()


def test_an_overlong_prompt_is_refused_and_not_cut():
    with pytest.raises(CropsynthError, match="limit is 256"):
        embed_prompt("vine " * 300)
