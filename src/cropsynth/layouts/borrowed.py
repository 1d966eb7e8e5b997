"""Layouts from another dataset: another crop's, or people's skeletons taken for shoots."""

from dataclasses import replace

import numpy as np

from cropsynth.data import augment, geometry
from cropsynth.data.shapes import chain, for_task, refit
from cropsynth.data.types import Array, Dataset, Objects
from cropsynth.errors import CropsynthError
from cropsynth.layouts.procedural import Shoots
from cropsynth.layouts.vary import Layouts

SPINE = ((15, 16), (13, 14), (11, 12), (5, 6), (0,))
"""In COCO's order of 17 keypoints: ankles, knees, hips, shoulders and nose."""
SHOOT_MARGIN = 0.06


def borrowed(other: Dataset, source: Dataset, seed: int) -> Layouts:
    """A class keeps its name if the source has it, and else becomes one of the source's.

    An object without the kind of label that the source has gets that of a source object.
    """
    random, task = np.random.default_rng(seed), source.task
    own = Objects.join([sample.objects for sample in source.samples])
    own = own[~own.crowd]
    shoots = Shoots.fitted(source) if task == "keypoints" else None
    people = len(other.keypoint_names) == 17 and other.keypoint_names[0] in ("nose", "point_1")

    def convert(one: Objects) -> Objects:
        name = other.names[one.classes[0]]
        label = source.names.index(name) if name in source.names else random.choice(own.classes)
        if shoots and one.keypoints.size:
            nodes = _spine(one.keypoints[0]) if people else chain(one.keypoints[0])
            if len(nodes) < 2:
                return Objects.of()
            if people or len(nodes) > shoots.capacity:
                nodes = _resample(nodes, random.choice(shoots.counts))
            one = shoots.label(nodes, SHOOT_MARGIN * one.sizes.max())
        elif shoots or (task == "masks" and not one.polygons[0]):
            one = refit(own[[int(random.integers(len(own)))]], one.boxes[0], False, [])
        return replace(for_task(one, task), classes=np.array([label]))

    samples = []
    for sample in other.samples:
        parts = [convert(sample.objects[[i]]) for i in np.flatnonzero(~sample.objects.crowd)]
        if len(objects := geometry.clip(Objects.join(parts), sample.size)):
            samples.append(replace(sample, objects=objects))
    if not samples:
        raise CropsynthError("no object in --layouts has two keypoints to make a shoot of")
    zoom = augment.relative_side(source.samples) / augment.relative_side(samples)
    return Layouts(source.with_samples(samples), zoom=zoom)


def _spine(keypoints: Array) -> Array:
    """From the feet to the head, as a shoot grows from its base."""
    joints = (chain(keypoints[list(pair)]) for pair in SPINE)
    return np.array([joint.mean(0) for joint in joints if len(joint)])


def _resample(nodes: Array, count: int) -> Array:
    along = np.r_[0, np.linalg.norm(np.diff(nodes, axis=0), axis=1).cumsum()]
    return np.stack([np.interp(np.linspace(0, along[-1], count), along, x) for x in nodes.T], 1)
