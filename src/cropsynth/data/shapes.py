"""Keypoints and masks: what happens to them at an edge, or under something pasted on top."""

from dataclasses import replace

import numpy as np

from cropsynth.data import geometry
from cropsynth.data.masks import fill, mask_outlines
from cropsynth.data.types import Array, Dataset, Objects, Size, Task

MISSING, HIDDEN, VISIBLE = 0, 1, 2
EDGE_TOLERANCE = 1.0
"""A keypoint up to this many pixels outside the image is on its edge: exporters round."""


def for_task(objects: Objects, task: Task) -> Objects:
    """Only the labels of `task`. A mask's box is its extent, as YOLO has no place for another."""
    bare = objects.boxes_only()
    if task == "keypoints":
        return replace(bare, keypoints=objects.keypoints)
    return with_masks(bare, objects.polygons) if task == "masks" else bare


def task_labels(dataset: Dataset, task: Task | None = None) -> Dataset:
    """The dataset with only the labels of `task`, by default its own, cut at the images' edges."""
    task = task or dataset.task
    samples = [replace(s, objects=cut(for_task(s.objects, task), s.size)) for s in dataset.samples]
    return dataset.with_samples(samples) if task == "keypoints" else Dataset(samples, dataset.names)


def with_masks(objects: Objects, polygons: tuple[tuple[Array, ...], ...]) -> Objects:
    boxes = objects.boxes.copy()
    for box, outlines in zip(boxes, polygons, strict=True):
        if outlines:
            points = np.vstack(outlines)
            box[:] = *points.min(0), *points.max(0)
    return replace(objects, boxes=boxes, polygons=polygons)


def cut(objects: Objects, size: Size, least: float = 0.0) -> Objects:
    """`geometry.clip` for all labels. A keypoint outside the image becomes missing."""
    objects = geometry.clip(objects, size, least)
    keypoints = objects.keypoints.copy()
    inside = keypoints[..., :2].clip(0, size)
    keypoints[..., 2] *= (np.abs(inside - keypoints[..., :2]) <= EDGE_TOLERANCE).all(-1)
    keypoints[..., :2] = inside * (keypoints[..., 2:] > 0)
    polygons = tuple(
        tuple(part for outline in outlines if len(part := _cut_outline(outline, size)) > 2)
        for outlines in objects.polygons
    )
    return _with_what_is_left(replace(objects, keypoints=keypoints), polygons)


def _cut_outline(outline: Array, size: Size) -> Array:
    """Sutherland and Hodgman (1974), against each edge of the image."""
    for axis, sign, edge in ((0, 1, 0), (1, 1, 0), (0, -1, size[0]), (1, -1, size[1])):
        depth = sign * (outline[:, axis] - edge)
        if (depth < 0).any():
            following, step = np.roll(outline, -1, 0), depth - np.roll(depth, -1)
            crosses = depth * np.roll(depth, -1) < 0
            share = np.divide(depth, step, out=np.zeros(len(depth)), where=crosses)
            points = np.stack([outline, outline + share[:, None] * (following - outline)], 1)
            outline = points[np.stack([depth >= 0, crosses], 1)]
    return outline


def occlude(objects: Objects, cover: Array, corner: tuple[int, int]) -> Objects:
    """The labels after the pixels in `cover` (H, W), whose top left is `corner`, were painted over.

    Visible keypoints there become hidden, and masks lose that part.
    """
    size, keypoints = geometry.size_of(cover), objects.keypoints.copy()
    cells = np.floor(keypoints[..., :2] - corner).astype(int)
    x, y = np.moveaxis(cells.clip(0, np.subtract(size, 1)), -1, 0)
    under = (cells == np.stack([x, y], -1)).all(-1) & cover[y, x]
    keypoints[under & (keypoints[..., 2] == VISIBLE), 2] = HIDDEN

    polygons = list(objects.polygons)
    touched = geometry.covered(objects, Objects.of([*corner, *np.add(corner, size)])) > 0
    for i in np.flatnonzero(touched):
        if not fill([outline - corner for outline in polygons[i]], size)[cover].any():
            continue
        low = np.minimum(np.floor(objects.boxes[i, :2]), corner).astype(int)
        width, height = np.maximum(np.ceil(objects.boxes[i, 2:]), np.add(corner, size)) - low
        mask = fill([outline - low for outline in polygons[i]], (int(width), int(height)))
        left, top = corner - low
        mask[top : top + size[1], left : left + size[0]][cover] = 0
        polygons[i] = tuple(outline + low for outline in mask_outlines(mask))
    return _with_what_is_left(replace(objects, keypoints=keypoints), tuple(polygons))


def _with_what_is_left(objects: Objects, polygons: tuple[tuple[Array, ...], ...]) -> Objects:
    """An object whose whole mask is gone is gone."""
    if not any(objects.polygons):
        return objects
    left = [bool(new) or not old for new, old in zip(polygons, objects.polygons, strict=True)]
    changed = replace(objects, polygons=polygons)
    return (changed if objects.keypoints.size else with_masks(changed, polygons))[np.array(left)]


def refit(one: Objects, box: Array, mirrored: bool, flip_idx: list[int]) -> Objects:
    """One object, stretched so that its box becomes `box`."""
    one = geometry.mirror(one, 0, flip_idx) if mirrored else one
    zoom = (box[2:] - box[:2]) / one.sizes[0]
    return geometry.move(one, zoom, box[:2] - one.boxes[0, :2] * zoom)


def chain(keypoints: Array) -> Array:
    """(n, 2): the places of one object's keypoints (K, 3) that are not missing, in order."""
    return np.asarray(keypoints[keypoints[:, 2] > MISSING, :2])
