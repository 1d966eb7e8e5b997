"""Layouts: the source's, varied and fitted to the target's scale."""

from collections.abc import Sequence

import numpy as np

from cropsynth.data import geometry
from cropsynth.data.types import Objects, Sample, Size

ZOOM_RANGE, SHIFT, JITTER = 0.2, (0.25, 0.08), 0.15
VISIBLE_SHARE = 0.6


def vary_layout(
    source: Sequence[Sample], size: Size, scale: float, random: np.random.Generator
) -> Objects:
    """The boxes of one source image on a canvas of `size`: mirrored, zoomed, shifted and shaken.

    `scale` is the target's object size over the source's, each as a share of its image. The zoom
    is about the middle of the objects, so a band of fruit stays at its height.
    """
    sample = source[int(random.integers(len(source)))]
    objects = sample.objects[~sample.objects.crowd].boxes_only()
    if not len(objects):
        return objects
    if random.random() < 0.5:
        objects = geometry.mirror(objects, sample.size[0])
    zoom = scale * max(size) / max(sample.size) * np.exp(random.uniform(-ZOOM_RANGE, ZOOM_RANGE))
    middle = objects.centres.mean(0)
    goal = (middle / sample.size + random.uniform(-1, 1, 2) * SHIFT) * size
    objects = geometry.move(objects, zoom, goal - middle * zoom)
    shake = random.uniform(-JITTER, JITTER, (len(objects), 2)) * objects.sizes
    objects = Objects.of(objects.boxes + np.tile(shake, 2), objects.classes)
    return geometry.clip(objects, size, VISIBLE_SHARE)
