"""Drawn vines by night and by day, with exact labels: the data for `demo` and for tests."""

from pathlib import Path

import cv2
import numpy as np

from cropsynth.data import geometry
from cropsynth.data.images import write_image
from cropsynth.data.masks import mask_outlines
from cropsynth.data.shapes import VISIBLE, cut
from cropsynth.data.types import Array, Dataset, Objects, Pixels, Sample, Task
from cropsynth.data.yolo import write_yolo

WIDTH, HEIGHT = 256, 192
OVER = 2  # Drawn at twice the size, for smooth edges.
HORIZON = 0.72
NODES = 10


def draw_scene(
    day: bool, random: np.random.Generator, task: Task = "boxes"
) -> tuple[Pixels, Objects]:
    """Bunches or, for keypoints, shoots. By day they are darker and nearer, before sky and soil."""
    size = (WIDTH * OVER, HEIGHT * OVER)
    top, bottom = ((150, 200, 245), (175, 140, 100)) if day else ((6, 6, 12), (14, 12, 12))
    sky = np.arange(size[1])[:, None, None] < HORIZON * size[1]
    grain = cv2.resize(random.normal(1, 0.07, (40, 30)), size)[..., None]
    canvas = np.where(sky, top, bottom * grain).clip(0, 255).astype(np.uint8)
    for x in random.integers(size[0], size=2).tolist():
        cv2.line(canvas, (x, size[1]), (x + int(random.integers(-20, 20)), 100), (85, 60, 45), 12)
    leaf = (85, 150, 45) if day else (75, 80, 75)
    for _ in range(130 if day else 170):
        _leaf(canvas, random.random(2) * size * (1, HORIZON - 0.04), leaf, random)

    objects = Objects.of()
    for _ in range(random.integers(3, 8)):
        draw = _shoot if task == "keypoints" else _bunch
        objects = Objects.join([objects, draw(canvas, objects, day, random)])
    if task == "boxes":
        objects = objects.boxes_only()

    light = geometry.resize(canvas, (WIDTH, HEIGHT)).astype(float)
    if not day:
        x, y = np.meshgrid(np.linspace(-1, 1, WIDTH), np.linspace(-0.8, 1.2, HEIGHT))
        light *= (0.25 + 0.75 * np.exp(-((x - random.uniform(-0.3, 0.3)) ** 2 + y**2)))[..., None]
    pixels = (light + random.normal(0, 2, light.shape)).clip(0, 255).astype(np.uint8)
    return pixels, cut(geometry.move(objects, 1 / OVER), (WIDTH, HEIGHT))


def _bunch(canvas: Pixels, others: Objects, day: bool, random: np.random.Generator) -> Objects:
    """Draw a bunch and give its labels, unless it would touch one of the `others`."""
    radius = random.uniform(5, 7) * (1.3 if day else 1)
    stalk = random.uniform((0.08, 0.15), (0.92, 0.55)) * geometry.size_of(canvas)
    berries = _berries(stalk, radius, random)
    new = Objects.of([*(berries.min(0) - radius), *(berries.max(0) + radius)])
    if geometry.covered(new, others)[0] > 0:
        return Objects.of()
    mask = np.zeros(canvas.shape[:2], np.uint8)
    colour = np.multiply((60, 28, 68) if day else (160, 195, 240), random.uniform(0.85, 1.15))
    for centre in random.permutation(berries):
        # A lamp beside the camera casts no shadows, so at night the berries run together.
        for shrink, shade in zip(
            (1, 0.78, 0.3), (0.55, 1, 1.45) if day else (1, 1, 1), strict=True
        ):
            at = (centre - (1 - shrink) * radius / 2).round().astype(int).tolist()
            cv2.circle(canvas, at, round(radius * shrink), (colour * shade).tolist(), cv2.FILLED)
            cv2.circle(mask, at, round(radius * shrink), 1, cv2.FILLED)
    return Objects.of(
        new.boxes,
        polygons=[
            mask_outlines(cv2.morphologyEx(mask, cv2.MORPH_CLOSE, np.ones((7, 7), np.uint8)))
        ],
    )


