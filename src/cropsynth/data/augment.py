"""Random training crops, whose labels follow their pixels."""

from collections.abc import Callable, Sequence
from functools import lru_cache

import cv2
import numpy as np

from cropsynth.data import geometry
from cropsynth.data.images import read_image
from cropsynth.data.shapes import cut
from cropsynth.data.types import Array, Objects, Pixels, Sample, Size

CACHE_BYTES = 600_000_000
VISIBLE_SHARE = 0.3


def fitted(size: Size, side: int) -> Size:
    """`size` with its longer side made `side`."""
    return geometry.scaled(size, side / max(size))


def load_fitted(sample: Sample, side: int) -> tuple[Pixels, Objects]:
    """A sample's pixels and labels with the longer side made `side`."""
    size = fitted(sample.size, side)
    pixels = geometry.resize(read_image(sample.path), size)
    return pixels, geometry.rescale(sample.objects, sample.size, size)


def cached_loader(samples: Sequence[Sample], side: int) -> Callable[[int], tuple[Pixels, Objects]]:
    """Load samples by index, at most `side` long, keeping a bounded amount in memory."""
    largest = max(np.prod(fitted(s.size, min(side, max(s.size)))) for s in samples)

    @lru_cache(max(1, int(CACHE_BYTES // (3 * largest))))
    def load(index: int) -> tuple[Pixels, Objects]:
        return load_fitted(samples[index], min(side, max(samples[index].size)))

    return load


def relative_objects(samples: Sequence[Sample]) -> Objects:
    """Every object but the crowds, in shares of its image's longer side."""
    objects = Objects.join([geometry.move(s.objects, 1 / max(s.size)) for s in samples])
    return objects[~objects.crowd]


def relative_side(samples: Sequence[Sample]) -> float:
    """The typical object's size as a share of its image's longer side."""
    return geometry.typical_side(relative_objects(samples))


def cache_size(side: int) -> int:
    """How many images with this longer side may wait in memory."""
    return max(2, CACHE_BYTES // (2 * side**2))


def working_side(relative: float, object_pixels: float, limits: tuple[int, int]) -> int:
    """The longer side at which a typical object is `object_pixels` across."""
    return int(np.clip(round(object_pixels / relative), *limits))


def crop_origin(
    objects: Objects, size: Size, extent: Array, random: np.random.Generator, near_object: float
) -> Array:
    """The top-left corner of a crop that lies near an object with probability `near_object`."""
    centre = random.random(2) * size
    if len(objects) and random.random() < near_object:
        centre = random.choice(objects.centres) + random.uniform(-0.4, 0.4, 2) * extent
    return np.asarray((centre - extent / 2).clip(0, np.maximum(size - extent, 0)), int)


def random_crop(
    pixels: Pixels,
    objects: Objects,
    zoom: float,
    side: int,
    random: np.random.Generator,
    flip_idx: Sequence[int] = (),
) -> tuple[Pixels, Objects]:
    """A square crop of the image enlarged by `zoom`, slightly stretched, perhaps mirrored."""
    size = geometry.size_of(pixels)
    zooms = zoom * np.exp(random.uniform(-0.12, 0.12) * np.array([1, -1]))
    extent = np.round(side / zooms).clip(1, size).astype(int)
    origin = crop_origin(objects, size, extent, random, near_object=0.75)
    width, height = np.round(extent * zooms).clip(1, side).astype(int).tolist()
    part = pixels[geometry.window(np.hstack([origin, origin + extent]), size)]
    crop = geometry.pad(geometry.resize(part, (width, height)), (side, side))

    zooms = np.array([width, height]) / extent
    objects = geometry.move(objects, zooms, -origin * zooms)
    objects = cut(objects, (width, height), VISIBLE_SHARE)
    if random.random() < 0.5:
        return cv2.flip(crop, 1), geometry.mirror(objects, side, flip_idx)
    return crop, objects


def jitter_sharpness(pixels: Pixels, random: np.random.Generator) -> Pixels:
    """Blur or sharpen. Enlarged crops are soft, and a network would read size from that."""
    amount = random.uniform(-0.7, 1.5)
    return cv2.addWeighted(pixels, 1 + amount, cv2.GaussianBlur(pixels, (5, 5), 1), -amount, 0)


def jitter_colour(pixels: Pixels, strength: float, random: np.random.Generator) -> Pixels:
    """Change gamma, exposure, white balance and saturation."""
    gamma, gain, saturation = random.uniform(-1, 1, 3) * strength * (0.6, 0.35, 0.6)
    balance = random.uniform(-0.15, 0.15, 3) * strength
    curve = np.linspace(0, 1, 256)[:, None] ** np.exp(gamma) * np.exp(gain + balance)
    pixels = cv2.LUT(pixels, (curve.clip(0, 1) * 255).round().astype(np.uint8)[None])
    return cv2.transform(pixels, (1 + saturation) * np.eye(3) - saturation / 3)
