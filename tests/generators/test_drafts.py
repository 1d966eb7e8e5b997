import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cropsynth.data import geometry
from cropsynth.data.images import write_image
from cropsynth.data.types import Dataset, Objects, Sample
from cropsynth.generators.drafts import Backdrop, Drafter


@pytest.fixture(scope="module")
def drafter(tmp_path_factory):
    """A frame with a confident red square and a doubtful green one; the source has a blue one."""
    folder = tmp_path_factory.mktemp("drafts")
    frame, source = np.zeros((2, 200, 300, 3), np.uint8)
    frame[20:50, 20:50, 0] = frame[20:50, 130:160, 1] = source[90:120, 90:120, 2] = 255
    write_image(folder / "frame.png", frame)
    write_image(folder / "source.png", source)
    confident = Sample(folder / "frame.png", (300, 200), Objects.of([20, 20, 50, 50]))
    labelled = Sample(folder / "source.png", (300, 200), Objects.of([90, 90, 120, 120], [2]))
    return Drafter(
        [Backdrop(confident, Objects.of([130, 20, 160, 50]))], Dataset([labelled], list("rgb")), 300
    )


@given(st.integers(0, 2**31))
def test_every_object_in_a_draft_has_a_label_and_every_label_an_object(drafter, seed):
    random = np.random.default_rng(seed)
    corners = random.uniform(0, (260, 160), (6, 2))
    layout = Objects.of(np.hstack([corners, corners + 35]), [0, 2] * 3)
    draft = drafter.draft(drafter.backdrops[0], layout, random)

    assert len(draft.objects) > 1
    assert (draft.pixels[..., 1] > 127).sum() < 40  # The doubtful square is erased.
    outside = draft.pixels.copy()
    for box, label in zip(draft.objects.boxes, draft.objects.classes, strict=True):
        part = geometry.window(box, (300, 200))
        assert (draft.pixels[part][..., label] > 127).mean() > 0.5
        outside[part][..., label] = 0
    assert (outside > 127).sum() < 40
