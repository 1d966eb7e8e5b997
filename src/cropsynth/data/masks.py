"""Between run-length masks and outlines."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np

from cropsynth.data.types import Array, Size
from cropsynth.errors import CropsynthError


def rle_outlines(rle: dict[str, Any], size: Size) -> tuple[Array, ...]:
    """The outlines of a COCO run-length mask, compressed or not. Holes are kept."""
    from faster_coco_eval.core import mask as coco_mask  # Slow to import, and seldom needed.

    width, height = size
    if list(rle["size"]) != [height, width]:
        raise CropsynthError(f"a mask of size {rle['size']} on an image of {[height, width]}")
    if isinstance(rle["counts"], list):
        if min(rle["counts"]) < 0 or sum(rle["counts"]) != width * height:
            raise CropsynthError("the runs of a mask do not add up to its size")
        rle = coco_mask.frPyObjects(rle, height, width)
    return mask_outlines(coco_mask.decode(rle))


def mask_outlines(mask: Array) -> tuple[Array, ...]:
    """Outlines along the pixel edges of a binary mask, one for each connected part."""
    if not mask.any():
        return ()
    left, top, width, height = cv2.boundingRect(np.ascontiguousarray(mask, np.uint8))
    # OpenCV traces pixel centres. At twice the size those lie next to the edges of the real pixels.
    doubled = mask[top : top + height, left : left + width].repeat(2, 0).repeat(2, 1)
    contours, tree = cv2.findContours(doubled, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    rings = [(contour[:, 0] + 1) // 2 + (float(left), float(top)) for contour in contours]
    parents = tree[0, :, 3]
    return tuple(
        single_outline([ring, *(rings[hole] for hole in np.flatnonzero(parents == i))])
        for i, ring in enumerate(rings)
        if parents[i] < 0
    )


def single_outline(outlines: Sequence[Array]) -> Array:
    """Join outlines by seams without area, which start at the first one's first point."""
    first, *others = outlines
    if not others:
        return first
    loops = [np.vstack([first[:1], other, other[:1]]) for other in others]
    return np.vstack([first, *loops, first[:1]])


def fill(outlines: Sequence[Array], size: Size) -> Array:
    """(H, W) uint8: 1 where a pixel's centre lies inside one of the outlines, as COCO draws it."""
    from faster_coco_eval.core import mask as coco_mask

    if not outlines:
        return np.zeros(size[::-1], np.uint8)
    parts = coco_mask.frPyObjects([o.ravel().tolist() for o in outlines], size[1], size[0])
    return np.ascontiguousarray(coco_mask.decode(coco_mask.merge(parts)))


def outline_area(outline: Array) -> float:
    return float(cv2.contourArea(outline.astype(np.float32)))
