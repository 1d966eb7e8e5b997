"""Moving pixels and their labels together."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np
from numpy.typing import ArrayLike

from cropsynth.data.types import Array, Objects, Pixels, Size

PAD_GREY = (114, 114, 114)
NESTED_SHARE = 0.7


def size_of(pixels: Array) -> Size:
    return pixels.shape[1], pixels.shape[0]


def scaled(size: Size, scale: float) -> Size:
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def resize(pixels: Array, size: Size) -> Array:
    if size == size_of(pixels):
        return pixels
    shrinks = size[0] < 0.8 * pixels.shape[1]
    return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR)


def pad(pixels: Pixels, size: Size) -> Pixels:
    """Extend right and down to `size`, which leaves coordinates as they are."""
    right, bottom = size[0] - pixels.shape[1], size[1] - pixels.shape[0]
    return cv2.copyMakeBorder(pixels, 0, bottom, 0, right, cv2.BORDER_CONSTANT, value=PAD_GREY)


def round_up(size: Size, multiple: int) -> Size:
    return size[0] + -size[0] % multiple, size[1] + -size[1] % multiple


def move(objects: Objects, scale: ArrayLike = 1, shift: ArrayLike = 0) -> Objects:
    """Map every point p to p * scale + shift. Each is one number, or one for x and for y."""
    a, b = np.broadcast_to(scale, 2), np.broadcast_to(shift, 2)
    ends = np.sort(objects.boxes.reshape(-1, 2, 2) * a + b, axis=1)
    keypoints = objects.keypoints.copy()
    keypoints[..., :2] = (keypoints[..., :2] * a + b) * (keypoints[..., 2:] > 0)
    polygons = tuple(tuple(p * a + b for p in outlines) for outlines in objects.polygons)
    return replace(objects, boxes=ends.reshape(-1, 4), keypoints=keypoints, polygons=polygons)


def rescale(objects: Objects, old: Size, new: Size) -> Objects:
    """The labels of an image that was resized from `old` to `new`."""
    return move(objects, np.divide(new, old))


def mirror(objects: Objects, width: float, flip_idx: Sequence[int] = ()) -> Objects:
    """The labels of an image that was flipped left to right."""
    objects = move(objects, (-1, 1), (width, 0))
    if objects.keypoints.size and flip_idx:
        return replace(objects, keypoints=objects.keypoints[:, list(flip_idx)])
    return objects


def clip(objects: Objects, size: Size, least: float = 0.0) -> Objects:
    """Cut boxes at the image's edge, and drop those with no more than `least` of them inside."""
    inside = replace(objects, boxes=objects.boxes.clip(0, size * 2))
    return inside[inside.areas > least * objects.areas]


def window(box: Array, size: Size) -> tuple[slice, slice]:
    """The rows and columns of an image of `size` that `box` touches."""
    left, top = np.floor(box[:2]).clip(0, size).astype(int)
    right, bottom = np.ceil(box[2:]).clip(0, size).astype(int)
    return slice(top, bottom), slice(left, right)


def tiles(size: Size, side: int, overlap: int) -> list[tuple[Array, Array]]:
    """Boxes of at most `side` that cover an image, each with the core that it answers for.

    The cores do not overlap, and together they are the whole plane.
    """
    axes = []
    for length in size:
        count = max(1, -(-(length - overlap) // (side - overlap)))
        starts = np.linspace(0, max(0, length - side), count).round()
        borders = [-np.inf, *(starts[1:] + starts[:-1] + side) / 2, np.inf]
        axes.append(np.c_[starts, np.minimum(starts + side, length), borders[:-1], borders[1:]])
    pairs = [np.stack([x, y], 1).ravel() for y in axes[1] for x in axes[0]]
    return [(pair[:4], pair[4:]) for pair in pairs]


def corners(boxes: Array) -> Array:
    """(..., 4, 2): boxes as outlines."""
    return boxes[..., [[0, 1], [2, 1], [2, 3], [0, 3]]]


def grow(boxes: Array, factor: float) -> Array:
    """Boxes `factor` times as wide and high, about the same centres."""
    margin = (boxes[..., 2:] - boxes[..., :2]) * (factor - 1) / 2
    return np.concatenate([boxes[..., :2] - margin, boxes[..., 2:] + margin], -1)


def intersections(a: Objects, b: Objects) -> Array:
    """(len(a), len(b)): the area that two boxes share."""
    low = np.maximum(a.boxes[:, None, :2], b.boxes[:, :2])
    high = np.minimum(a.boxes[:, None, 2:], b.boxes[:, 2:])
    return np.asarray((high - low).clip(0).prod(-1))


def iou(a: Objects, b: Objects) -> Array:
    """(len(a), len(b)): intersection over union of the boxes."""
    shared = intersections(a, b)
    return np.asarray(shared / (a.areas[:, None] + b.areas - shared).clip(1e-9))


def covered(a: Objects, b: Objects) -> Array:
    """(len(a),): the share of each box in `a` that the boxes of `b` cover, at most 1."""
    return np.asarray((intersections(a, b).sum(1) / a.areas.clip(1e-9)).clip(0, 1))


def confident(found: Objects, threshold: float) -> Objects:
    """Those of `found`, which is sorted by score, that reach `threshold` and are no second guess.

    Of two nested boxes, or two classes for one box, the second is only another guess.
    """
    found = found[found.scores >= threshold]
    nested = intersections(found, found) / np.minimum(found.areas[:, None], found.areas)
    repeats = np.where(found.classes[:, None] == found.classes, nested, iou(found, found))
    return found[~np.tril(repeats > NESTED_SHARE, -1).any(1)]


def typical_side(objects: Objects) -> float:
    """The median of the square root of box area: what we mean by an object's size."""
    return float(np.median(np.sqrt(objects.areas[~objects.crowd])))
