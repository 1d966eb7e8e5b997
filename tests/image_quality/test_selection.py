import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps
from scipy.spatial.distance import cdist, pdist

from cropsynth import CropsynthError
from cropsynth.data.images import find_images
from cropsynth.image_quality.copies import find_copies
from cropsynth.image_quality.embeddings import embed_files, embedder
from cropsynth.image_quality.selection import Selector


@given(st.integers(0, 2**31))
def test_equation_1_agrees_with_scipy(seed):
    random = np.random.default_rng(seed)
    target, generated = random.normal(size=(9, 4)) + 3, random.normal(size=(30, 4)) + 1
    target, generated = (x / np.linalg.norm(x, axis=1, keepdims=True) for x in (target, generated))
    selector = Selector(target)
    passes = cdist(generated, target, "cosine").min(1) < np.median(pdist(target, "cosine"))
    assert [
        selector.objection(selector.nearest(g)[1]) is None for g in generated
    ] == passes.tolist()


def test_the_median_is_exact_in_chunks_and_close_when_sampled(monkeypatch):
    target = np.random.default_rng(0).normal(1, 1, (1100, 16))
    target /= np.linalg.norm(target, axis=1, keepdims=True)
    pairs = pdist(target, "cosine")
    assert Selector(target).limit == pytest.approx(np.median(pairs), abs=1e-9)
    monkeypatch.setattr("cropsynth.image_quality.selection.EXACT_FRAMES", 100)
    assert (pairs < Selector(target).limit).mean() == pytest.approx(0.5, abs=0.001)


def test_day_passes_and_night_does_not(scenes):
    target, day, night = (
        embed_files("dinov2", find_images(scenes / s)) for s in ("target", "test", "source")
    )
    selector = Selector(target)
    assert np.mean([selector.nearest(e)[1] < selector.limit for e in day]) > 0.7
    assert np.mean([selector.nearest(e)[1] < selector.limit for e in night]) < 0.2


def test_dreamsim_without_its_extra_says_so(monkeypatch):
    monkeypatch.setitem(sys.modules, "dreamsim", None)
    with pytest.raises(CropsynthError, match="needs the extra"):
        embedder("dreamsim")


def test_copies_are_found_when_resized_recompressed_or_mirrored(scenes, tmp_path):
    originals = find_images(scenes / "target")
    with Image.open(originals[3]) as image:
        image.resize((150, 112)).save(tmp_path / "small.jpg", quality=50)
        ImageOps.mirror(image).save(tmp_path / "mirrored.png")
    copies = find_images(tmp_path)
    assert find_copies(copies + find_images(scenes / "test"), originals) == dict.fromkeys(
        copies, originals[3]
    )


def test_another_plant_before_a_fixed_camera_is_no_copy(scenes, tmp_path):
    originals = find_images(scenes / "target")
    with Image.open(originals[0]) as image:
        image.paste("white", (120, 60, 128, 72))
        image.save(tmp_path / "other.png")
    assert not find_copies([tmp_path / "other.png"], originals)
