"""D4's Equation 1."""

import numpy as np

from cropsynth.data.types import Array


class Selector:
    """Passes an image whose nearest target frame is closer than the median pair of target frames.

    The paper's prose says "higher than the median". Its equation, which we follow, treats the
    score as the distance that it is.
    """

    def __init__(self, target: Array) -> None:
        """`target` is (N, D), N at least 2: embeddings of length 1."""
        self.target = target
        self.limit = float(np.median(1 - (target @ target.T)[np.triu_indices(len(target), 1)]))

    def distance(self, embedding: Array) -> float:
        return float(1 - (self.target @ embedding).max())

    def objection(self, distance: float) -> str | None:
        if distance < self.limit:
            return None
        return f"unlike the target: distance {distance:.3f}, limit {self.limit:.3f}"
