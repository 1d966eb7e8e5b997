"""Drafts: target frames with doubtful objects erased, and confident ones pasted at a layout."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from cropsynth.data import augment, geometry
from cropsynth.data.shapes import cut, occlude, refit
from cropsynth.data.types import Array, Dataset, Objects, Pixels, Sample
from cropsynth.generators.patches import MARGIN, paste, surroundings

MOST_COVERED = 0.35
MOST_STRETCH = 1.3
DONOR_CHOICES, FILL_CHOICES = 16, 60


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


@dataclass(frozen=True, eq=False)
class _Donor:
    sample: Sample
    one: Objects
    traits: tuple[Array, int, Array]
    """Its sides, its number of keypoints, and its surroundings."""


class Drafter:
    """Makes drafts whose longer side is `side`."""

    def __init__(self, backdrops: Sequence[Backdrop], source: Dataset, side: int) -> None:
        self.backdrops, self.side, self._flip_idx = backdrops, side, source.flip_idx
        self._load = lru_cache(augment.cache_size(side))(
            lambda sample: augment.load_fitted(sample, side)
        )
        self._donors = self._find_donors(list(dict.fromkeys(b.frame for b in backdrops)))
        # Source objects stand in for a class of which the teacher found nothing.
        lacking = [
            s for s in source.samples if set(s.objects.classes.tolist()) - self._donors.keys()
        ]
        self._donors = self._find_donors(lacking) | self._donors

    def draft(self, backdrop: Backdrop, layout: Objects, random: np.random.Generator) -> Draft:
        """`layout` is in the pixels of the draft. Boxes that would hide an object are left out."""
        pixels, objects = self._load(backdrop.frame)
        size = geometry.size_of(pixels)
        doubtful = geometry.rescale(backdrop.doubtful, backdrop.frame.size, size)
        if random.random() < 0.5:
            pixels = cv2.flip(pixels, 1)
            objects, doubtful = (
                geometry.mirror(o, size[0], self._flip_idx) for o in (objects, doubtful)
            )
        canvas, seams = _erase(pixels, doubtful, objects, random)

        for index in random.permutation(len(layout)):
            if (label := int(layout.classes[index])) not in self._donors:
                continue
            donor = self._choose(label, canvas, layout[[index]], random)
            sides, mirrored = donor.one.sizes[0], random.random() < 0.5
            zoom = np.sqrt(layout.areas[index] / sides.prod()).clip(1 / MOST_STRETCH, MOST_STRETCH)
            box = np.tile(layout.centres[index], 2) + np.hstack([-sides, sides]) * zoom / 2
            new = cut(refit(donor.one, box, mirrored, self._flip_idx), size, least=0.6)
            if len(new) and not _hides(new, objects):
                origin = self._load(donor.sample)[0], donor.one.boxes[0]
                cover = paste(canvas, seams, box, *origin, mirrored, new.polygons[0])
                objects = Objects.join([occlude(objects, *cover), new])
        return Draft(canvas, objects, seams)

    def _choose(
        self, label: int, canvas: Pixels, wanted: Objects, random: np.random.Generator
    ) -> _Donor:
        """Of a few objects of the class, the one that best fits in shape and surroundings."""
        around, donors = surroundings(canvas, wanted.boxes[0]), self._donors[label]
        few: list[_Donor] = [
            donors[i] for i in random.integers(len(donors), size=DONOR_CHOICES).tolist()
        ]
        sides, counts, rings = map(np.array, zip(*(donor.traits for donor in few), strict=True))
        misfit = np.abs(np.log(sides / wanted.sizes)).sum(1)
        misfit += 0.2 * np.abs(counts - np.count_nonzero(wanted.keypoints[..., 2]))
        misfit += 4 * np.abs(rings - around).mean((1, 2))
        return few[int(misfit.argmin())]

    def _find_donors(self, samples: Sequence[Sample]) -> dict[int, list[_Donor]]:
        """For each class, the surer half of the objects that are whole and stand alone.

        A neighbour would come along without a label. A class with no such object uses any.
        """
        found: dict[int, list[tuple[bool, _Donor]]] = {}
        for sample in samples:
            pixels, objects = self._load(sample)
            objects = objects[~objects.crowd]
            shared = geometry.intersections(objects, objects).sum(1) / objects.areas - 1
            far_edge = np.subtract(geometry.size_of(pixels), 1)
            whole = np.all((objects.boxes[:, :2] > 1) & (objects.boxes[:, 2:] < far_edge), axis=1)
            for i, box in enumerate(objects.boxes):
                one, nodes = objects[[i]], int(np.count_nonzero(objects.keypoints[i, :, 2]))
                donor = _Donor(sample, one, (one.sizes[0], nodes, surroundings(pixels, box)))
                entry = (whole[i] and shared[i] < 0.2, donor)
                found.setdefault(int(objects.classes[i]), []).append(entry)
        donors = {}
        for label, entries in found.items():
            usable = [donor for alone, donor in entries if alone] or [donor for _, donor in entries]
            least = np.median([donor.one.scores for donor in usable])
            donors[label] = [donor for donor in usable if donor.one.scores[0] >= least]
        return donors


def _hides(new: Objects, objects: Objects) -> bool:
    patch = Objects.of(geometry.grow(new.boxes, (1 + MARGIN) / 2))
    return bool(
        (geometry.covered(objects, patch) > MOST_COVERED).any()
        or geometry.covered(new, objects)[0] > MOST_COVERED
    )


def _erase(
    pixels: Pixels, doubtful: Objects, kept: Objects, random: np.random.Generator
) -> tuple[Pixels, Array]:
    """Cover each doubtful object with background from nearby. Gives the picture and its seams."""
    canvas, seams = pixels.copy(), np.zeros(pixels.shape[:2], np.float32)
    size, taken = geometry.size_of(pixels), Objects.join([kept, doubtful])
    # A doubtful box that lies mostly on a kept object is a second guess at that object.
    erased = doubtful[geometry.covered(doubtful, kept) < MOST_COVERED]
    for box, sides in zip(erased.boxes, erased.sizes, strict=True):
        shifts = random.normal(size=(FILL_CHOICES, 2)) * sides * 3
        corners = (box[:2] + shifts).clip(0, np.maximum(size - sides, 0))
        places = np.hstack([corners, corners + sides])
        occupied = geometry.covered(Objects.of(geometry.grow(places, MARGIN)), taken)
        around = surroundings(pixels, box)
        misfit = [np.abs(surroundings(pixels, place) - around).mean() for place in places]
        paste(canvas, seams, box, pixels, places[(2 * occupied + misfit).argmin()])
    reach = Objects.of(geometry.grow(erased.boxes, MARGIN))
    for box in kept.boxes[geometry.covered(kept, reach) > 0]:
        paste(canvas, seams, box, pixels, box)  # Erasing must not bite into what stays.
    return canvas, seams * (canvas != pixels).any(2)
