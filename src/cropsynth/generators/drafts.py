"""Drafts: target frames whose doubtful objects are erased, with confident ones pasted at a layout."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from cropsynth.data import augment, geometry
from cropsynth.data.types import Array, Objects, Pixels, Sample

MARGIN = 1.3
"""A pasted patch is this much larger than its box, and fades out across the extra."""
MOST_COVERED = 0.3
MOST_STRETCH = 1.3
PASTED_SHARE = 0.6
DONOR_CHOICES, FILL_TRIES = 12, 40


@dataclass(frozen=True, eq=False)
class Draft:
    pixels: Pixels
    objects: Objects
    seams: Array
    """(H, W) float32 from 0 to 1: where patches meet their surroundings."""


@dataclass(frozen=True, eq=False)
class Backdrop:
    """A target frame whose objects are the teacher's confident ones."""

    frame: Sample
    doubtful: Objects


class Drafter:
    """Makes drafts at a longer side of `side`."""

    def __init__(self, backdrops: Sequence[Backdrop], source: Sequence[Sample], side: int) -> None:
        self.backdrops, self.side = backdrops, side
        self._load = lru_cache(256)(lambda sample: augment.load_fitted(sample, side))
        # Source objects stand in for a class of which the teacher found nothing.
        self._donors = _donors(source, side) | _donors([b.frame for b in backdrops], side)

    def draft(self, backdrop: Backdrop, layout: Objects, random: np.random.Generator) -> Draft:
        """`layout` is in the pixels of the draft. Boxes that would hide an object are left out."""
        pixels, objects = self._load(backdrop.frame)
        size = geometry.size_of(pixels)
        doubtful = geometry.rescale(backdrop.doubtful, backdrop.frame.size, size)
        if random.random() < 0.5:
            pixels = cv2.flip(pixels, 1)
            objects, doubtful = (geometry.mirror(o, size[0]) for o in (objects, doubtful))
        canvas, seams = pixels.copy(), np.zeros(pixels.shape[:2], np.float32)

        for box in doubtful.boxes:
            fill = _empty_place(box, Objects.join([objects, doubtful]), size, random)
            _paste(canvas, seams, box, pixels, fill, bool(random.integers(2)))
        for box in objects.boxes:  # Erasing must not bite into the objects that stay.
            part = geometry.window(box, size)
            canvas[part], seams[part] = pixels[part], 0

        for index in random.permutation(len(layout))[: round(PASTED_SHARE * len(layout) + 0.1)]:
            if (label := int(layout.classes[index])) not in self._donors:
                continue
            donor, donor_box = self._choose(label, layout.sizes[index], random)
            sides = donor_box[2:] - donor_box[:2]
            zoom = np.clip(
                np.sqrt(layout.areas[index] / sides.prod()), 1 / MOST_STRETCH, MOST_STRETCH
            )
            centre = layout.centres[index]
            box = np.hstack([centre - sides * zoom / 2, centre + sides * zoom / 2])
            new = geometry.clip(Objects.of([box], [label]), size, least=0.6)
            if not len(new) or _hides(new, objects):
                continue
            _paste(canvas, seams, box, self._load(donor)[0], donor_box, bool(random.integers(2)))
            objects = Objects.join([objects, new])
        return Draft(canvas, objects, seams)

    def _choose(
        self, label: int, sides: Array, random: np.random.Generator
    ) -> tuple[Sample, Array]:
        """Of a few objects of the class, the one nearest in shape to `sides`."""
        donors = self._donors[label]
        few = [donors[i] for i in random.integers(len(donors), size=DONOR_CHOICES)]
        return min(few, key=lambda d: float(np.abs(np.log((d[1][2:] - d[1][:2]) / sides)).sum()))


def _donors(samples: Sequence[Sample], side: int) -> dict[int, list[tuple[Sample, Array]]]:
    """For each class, the objects to copy. A neighbour would come along without a label, so
    objects that stand alone and away from the image's edge are used where there are any."""
    every: dict[int, list[tuple[Sample, Array]]] = {}
    alone: dict[int, list[tuple[Sample, Array]]] = {}
    for sample in samples:
        size = augment.fitted(sample.size, side)
        objects = geometry.rescale(sample.objects[~sample.objects.crowd], sample.size, size)
        shared = geometry.intersections(objects, objects).sum(1) / objects.areas.clip(1e-9) - 1
        inside = (objects.boxes[:, :2] > 1).all(1) & (
            objects.boxes[:, 2:] < np.subtract(size, 1)
        ).all(1)
        for box, label, clear in zip(
            objects.boxes, objects.classes, inside & (shared < 0.2), strict=True
        ):
            for pool in (every, alone) if clear else (every,):
                pool.setdefault(int(label), []).append((sample, box))
    return every | alone


def _hides(new: Objects, objects: Objects) -> bool:
    patch = Objects.of(geometry.grow(new.boxes, (1 + MARGIN) / 2))
    return bool(
        (geometry.covered(objects, patch) > MOST_COVERED).any()
        or geometry.covered(new, objects)[0] > MOST_COVERED
    )


def _empty_place(
    box: Array, taken: Objects, size: tuple[int, int], random: np.random.Generator
) -> Array:
    """A box of the same size, as near as may be, that holds as little of any object as may be."""
    sides = box[2:] - box[:2]
    shifts = random.normal(size=(FILL_TRIES, 2)) * sides * np.linspace(1, 4, FILL_TRIES)[:, None]
    corners = (box[:2] + shifts).clip(0, np.maximum(size - sides, 0))
    places = np.hstack([corners, corners + sides])
    return np.asarray(
        places[geometry.covered(Objects.of(geometry.grow(places, MARGIN)), taken).argmin()]
    )


def _paste(
    canvas: Pixels, seams: Array, box: Array, donor: Pixels, donor_box: Array, mirrored: bool
) -> None:
    """Blend `donor_box` of `donor` into `box` of `canvas`, and mark the seam."""
    rows, columns = part = geometry.window(geometry.grow(box, MARGIN), geometry.size_of(canvas))
    # From -1 to 1 across the box, at pixel centres.
    u, v = np.meshgrid(
        (np.arange(columns.start, columns.stop) + 0.5 - box[0]) / (box[2] - box[0]) * 2 - 1,
        (np.arange(rows.start, rows.stop) + 0.5 - box[1]) / (box[3] - box[1]) * 2 - 1,
    )
    x = donor_box[0] + ((-u if mirrored else u) + 1) / 2 * (donor_box[2] - donor_box[0]) - 0.5
    y = donor_box[1] + (v + 1) / 2 * (donor_box[3] - donor_box[1]) - 0.5
    patch = cv2.remap(
        donor,
        x.astype(np.float32),
        y.astype(np.float32),
        cv2.INTER_CUBIC,
        borderMode=cv2.BORDER_REFLECT,
    )
    radius = (u**4 + v**4) ** 0.25  # A rounded square: few objects reach their box's corners.
    alpha = ((MARGIN - radius) / (MARGIN - 1)).clip(0, 1).astype(np.float32)
    canvas[part] = cv2.blendLinear(patch, canvas[part], alpha, 1 - alpha)
    seams[part] = np.maximum(seams[part] * (1 - alpha), 4 * alpha * (1 - alpha))
