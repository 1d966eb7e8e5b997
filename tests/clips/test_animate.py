from dataclasses import replace

import cv2
import numpy as np
import pytest

from cropsynth import CropsynthError
from cropsynth.clips.animate import Animate
from cropsynth.clips.curation import Curator, Look
from cropsynth.clips.leaf import read_leaf
from cropsynth.clips.prompts import Prompt, load_prompts
from cropsynth.data.images import read_image
from cropsynth.data.scenes import draw_scene
from cropsynth.image_quality.embeddings import dinov2

STILL = Prompt("", "", "", "", "", "")


def brown_pixels(frame):
    return (frame[..., 0] > 1.6 * frame[..., 1]).sum()


def test_the_class_stays_true(photos, plan):
    model = Animate(photos)
    for order in plan(model, 6)[::3]:
        spots = [brown_pixels(frame) for frame in model.film(order)]
        assert min(spots) > 300 if order.reference.label == 0 else max(spots) < 30


def test_it_obeys_the_camera_and_the_environment(photos, plan):
    model = Animate(photos)
    order = plan(model, 1)[0]

    def film(**fields):
        return np.array(list(model.film(replace(order, prompt=replace(STILL, **fields)))), int)

    still, moving, on_black = film(), film(camera="Rotate it"), film(environment="Black cloth")
    assert (still[0] == still[2]).all() and np.abs(moving[0] - moving[2]).mean() > 3
    assert on_black[:, :8, :8].mean() < 50 < 100 < still[:, :8, :8].mean()


def test_the_leaf_is_cut_out_with_its_spots(photos):
    leaf = read_leaf(photos[0].path)
    coloured = np.ptp(leaf.pixels, axis=2) > 40
    assert leaf.mask[coloured].mean() > 0.97 and leaf.mask[~coloured].mean() < 0.25


def test_edited_prompts_are_kept_and_new_classes_added(tmp_path):
    path = tmp_path / "prompts.yaml"
    assert "leaf scorch" in load_prompts(path, ["leaf_scorch"])[0].condition
    path.write_text(path.read_text().replace("The original", "Soil, or the original") + "# mine")
    old, new = load_prompts(path, ["leaf_scorch", "no"])
    assert (
        str(old).splitlines()[2].startswith("Environment: Soil") and "Soil" not in new.environment
    )
    assert "# mine" in path.read_text() and load_prompts(path, ["no"]) == [new]

    path.write_text(path.read_text().replace("camera:", "kamera:"))
    with pytest.raises(CropsynthError, match=r"prompts\.yaml: leaf_scorch must have exactly"):
        load_prompts(path, ["no"])


def test_curation_names_each_fault(photos, leaves):
    known = [read_image(photo.path) for photo in photos]
    curator = Curator(
        list(map(Look.of, known)), dinov2(known), [p.label for p in photos], ["spotted", "healthy"]
    )
    good = read_image(leaves / "val/=spotted/val_0.jpg")
    frames = {
        None: good,
        "blurred": cv2.GaussianBlur(good, (0, 0), 3),
        "too dark": good // 12,
        "too bright": cv2.convertScaleAbs(good, alpha=3),
        "lost the leaf": draw_scene(True, np.random.default_rng(0))[0],
        "drifted to healthy": read_image(leaves / "val/healthy/val_0.jpg"),
    }
    assert [curator.objection(Look.of(f), dinov2([f])[0], 0) for f in frames.values()] == list(
        frames
    )
