"""Shoots and their measurements, drawn on the picture."""

from collections.abc import Sequence

import cv2
import numpy as np

from cropsynth.data import geometry
from cropsynth.data.shapes import VISIBLE, chain
from cropsynth.data.types import Array, Objects, Pixels

LEAST_SIDE = 1200
YELLOW, WHITE, BLACK = (255, 220, 0), (255, 255, 255), (0, 0, 0)


def draw_shoots(pixels: Pixels, shoots: Objects, lengths: Sequence[Array]) -> Pixels:
    """With each shoot's number and each internode's length. Hidden nodes are rings."""
    size = geometry.size_of(pixels)
    large = geometry.scaled(size, max(1, LEAST_SIDE / max(size)))  # So that the figures fit.
    canvas, unit = geometry.resize(pixels, large).copy(), max(large) / LEAST_SIDE

    def write(text: str, at: Array, colour: tuple[int, ...]) -> None:
        for ink, width in ((BLACK, 4), (colour, 1)):
            place = (at + 8 * unit).astype(int).tolist()
            cv2.putText(canvas, text, place, 0, 0.5 * unit, ink, round(width * unit), cv2.LINE_AA)

    for i, keypoints in enumerate(geometry.rescale(shoots, size, large).keypoints):
        nodes = chain(keypoints)
        cv2.polylines(canvas, [nodes.astype(np.int32)], False, YELLOW, round(unit), cv2.LINE_AA)
        for x, y, state in keypoints[keypoints[:, 2] > 0].astype(int).tolist():
            cv2.circle(
                canvas, (x, y), round(4 * unit), YELLOW, cv2.FILLED if state == VISIBLE else 1
            )
        for gap in np.flatnonzero(~np.isnan(lengths[i])):
            write(f"{lengths[i][gap]:.1f}", keypoints[gap : gap + 2, :2].mean(0), WHITE)
        write(f"#{i + 1}", nodes[0] + np.array([-16, 16]) * unit, YELLOW)
    return canvas
