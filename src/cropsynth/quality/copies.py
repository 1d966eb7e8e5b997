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
