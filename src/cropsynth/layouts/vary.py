"""Drawing a layout from a pool of labelled images, at the target's scale."""

from dataclasses import dataclass

import numpy as np

from cropsynth.data import geometry
from cropsynth.data.shapes import cut
from cropsynth.data.types import Dataset, Objects, Size

ZOOM_RANGE, SHIFT, JITTER = 0.2, (0.25, 0.08), 0.15
VISIBLE_SHARE = 0.6


@dataclass(frozen=True)
class Layouts:
    pool: Dataset
    """With the source's classes and task. Its images are never read."""
    varied: bool = True
    zoom: float = 1.0
    """Brings the pool's objects to the source's size."""

    def draw(self, size: Size, scale: float, random: np.random.Generator) -> Objects:
        """The labels of one image on a canvas of `size`: mirrored, zoomed, shifted and shaken.

        `scale` is the target's object size over the source's, each as a share of its image. The
        zoom is about the middle of the objects, so a band of fruit stays at its height.
        """
        sample = self.pool.samples[int(random.integers(len(self.pool)))]
        objects = sample.objects[~sample.objects.crowd]
        if not self.varied or not len(objects):
            return geometry.rescale(objects, sample.size, size)
        if random.random() < 0.5:
            objects = geometry.mirror(objects, sample.size[0], self.pool.flip_idx)
        zoom = self.zoom * scale * max(size) / max(sample.size)
        zoom *= np.exp(random.uniform(-ZOOM_RANGE, ZOOM_RANGE))
        middle = objects.centres.mean(0)
        goal = (middle / sample.size + random.uniform(-1, 1, 2) * SHIFT) * size
        shakes = random.uniform(-JITTER, JITTER, (len(objects), 2)) * objects.sizes * zoom
        moved = [
            geometry.move(objects[[i]], zoom, goal - middle * zoom + shake)
            for i, shake in enumerate(shakes)
        ]
        return cut(Objects.join(moved), size, VISIBLE_SHARE)
