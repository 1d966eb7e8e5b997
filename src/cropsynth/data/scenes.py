"""Drawn vines by night and by day, with exact labels: the data for `demo` and for tests."""

from pathlib import Path

import cv2
import numpy as np

from cropsynth.data import geometry
from cropsynth.data.images import write_image
from cropsynth.data.types import Array, Dataset, Objects, Pixels, Sample
from cropsynth.data.yolo import write_yolo

WIDTH, HEIGHT = 256, 192
OVER = 2  # Drawn at twice the size, for smooth edges.
HORIZON = 0.72


def draw_scene(day: bool, random: np.random.Generator) -> tuple[Pixels, Objects]:
    """By day the fruit is darker, riper and nearer, and there is sky and soil behind it."""
    size = (WIDTH * OVER, HEIGHT * OVER)
    top, bottom = ((150, 200, 245), (175, 140, 100)) if day else ((6, 6, 12), (14, 12, 12))
    sky = np.arange(size[1])[:, None, None] < HORIZON * size[1]
    grain = cv2.resize(random.normal(1, 0.07, (40, 30)), size)[..., None]
    canvas = np.where(sky, top, bottom * grain).clip(0, 255).astype(np.uint8)
    for x in random.integers(size[0], size=2).tolist():
        cv2.line(canvas, (x, size[1]), (x + int(random.integers(-20, 20)), 100), (85, 60, 45), 12)
    leaf = (85, 150, 45) if day else (95, 110, 90)
    for _ in range(170):
        _leaf(canvas, random.random(2) * size * (1, HORIZON - 0.04), leaf, random)

    objects = Objects.of()
    for _ in range(random.integers(3, 8)):
        radius = random.uniform(5, 7) * (1.3 if day else 1)
        berries = _berries(random.uniform((0.08, 0.15), (0.92, 0.55)) * size, radius, random)
        new = Objects.of([*(berries.min(0) - radius), *(berries.max(0) + radius)])
        if geometry.covered(new, objects)[0] > 0:
            continue
        objects = Objects.join([objects, new])
        colour = np.multiply((75, 35, 80) if day else (125, 150, 205), random.uniform(0.85, 1.15))
        for centre in random.permutation(berries):
            for shrink, shade in ((1, 0.55), (0.78, 1), (0.3, 1.45)):
                at = (centre - (1 - shrink) * radius / 2).round().astype(int).tolist()
                cv2.circle(
                    canvas, at, round(radius * shrink), (colour * shade).tolist(), cv2.FILLED
                )

    light = geometry.resize(canvas, (WIDTH, HEIGHT)).astype(float)
    if not day:
        x, y = np.meshgrid(np.linspace(-1, 1, WIDTH), np.linspace(-0.8, 1.2, HEIGHT))
        light *= (0.25 + 0.75 * np.exp(-((x - random.uniform(-0.3, 0.3)) ** 2 + y**2)))[..., None]
    pixels = (light + random.normal(0, 2, light.shape)).clip(0, 255).astype(np.uint8)
    return pixels, geometry.clip(geometry.move(objects, 1 / OVER), (WIDTH, HEIGHT))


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


def draw_dataset(folder: Path, count: int, day: bool, seed: int, *, labels: bool = True) -> Dataset:
    """Draw scenes into `folder/images`, as a YOLO dataset unless `labels` is off."""
    random, samples = np.random.default_rng(seed), []
    for number in range(count):
        pixels, objects = draw_scene(day, random)
        path = folder / "images" / f"{'day' if day else 'night'}_{number:03d}.jpg"
        write_image(path, pixels)
        samples.append(Sample(path, (WIDTH, HEIGHT), objects))
    dataset = Dataset(samples, ["bunch"])
    if labels:
        write_yolo(dataset, folder)
    return dataset
