"""Labels as SVG paths, for the report and the review page."""

import numpy as np

from cropsynth.data.geometry import corners
from cropsynth.data.shapes import chain
from cropsynth.data.types import Array, Objects
from cropsynth.layouts.control import class_colour


def marks(objects: Objects) -> list[dict[str, str]]:
    """The attributes of SVG paths for each object's mask, box and keypoints."""

    def line(points: Array) -> str:
        return "M" + "L".join(f"{x:.1f} {y:.1f}" for x, y in points.tolist())

    paths = []
    for i, box in enumerate(objects.boxes):
        colour = f"rgb{class_colour(int(objects.classes[i]))}"
        # A mask is filled: its outline may have seams that lead to its holes.
        if mask := "".join(f"{line(outline)}Z" for outline in objects.polygons[i]):
            paths.append({"d": mask, "fill": colour, "opacity": "0.35", "fill-rule": "evenodd"})
        path = f"{line(corners(box))}Z"
        if len(nodes := chain(objects.keypoints[i])):
            r = np.sqrt(objects.areas[i]) / 30
            ring = f"m{-r:.1f} 0a{r:.1f} {r:.1f} 0 1 0 0 -.01"
            path += line(nodes) + "".join(line(node[None]) + ring for node in nodes)
        paths.append({"d": path, "fill": "none", "stroke": colour})
    return paths
