"""The strawberry paper's augmentation, on OpenCV."""

import cv2
import numpy as np

from cropsynth.data.geometry import size_of
from cropsynth.data.types import Pixels

PAPER_AREA = 0.08
"""The least share of the picture in a crop: torchvision's default, as the paper names none."""


def augment_photo(
    pixels: Pixels, side: int, random: np.random.Generator, least_area: float = PAPER_AREA
) -> Pixels:
    """A random resized crop, a flip, up to 20 degrees of rotation, and colour jitter."""
    size = np.array(size_of(pixels))
    stretch = (4 / 3) ** (random.uniform(-0.5, 0.5) * np.array([1, -1]))
    while ((extent := np.sqrt(random.uniform(least_area, 1)) * stretch) > 1).any():
        stretch = np.sqrt(stretch)
    width, height = (extent * size).round().clip(1).astype(int).tolist()
    left, top = random.integers(size - (width, height) + 1)
    crop = cv2.resize(pixels[top : top + height, left : left + width], (side, side))
    if random.random() < 0.5:
        crop = cv2.flip(crop, 1)
    turn = cv2.getRotationMatrix2D((side / 2, side / 2), random.uniform(-20, 20), 1)
    crop = cv2.warpAffine(crop, turn, (side, side))

    brightness, contrast, saturation = random.uniform(0.8, 1.2, 3)
    luma = np.array([0.299, 0.587, 0.114])
    matrix = brightness * contrast * (saturation * np.eye(3) + (1 - saturation) * luma)
    offset = brightness * (1 - contrast) * (luma @ cv2.mean(crop)[:3])
    crop = cv2.transform(crop, np.c_[matrix, np.full(3, offset)])
    hsv = cv2.cvtColor(crop, cv2.COLOR_RGB2HSV_FULL)
    hsv[..., 0] += np.uint8(round(random.uniform(-0.1, 0.1) * 256) % 256)
    return cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB_FULL)
