"""Finding the same photograph twice, even resized, recompressed or mirrored."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np

from cropsynth.data.images import read_image
from cropsynth.data.types import Array

SIDE = 48
LEAST_CORRELATION = 0.95
MOST_DIFFERENCE = 1.6
"""In any one cell, in units of the typical detail. Photos of a fixed camera differ in spots."""


def _signatures(paths: Sequence[Path]) -> Array:
    """(N, SIDE, SIDE) of length 1: fine detail only, as many photos share an outline."""

    def signature(path: Path) -> Array:
        grey = cv2.cvtColor(read_image(path), cv2.COLOR_RGB2GRAY).astype(np.float32)
        small = cv2.resize(grey, (SIDE, SIDE), interpolation=cv2.INTER_AREA)
        detail = small - cv2.GaussianBlur(small, (0, 0), 1.5)
        return np.asarray(detail / max(float(np.linalg.norm(detail)), 1e-3))

    with ThreadPoolExecutor(4) as pool:
        return np.stack(list(pool.map(signature, paths)))


def _matches(new: Array, known: Array, *, only_earlier: bool = False) -> dict[int, int]:
    """For each of the signatures `new` that is among `known`, which one it is."""
    table, matches = known.reshape(len(known), -1).T, {}
    for start in range(0, len(new), 256):
        part = new[start : start + 256]
        rows = np.maximum(*(x.reshape(len(part), -1) @ table for x in (part, part[..., ::-1])))
        rows = np.tril(rows, start - 1) if only_earlier else rows
        for row in np.flatnonzero(rows.max(1) > LEAST_CORRELATION).tolist():
            best = int(rows[row].argmax())
            differences = np.abs([part[row] - known[best], part[row, :, ::-1] - known[best]])
            if differences.max((1, 2)).min() * SIDE < MOST_DIFFERENCE:
                matches[start + row] = best
    return matches


def find_copies(paths: Sequence[Path], originals: Sequence[Path]) -> dict[Path, Path]:
    """Those of `paths` that show one of `originals`, each with the one that it shows."""
    matches = _matches(_signatures(paths), _signatures(originals))
    return {paths[a]: originals[b] for a, b in matches.items()}


def copies_and_repeats(paths: Sequence[Path], real: Sequence[Path]) -> dict[str, dict[str, str]]:
    """By name: the images that show a `real` one, and those that show an earlier one of `paths`."""
    own = _signatures(paths)
    copies, repeats = _matches(own, _signatures(real)), _matches(own, own, only_earlier=True)
    return {
        "copies": {paths[a].name: real[b].name for a, b in copies.items()},
        "repeats": {paths[a].name: paths[b].name for a, b in repeats.items()},
    }
