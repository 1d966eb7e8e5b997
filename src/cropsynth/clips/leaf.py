"""Telling a leaf from its background, and the backgrounds that `animate` puts behind it."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from cropsynth.data.geometry import resize
from cropsynth.data.images import read_image
from cropsynth.data.types import Array, Pixels

SIDE = 256
CUT_SIDE = 96
SURFACES = {
    "grey": (140, 136, 140),
    "gray": (140, 136, 140),
    "white": (225, 225, 222),
    "black": (25, 25, 27),
    "soil": (105, 80, 60),
    "grass": (80, 115, 55),
}


@dataclass(frozen=True, eq=False)
class Leaf:
    pixels: Pixels
    """SIDE x SIDE."""
    mask: Array
    """(SIDE, SIDE) float32: 1 on the leaf. All 1 where it could not be told from its background."""


def read_leaf(path: Path) -> Leaf:
    pixels = resize(read_image(path), (SIDE, SIDE))
    return Leaf(pixels, _cut_out(pixels))


def _cut_out(pixels: Pixels) -> Array:
    """GrabCut, started from the rule that the middle is leaf and the border is not."""
    small, middle = resize(pixels, (CUT_SIDE, CUT_SIDE)), (CUT_SIDE // 2, CUT_SIDE // 2)
    state = np.full((CUT_SIDE, CUT_SIDE), cv2.GC_BGD, np.uint8)
    state[2:-2, 2:-2] = cv2.GC_PR_BGD
    cv2.circle(state, middle, round(0.42 * CUT_SIDE), (cv2.GC_PR_FGD,), cv2.FILLED)
    cv2.circle(state, middle, CUT_SIDE // 12, (cv2.GC_FGD,), cv2.FILLED)
    cv2.setRNGSeed(0)
    cv2.grabCut(
        small, state, (0, 0, 0, 0), np.zeros((1, 65)), np.zeros((1, 65)), 3, cv2.GC_INIT_WITH_MASK
    )
    outlines, _ = cv2.findContours(state & 1, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    # Filled and a little too wide: a lesion that has the background's colour must stay.
    mask = cv2.fillPoly(np.zeros_like(state), [max(outlines, key=cv2.contourArea)], (1,))
    if not 0.12 < mask.mean() < 0.85:
        return np.ones((SIDE, SIDE), np.float32)
    wide = cv2.dilate(resize(mask.astype(np.float32), (SIDE, SIDE)), np.ones((3, 3)))
    return cv2.GaussianBlur(wide, (0, 0), 1)


def smooth_noise(cells: int, random: np.random.Generator) -> Array:
    """(SIDE, SIDE) float32 with a deviation near 1, which changes `cells` times across."""
    noise = random.standard_normal((cells, cells), np.float32)
    return cv2.resize(noise, (SIDE, SIDE), interpolation=cv2.INTER_CUBIC)


def surface(colour: tuple[int, int, int], random: np.random.Generator) -> Pixels:
    """A grainy surface of about this colour."""
    grain = 0.06 * smooth_noise(3, random) + random.uniform(0.01, 0.08) * smooth_noise(
        SIDE // 2, random
    )
    tint = np.exp(random.uniform(-0.3, 0.3) + random.uniform(-0.08, 0.08, 3))
    return np.asarray(((1 + grain[..., None]) * colour * tint).clip(0, 255), np.uint8)
