"""Copying a patch from one picture into another with a soft edge."""

from collections.abc import Sequence

import cv2
import numpy as np

from cropsynth.data import geometry
from cropsynth.data.masks import fill
from cropsynth.data.types import Array, Pixels

MARGIN = 1.3
"""A patch is this much larger than its box, and fades out across the extra."""
FEATHER = 3
"""Pixels across which a masked patch fades out."""
RING = 8


def paste(
    canvas: Pixels,
    seams: Array,
    box: Array,
    donor: Pixels,
    donor_box: Array,
    mirrored: bool = False,
    outlines: Sequence[Array] = (),
) -> tuple[Array, tuple[int, int]]:
    """Blend `donor_box` of `donor` into `box` of `canvas`, and mark the blend in `seams`.

    Given the `outlines` of a mask on the canvas, only that is copied. Gives the pixels that were
    covered, and their top-left corner.
    """
    rows, columns = part = geometry.window(geometry.grow(box, MARGIN), geometry.size_of(canvas))
    centres = np.stack(np.meshgrid(np.r_[columns], np.r_[rows]), -1) + 0.5
    across = (centres - box[:2]) / (box[2:] - box[:2]) * 2 - 1  # From -1 to 1 within the box.
    if mirrored:
        across[..., 0] *= -1
    places = donor_box[:2] + (across + 1) / 2 * (donor_box[2:] - donor_box[:2]) - 0.5
    x, y = places.astype(np.float32).transpose(2, 0, 1)
    patch = cv2.remap(donor, x, y, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)
    radius = (across**4).sum(-1) ** 0.25  # A rounded square: few objects reach their box's corners.
    alpha = ((MARGIN - radius) / (MARGIN - 1)).clip(0, 1).astype(np.float32)
    corner = (int(columns.start), int(rows.start))
    if outlines:
        mask = fill([outline - corner for outline in outlines], geometry.size_of(alpha))
        outside = cv2.distanceTransform(1 - mask, cv2.DIST_L2, 3)
        alpha = (1 - outside / FEATHER).clip(0, 1)
    canvas[part] = cv2.blendLinear(patch, canvas[part], alpha, 1 - alpha)
    seams[part] = np.maximum(seams[part] * (1 - alpha), 4 * alpha * (1 - alpha))
    return alpha > 0.5, corner


def surroundings(pixels: Pixels, box: Array) -> Array:
    """The colours around a box, coarsely. A patch fits where these are like its own."""
    part = pixels[geometry.window(geometry.grow(box, MARGIN), geometry.size_of(pixels))]
    small = cv2.resize(part, (RING, RING), interpolation=cv2.INTER_AREA) / 255
    return np.concatenate([small[0], small[-1], small[:, 0], small[:, -1]])
