"""Equation 1 at scale, on random embeddings: its verdicts beside SciPy's, and its memory.

python benchmarks/selection_scale.py
"""

import time
import tracemalloc

import numpy as np
from scipy.spatial.distance import cdist, pdist

from cropsynth.image_quality.selection import Selector


def embeddings(count: int, offset, random) -> np.ndarray:
    vectors = random.standard_normal((count, 384), np.float32) + np.float32(offset)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def main() -> None:
    random = np.random.default_rng(0)
    images = embeddings(1000, random.uniform(0, 1, (1000, 1)), random)
    for count in (10_352, 100_000):
        tracemalloc.start()
        start, selector = time.perf_counter(), Selector(frames := embeddings(count, 1, random))
        passed = np.array([selector.nearest(image)[1] < selector.limit for image in images])
        seconds, peak = time.perf_counter() - start, tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        print(
            f"{count:,} frames: {seconds:.1f} s, {peak / 1e9:.2f} GB, {passed.sum()} of 1,000 pass"
        )
        if count < 20_000:
            truth = cdist(images, frames, "cosine").min(1) < np.median(pdist(frames, "cosine"))
            print(f"  verdicts that differ from brute force: {(passed != truth).sum()}")


if __name__ == "__main__":
    main()
