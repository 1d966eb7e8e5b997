"""Labels as SVG paths, for the report and the review page."""

import numpy as np

from cropsynth.data.shapes import chain
from cropsynth.data.types import Array, Objects
from cropsynth.layouts.control import class_colour


def marks(objects: Objects) -> list[dict[str, str]]:
    """For each object an SVG path's attributes: its mask or box, and its keypoints in order."""

    def line(points: Array) -> str:
        return "M" + "L".join(f"{x:.1f} {y:.1f}" for x, y in points.tolist())

    paths = []
    for i, box in enumerate(objects.boxes):
        outlines = objects.polygons[i] or [box[[[0, 1], [2, 1], [2, 3], [0, 3]]]]
        path = "".join(f"{line(outline)}Z" for outline in outlines)
        if len(nodes := chain(objects.keypoints[i])):
            r = np.sqrt(objects.areas[i]) / 30
            ring = f"m{-r:.1f} 0a{r:.1f} {r:.1f} 0 1 0 0 -.01"
            path += line(nodes) + "".join(line(node[None]) + ring for node in nodes)
        paths.append({"d": path, "stroke": f"rgb{class_colour(int(objects.classes[i]))}"})
    return paths
