"""Dropping near-duplicate frames by SSIM (Wang et al. 2004).

The verdicts are those of scikit-image's `structural_similarity` on grey frames with its default
7x7 window. Two things make this faster. No window scores above 1, so a frame is known to be new
as soon as some strips of it have lost more than the whole frame may. And the statistics of the
last kept frame are computed once.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np

from cropsynth.data.images import write_image
from cropsynth.data.types import Array, Pixels
from cropsynth.data.video import read_video

THRESHOLD = 0.95
WINDOW = 7
STRIP_ROWS = 48  # Few enough that a strip's arrays stay in the processor's cache.
N = WINDOW**2
# SSIM's two constants, in the units of window sums and not of means and sample variances.
C1, C2 = (0.01 * 255) ** 2 * N * N, (0.03 * 255) ** 2 * N * (N - 1)


def _window_sums(values: Array) -> Array:
    return cv2.boxFilter(values, cv2.CV_32F, (WINDOW, WINDOW), normalize=False)


class _Grey:
    """A grey frame that works out the statistics of each strip when they are first needed."""

    def __init__(self, pixels: Pixels) -> None:
        self.values = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
        self._strips: dict[int, tuple[Array, Array, Array, Array]] = {}

    def strip(self, top: int) -> tuple[Array, Array, Array, Array]:
        """The pixels, their window sums, and this frame's half of each of SSIM's denominators."""
        if top not in self._strips:
            rows = self.values[top : top + STRIP_ROWS + WINDOW - 1]
            sums = _window_sums(rows)
            squared = sums * sums
            squares = cv2.sqrBoxFilter(rows, cv2.CV_32F, (WINDOW, WINDOW), normalize=False)
            spread = cv2.addWeighted(squares, N, squared, -1, C2 / 2)
            squared += C1 / 2
            self._strips[top] = rows, sums, squared, spread
        return self._strips[top]


def _is_duplicate(a: _Grey, b: _Grey, threshold: float) -> bool:
    height, width = (side - WINDOW + 1 for side in a.values.shape)
    if a.values.shape != b.values.shape or min(height, width) < 1:
        return False
    allowance, edge = (1 - threshold) * height * width, WINDOW // 2
    for top in range(0, height, STRIP_ROWS):
        (x, sum_x, light_x, spread_x), (y, sum_y, light_y, spread_y) = a.strip(top), b.strip(top)
        product = sum_x * sum_y
        cross = _window_sums(np.multiply(x, y, dtype=np.uint16))
        score: Array = cv2.addWeighted(cross, 4 * N, product, -4, 2 * C2)
        product += C1 / 2
        score *= product
        below = light_x + light_y
        below *= spread_x + spread_y
        score /= below
        inner = score[edge:-edge, edge:-edge]
        allowance -= inner.size - cv2.sumElems(inner)[0]
        if allowance <= 0:
            return False
    return True


def distinct_frames(
    frames: Iterable[Pixels], threshold: float = THRESHOLD
) -> Iterator[tuple[int, Pixels]]:
    """Yield each frame, with its number, whose SSIM to the last kept one is at most `threshold`."""
    kept = None
    for number, pixels in enumerate(frames):
        grey = _Grey(pixels)
        if kept is None or not _is_duplicate(kept, grey, threshold):
            kept = grey
            yield number, pixels


def extract_frames(
    video: Path, folder: Path, stem: str, threshold: float = THRESHOLD
) -> list[Path]:
    """Write the distinct frames of a video as `folder/<stem>_<frame number>.jpg`."""
    paths, writing = [], deque[Future[None]]()
    with ThreadPoolExecutor(2) as pool:  # Decoding, comparing and encoding overlap.
        for number, pixels in distinct_frames(_ahead(read_video(video), pool), threshold):
            paths.append(folder / f"{stem}_{number:06d}.jpg")
            writing.append(pool.submit(write_image, paths[-1], pixels))
            if len(writing) > 2:
                writing.popleft().result()
        for write in writing:
            write.result()
    return paths


def _ahead(frames: Iterator[Pixels], pool: ThreadPoolExecutor) -> Iterator[Pixels]:
    """The same frames, each decoded while the one before it is in use."""
    coming = pool.submit(next, frames, None)
    while (frame := coming.result()) is not None:
        coming = pool.submit(next, frames, None)
        yield frame
