"""D4's Equation 1, and keeping the accepted images different from each other."""

import numpy as np

from cropsynth.data.types import Array

EXACT_FRAMES, SAMPLED_PAIRS, CHUNK = 12_000, 2_000_000, 500
"""Past `EXACT_FRAMES` the median is that of random pairs. With 99.5% confidence it then lies
between the 49.9th and the 50.1st percentile of all pairs."""
REPEAT_SHARE = 0.02
"""Of the median distance: an image this close to an accepted one adds nothing."""


def median_distance(target: Array) -> float:
    """Between two different frames. `target` is (N, D), N at least 2: embeddings of length 1."""
    count = len(target)
    if count <= EXACT_FRAMES:
        blocks = (target[i : i + CHUNK] @ target[i:].T for i in range(0, count, CHUNK))
        likeness = [block[np.triu(np.ones(block.shape, bool), 1)] for block in blocks]
    else:
        random = np.random.default_rng(0)
        first = random.integers(count, size=(SAMPLED_PAIRS // CHUNK, CHUNK))
        second = (first + random.integers(1, count, first.shape)) % count
        likeness = [np.vecdot(target[a], target[b]) for a, b in zip(first, second, strict=True)]
    return float(1 - np.median(np.concatenate(likeness), overwrite_input=True))


class Selector:
    """Passes an image whose nearest target frame is closer than the median pair of target frames.

    The paper's prose says "higher than the median". Its equation, which we follow, treats the
    score as the distance that it is.
    """

    def __init__(self, target: Array) -> None:
        self.target, self.limit = target, median_distance(target)

    def nearest(self, embedding: Array) -> tuple[int, float]:
        """The nearest frame, and the distance to it."""
        likeness = self.target @ embedding
        return int(likeness.argmax()), float(1 - likeness.max())

    def objection(self, distance: float) -> str | None:
        if distance < self.limit:
            return None
        return f"unlike the target: distance {distance:.3f}, limit {self.limit:.3f}"

    def repeats(self, embedding: Array, accepted: list[Array]) -> bool:
        return any(1 - other @ embedding < REPEAT_SHARE * self.limit for other in accepted)
