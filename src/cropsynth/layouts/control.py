"""Control images: Canny edges for stage 1, plotted annotations for stage 2."""

import colorsys

import cv2
import numpy as np

from cropsynth.data.shapes import VISIBLE, chain
from cropsynth.data.types import Array, Objects, Pixels, Size

EDGE_DENSITIES = (0.04, 0.08, 0.15, 0.3)
"""The share of pixels whose gradient is strong enough to start an edge."""


def canny(pixels: Pixels, density: float) -> Pixels:
    """White edges on black. Thresholds follow the image's contrast, so night is as dense as day."""
    grey = cv2.GaussianBlur(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), (3, 3), 0)
    dx, dy = cv2.spatialGradient(grey)
    high = max(8.0, float(np.quantile((np.abs(dx) + np.abs(dy))[::2, ::2], 1 - density)))
    return cv2.cvtColor(cv2.Canny(dx, dy, high / 2, high), cv2.COLOR_GRAY2RGB)


def class_colour(label: int) -> tuple[int, int, int]:
    """Hues a golden angle apart stay distinct for any number of classes."""
    red, green, blue = (round(255 * c) for c in colorsys.hsv_to_rgb(label * 0.618 % 1, 1, 1))
    return red, green, blue


def plot_layout(objects: Objects, size: Size) -> Pixels:
    """Each object as a dim box with its mask, its keypoints or an ellipse, small over large.

    The shapes are filled because a small network cannot see an outline from inside a large box.
    """
    control = np.zeros((size[1], size[0], 3), np.uint8)
    objects = objects[np.argsort(-objects.areas, kind="stable")]
    for box, label in zip(objects.boxes.round().astype(int).tolist(), objects.classes, strict=True):
        dim = [value // 3 for value in class_colour(label)]
        cv2.rectangle(control, box[:2], (box[2] - 1, box[3] - 1), dim, cv2.FILLED)
    for i, (centre, sides) in enumerate(zip(objects.centres, objects.sizes, strict=True)):
        colour = class_colour(objects.classes[i])
        if objects.keypoints[i, :, 2].any():
            _plot_keypoints(control, objects.keypoints[i], colour, np.sqrt(sides.prod()))
        elif objects.polygons[i]:
            for outline in objects.polygons[i]:
                cv2.fillPoly(control, [_cells(outline)], colour)
        else:
            ellipse = ((centre - 0.5).tolist(), (sides * 0.9).tolist(), 0)
            cv2.ellipse(control, ellipse, colour, cv2.FILLED)
            cv2.ellipse(control, ellipse, (255, 255, 255), 1)
    return control


def _plot_keypoints(
    control: Pixels, keypoints: Array, colour: tuple[int, ...], side: float
) -> None:
    """A line through the keypoints, and on each a dot in its own colour; a ring if it is hidden."""
    radius = max(2, round(side / 20))
    cv2.polylines(control, [_cells(chain(keypoints))], False, colour, max(1, radius // 2))
    for number in np.flatnonzero(keypoints[:, 2]).tolist():
        pale = [(value + 255) // 2 for value in class_colour(number + 1)]
        width = cv2.FILLED if keypoints[number, 2] == VISIBLE else 1
        cv2.circle(control, _cells(keypoints[number, :2]).tolist(), radius, pale, width)


def _cells(points: Array) -> Array:
    return np.asarray(np.floor(points), np.int32)