def _shoot(canvas: Pixels, others: Objects, day: bool, random: np.random.Generator) -> Objects:
    """As `_bunch`: a shoot that grows upwards, with 4 to 10 nodes that each bear a small leaf."""
    count, unit = int(random.integers(4, NODES + 1)), 1.3 if day else 1.0
    turns = random.normal(0, 0.25) + random.normal(0, 0.13, count - 1).cumsum()
    lengths = unit * random.uniform(17, 24) * random.uniform(0.85, 1.15, count - 1)
    steps = np.stack([np.sin(turns), -np.cos(turns)], 1) * lengths[:, None]
    base = random.uniform((0.1, 0.66), (0.9, 0.76)) * geometry.size_of(canvas)
    nodes = (base + np.vstack([[0, 0], steps.cumsum(0)])).round().astype(np.int32)
    sides = np.resize(random.permutation([-1, 1]), count)
    leaves = nodes + np.stack([sides * 14, np.full(count, -4)], 1) * unit
    extent = np.vstack([nodes, leaves])
    new = Objects.of([*(extent.min(0) - 8 * unit), *(extent.max(0) + 8 * unit)])
    if geometry.covered(new, others)[0] > 0:
        return Objects.of()
    colour = np.multiply((120, 55, 40) if day else (185, 195, 170), random.uniform(0.85, 1.15))
    cv2.polylines(canvas, [nodes], False, colour.tolist(), round(4 * unit))
    for node, leaf, side in zip(nodes.tolist(), leaves.tolist(), sides.tolist(), strict=True):
        cv2.ellipse(canvas, (leaf, (15 * unit, 7 * unit), -20 * side), (colour * 0.8).tolist(), -1)
        cv2.circle(canvas, node, round(5.5 * unit), (colour * 0.6).tolist(), cv2.FILLED)
        cv2.circle(canvas, node, round(4 * unit), (colour * 1.2).tolist(), cv2.FILLED)
    keypoints = np.zeros((1, NODES, 3))
    keypoints[0, :count] = np.c_[nodes + 0.5, np.full(count, VISIBLE)]
    return Objects.of(new.boxes, keypoints=keypoints)


def _leaf(
    canvas: Pixels, centre: Array, colour: tuple[int, ...], random: np.random.Generator
) -> None:
    angles = np.linspace(0, 2 * np.pi, 30, endpoint=False)
    reach = random.uniform(16, 34) * (1 + 0.18 * np.cos(5 * angles) + 0.2 * np.cos(angles))
    angles += random.uniform(0, 2 * np.pi)
    outline = (centre + np.stack([np.cos(angles), np.sin(angles)], 1) * reach[:, None]).astype(
        np.int32
    )
    shade = np.multiply(colour, random.uniform(0.45, 1.35) * random.uniform(0.9, 1.1, 3))
    cv2.fillPoly(canvas, [outline], shade.tolist())
    for tip in outline[::6].tolist():
        cv2.line(canvas, centre.astype(int).tolist(), tip, (shade * 1.25).tolist(), 1)


def _berries(stalk: Array, radius: float, random: np.random.Generator) -> Array:
    """(N, 2): berry centres, in rows that narrow towards the tip."""
    widths = np.linspace(random.integers(4, 6), 1, random.integers(6, 9)).round().astype(int)
    grid = [(i - (width - 1) / 2, row) for row, width in enumerate(widths) for i in range(width)]
    return np.asarray(stalk + (grid + random.normal(0, 0.15, (len(grid), 2))) * radius * 1.5)


def draw_dataset(
    folder: Path, count: int, day: bool, seed: int, *, labels: bool = True, task: Task = "boxes"
) -> Dataset:
    """Draw scenes into `folder/images`, as a YOLO dataset unless `labels` is off."""
    random, samples = np.random.default_rng(seed), []
    for number in range(count):
        pixels, objects = draw_scene(day, random, task)
        path = folder / "images" / f"{'day' if day else 'night'}_{number:03d}.jpg"
        write_image(path, pixels)
        samples.append(Sample(path, (WIDTH, HEIGHT), objects))
    dataset = Dataset(samples, ["bunch"])
    if task == "keypoints":
        dataset = Dataset(samples, ["shoot"], [f"node_{i + 1}" for i in range(NODES)])
    if labels:
        write_yolo(dataset, folder)
    return dataset
