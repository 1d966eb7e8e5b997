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


def _signatures(paths: Sequence[Path]) -> Array:
    """(N, SIDE, SIDE) of length 1: fine detail only, as many photos share an outline."""

    def signature(path: Path) -> Array:
        grey = cv2.cvtColor(read_image(path), cv2.COLOR_RGB2GRAY).astype(np.float32)
        small = cv2.resize(grey, (SIDE, SIDE), interpolation=cv2.INTER_AREA)
        detail = small - cv2.GaussianBlur(small, (0, 0), 1.5)
        return np.asarray(detail / max(float(np.linalg.norm(detail)), 1e-3))

    with ThreadPoolExecutor(4) as pool:
        return np.stack(list(pool.map(signature, paths)))


def find_copies(paths: Sequence[Path], originals: Sequence[Path]) -> dict[Path, Path]:
    """Those of `paths` that show one of `originals`, each with the one that it shows."""
    known = _signatures(originals)
    table = np.vstack([known, known[..., ::-1]]).reshape(2 * len(known), -1)
    copies = {}
    for start in range(0, len(paths), 256):
        part = paths[start : start + 256]
        for path, row in zip(part, _signatures(part).reshape(len(part), -1) @ table.T, strict=True):
            if row.max() > LEAST_CORRELATION:
                copies[path] = originals[int(row.argmax()) % len(originals)]
    return copies


def find_repeats(paths: Sequence[Path]) -> dict[Path, Path]:
    """Those of `paths` that show an earlier one, each with the one that it shows."""
    known, repeats = _signatures(paths), {}
    table, mirrored = (x.reshape(len(paths), -1) for x in (known, known[..., ::-1]))
    for start in range(0, len(paths), 256):
        part, earlier = slice(start, start + 256), table[: start + 256].T
        rows = np.tril(np.maximum(table[part] @ earlier, mirrored[part] @ earlier), start - 1)
        for row in np.flatnonzero(rows.max(1) > LEAST_CORRELATION):
            repeats[paths[start + row]] = paths[rows[row].argmax()]
    return repeats
