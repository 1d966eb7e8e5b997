import pytest

from cropsynth.clips.prompts import default_prompt
from cropsynth.clips.sources import plan_clips
from cropsynth.data.classes import read_classes

NAMES = ["=spotted", "healthy"]


@pytest.fixture
def photos(leaves):
    return read_classes(leaves / "references", NAMES)


@pytest.fixture
def plan(photos, tmp_path):
    """Gives a video model's orders for the first few photos."""
    prompts = [default_prompt(name) for name in NAMES]
    return lambda model, count: plan_clips(model, photos[:count], prompts, 0, tmp_path / "clips")
