"""Labels follow pixels: each keypoint is a dot of its own colour, and each mask a blue patch."""

import tempfile
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cropsynth.data import augment, geometry
from cropsynth.data.datasets import read_dataset, write_dataset
from cropsynth.data.images import write_image
from cropsynth.data.masks import fill
from cropsynth.data.shapes import cut, occlude
from cropsynth.data.types import Dataset, Objects, Sample
from cropsynth.generators.drafts import Backdrop, Drafter
from cropsynth.models import shaper

SIZE, FLIP = (240, 160), [1, 0, 2]
SEEDS = st.integers(0, 2**31)


def dotted(random):
    """A red keypoint left of a green one, which swap in a mirror, and a missing one."""
    corner = random.uniform(10, (150, 80))
    points = corner + random.uniform([[10, 10], [45, 10]], [[20, 50], [55, 50]])
    x, y = np.meshgrid(np.arange(SIZE[0]) + 0.5, np.arange(SIZE[1]) + 0.5)
    dots = [255 * np.exp(-((x - a) ** 2 + (y - b) ** 2) / 12) for a, b in points]
    keypoints = [[[*points[0], 2], [*points[1], 1], [0, 0, 0]]]
    pixels = np.dstack([*dots, 0 * x]).round().astype(np.uint8)
    return pixels, Objects.of([*corner, *np.add(corner, (65, 60))], keypoints=keypoints)


def patched(random):
    angles = np.arange(7) * 2 * np.pi / 7
    outline = random.uniform(50, (190, 110)) + np.c_[
        np.cos(angles), np.sin(angles)
    ] * random.uniform(15, 35, (7, 1))
    pixels = np.zeros((*SIZE[::-1], 3), np.uint8)
    pixels[..., 2] = 255 * fill([outline], SIZE)
    return pixels, Objects.of([*outline.min(0), *outline.max(0)], polygons=[[outline]])


def assert_on_dots(pixels, keypoints):
    """The dot that a keypoint is on tells which it was: hidden is green, visible red."""
    assert keypoints[2].tolist()[2] == 0
    for x, y, state in keypoints[keypoints[:, 2] > 0]:
        if 3 < x < pixels.shape[1] - 3 and 3 < y < len(pixels) - 3:
            colour = cv2.getRectSubPix(pixels, (1, 1), (x - 0.5, y - 0.5))[0, 0]
            assert colour[2 - int(state)] > 200
    if keypoints[:2, 2].all():
        assert keypoints[0, 0] < keypoints[1, 0]


def assert_on_patch(pixels, outlines):
    mask, blue = fill(outlines, geometry.size_of(pixels)) > 0, pixels[..., 2] > 127
    assert not cv2.erode((mask ^ blue).astype(np.uint8), np.ones((3, 3)), borderValue=0).any()


@given(SEEDS, st.floats(0.8, 2))
def test_through_a_training_crop(seed, zoom):
    random = np.random.default_rng(seed)
    crop, objects = augment.random_crop(*dotted(random), zoom, 96, random, FLIP)
    for keypoints in objects.keypoints:
        assert_on_dots(crop, keypoints)
        assert (keypoints[:, :2] >= 0).all() and (keypoints[:, :2] <= 96).all()
    crop, objects = augment.random_crop(*patched(random), zoom, 96, random)
    for outlines in objects.polygons:
        assert_on_patch(crop, outlines)


@given(SEEDS)
def test_through_a_top_down_crop(seed):
    random = np.random.default_rng(seed)
    crop, keypoints = shaper.training_example(*dotted(random), (96, 128), FLIP, random)
    assert_on_dots(crop, keypoints * (96, 128, 1))
    crop, mask = shaper.training_example(*patched(random), (64, 64), [], random)
    assert (mask != (crop[..., 2] > 127)).mean() < 0.03


@given(SEEDS, st.sampled_from([dotted, patched]))
def test_through_a_draft(seed, draw):
    random = np.random.default_rng(seed)
    pixels, objects = draw(random)
    with tempfile.TemporaryDirectory() as folder:
        write_image(path := Path(folder, "a.png"), pixels)
        source = Dataset([frame := Sample(path, SIZE, objects)], ["a"], list("abc"), FLIP)
        corners = random.uniform(-10, (190, 110), (5, 2))
        drafter = Drafter([backdrop := Backdrop(frame, Objects.of())], source, 240)
        draft = drafter.draft(backdrop, Objects.of(np.hstack([corners, corners + 60])), random)
    if draw is patched:
        assert_on_patch(draft.pixels, sum(draft.objects.polygons, ()))
    else:
        assert_on_dots(draft.pixels, draft.objects.keypoints[-1])


@given(SEEDS)
def test_cutting_a_mask_keeps_what_is_inside(seed):
    random = np.random.default_rng(seed)
    _, objects = patched(random)
    size = tuple(random.integers(40, SIZE).tolist())
    inside = sum(cut(objects, size).polygons, ())
    assert_on_patch(np.dstack([255 * fill(objects.polygons[0], size)] * 3), inside)
    assert all((outline <= np.add(size, 1e-9)).all() for outline in inside)


def test_what_is_painted_over_becomes_hidden_or_leaves_the_mask():
    cover = np.ones((10, 10), bool)
    shoot = Objects.of([0, 0, 20, 20], keypoints=[[[5, 5, 2], [15, 15, 2], [0, 0, 0]]])
    assert occlude(shoot, cover, (0, 0)).keypoints[0, :, 2].tolist() == [1, 2, 0]
    bar = Objects.of([0, 0, 30, 10], polygons=[[[[0, 0], [30, 0], [30, 10], [0, 10]]]])
    assert occlude(bar, cover, (20, 0)).boxes.tolist() == [[0, 0, 20, 10]]


@given(SEEDS, st.sampled_from([dotted, patched]), st.permutations(["coco", "yolo"]))
def test_round_trips_keep_a_tenth_of_a_pixel(seed, draw, formats):
    pixels, objects = draw(np.random.default_rng(seed))
    names = (list("abc"), FLIP) if draw is dotted else ()
    with tempfile.TemporaryDirectory() as folder:
        write_image(path := Path(folder, "a.png"), pixels)
        dataset = Dataset([Sample(path, SIZE, objects)], ["a"], *names)
        for name in formats:
            write_dataset(dataset, Path(folder, name), [name])
            dataset = read_dataset(Path(folder, name))
    back = dataset.samples[0].objects
    for ours, theirs in (
        (back.boxes, objects.boxes),
        (back.keypoints, objects.keypoints),
        (back.polygons, objects.polygons),
    ):
        np.testing.assert_allclose(ours, theirs, atol=0.1)
    assert dataset.flip_idx == (FLIP if names else [])


@given(st.integers(1, 3000), st.integers(1, 3000), st.integers(200, 1300))
def test_each_point_is_in_the_core_of_one_tile(width, height, side):
    points = np.random.default_rng(0).uniform(0, (width, height), (50, 2))
    counts = np.zeros(50)
    for tile, core in geometry.tiles((width, height), side, 128):
        own = ((core[:2] <= points) & (points < core[2:])).all(1)
        assert ((tile[:2] <= points) & (points <= tile[2:]))[own].all()
        assert (tile[2:] - tile[:2] <= side).all()
        counts += own
    assert counts == pytest.approx(1)
