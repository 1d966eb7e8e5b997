"""Layouts from rules: clusters of fruit and shoots with nodes, with the source's statistics."""

from dataclasses import dataclass, replace

import numpy as np

from cropsynth.data import geometry
from cropsynth.data.augment import relative_objects
from cropsynth.data.shapes import VISIBLE, chain, cut
from cropsynth.data.types import Array, Dataset, Objects

LAYOUTS = 200
NEIGHBOUR = 1.5
"""Objects whose centres are within this many of their sides belong to one cluster."""


@dataclass(frozen=True)
class Shoots:
    """What the source's chains of keypoints are like. Lengths are shares of the longer side."""

    capacity: int
    counts: Array
    log_lengths: Array
    headings: Array
    turn: float
    margin: float

    @classmethod
    def fitted(cls, source: Dataset) -> "Shoots":
        objects = relative_objects(source.samples)
        objects = objects[objects.keypoints[..., 2].any(1)]
        chains = [chain(keypoints) for keypoints in objects.keypoints]
        steps = [np.diff(nodes, axis=0) @ (1, 1j) for nodes in chains]
        steps = [step[step != 0] for step in steps if step.any()] or [np.full(1, -0.01j)]
        turns = np.hstack([np.angle(step[1:] / step[:-1]) for step in steps])
        margins = (objects.sizes - [np.ptp(nodes, axis=0) for nodes in chains]) / 2
        return cls(
            len(source.keypoint_names),
            np.array(list(map(len, chains))),
            np.log(np.abs(np.hstack(steps))),
            np.angle([step[0] for step in steps]),
            float(np.sqrt(np.square(turns).sum() / max(len(turns), 1))),
            max(float(np.median(margins)), 1e-3),
        )

    def grow(self, random: np.random.Generator) -> Array:
        """(n, 2): the nodes of a new shoot."""
        count = random.choice(self.counts) - 1
        lengths = np.exp(random.normal(self.log_lengths.mean(), self.log_lengths.std(), count))
        headings = random.choice(self.headings) + random.normal(0, self.turn, count).cumsum()
        nodes = np.r_[0, (lengths * np.exp(1j * headings)).cumsum()]
        return np.stack([nodes.real, nodes.imag], 1)

    def label(self, nodes: Array, margin: float) -> Objects:
        keypoints = np.zeros((1, self.capacity, 3))
        keypoints[0, : len(nodes)] = np.c_[nodes, np.full(len(nodes), VISIBLE)]
        return Objects.of([*nodes.min(0) - margin, *nodes.max(0) + margin], keypoints=keypoints)


def _clustered_share(source: Dataset) -> float:
    """The share of objects that lie next to an earlier one."""
    near = []
    for objects in (sample.objects for sample in source.samples):
        gaps = np.linalg.norm(objects.centres[:, None] - objects.centres, axis=2)
        near.append(np.tril(gaps < NEIGHBOUR * np.sqrt(objects.areas), -1).any(1))
    return float(np.hstack(near).mean())


def procedural(source: Dataset, seed: int) -> Dataset:
    """Counts, classes, places, clustering, and log-normal sides or internodes follow the source."""
    random, task, real = np.random.default_rng(seed), source.task, relative_objects(source.samples)
    shoots = Shoots.fitted(source) if task == "keypoints" else None
    places = np.vstack([sample.objects.centres / sample.size for sample in source.samples])
    clustered = _clustered_share(source)

    def new_object(label: int) -> Objects:
        if shoots:
            return shoots.label(shoots.grow(random), shoots.margin)
        logs = np.log(real.sizes[real.classes == label])
        sides = np.exp(random.multivariate_normal(logs.mean(0), np.cov(logs.T, ddof=0)))
        angles = np.linspace(0, 2 * np.pi, 24, endpoint=False)
        ellipse = np.stack([np.cos(angles), np.sin(angles)], 1) * sides / 2
        return Objects.of([*-sides / 2, *sides / 2], polygons=[[ellipse] * (task == "masks")])

    samples = []
    for number in range(LAYOUTS):
        sample, parts = source.samples[number % len(source)], list[Objects]()
        size = sample.size
        for label in random.choice(real.classes, random.poisson(len(real) / len(source))):
            one = replace(geometry.move(new_object(label), max(size)), classes=np.array([label]))
            centre = random.normal(places.mean(0), places.std(0)).clip(0.02, 0.98) * size
            if parts and random.random() < clustered:
                other, angle = parts[random.integers(len(parts))], random.uniform(0, 2 * np.pi)
                reach = (other.sizes[0] + one.sizes[0]) / 2
                centre = other.centres[0] + reach * (np.cos(angle), np.sin(angle))
            parts.append(geometry.move(one, shift=centre - one.centres[0]))
        samples.append(replace(sample, objects=cut(Objects.join(parts), size, 0.5)))
    return source.with_samples(samples)
