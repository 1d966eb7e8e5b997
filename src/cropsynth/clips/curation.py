"""Automatic curation: the look that the strawberry paper gives each frame by hand.

Every limit is relative to the reference photos, so none depends on a camera or a crop.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from cropsynth.data.geometry import resize
from cropsynth.data.types import Array, Pixels

LEAST_SHARPNESS = 0.4
"""As a share of the softest reference's."""
DARK, BRIGHT, MOST_CLIPPED = 20, 250, 0.35
LEAST_LIKENESS = 0.6
"""As a share of the likeness between two typical references."""
DRIFT_MARGIN = 0.05


@dataclass(frozen=True)
class Look:
    """What curation measures in one picture."""

    sharpness: float
    dark: float
    bright: float

    @classmethod
    def of(cls, pixels: Pixels) -> "Look":
        grey = cv2.cvtColor(resize(pixels, (224, 224)), cv2.COLOR_RGB2GRAY)
        # Fine detail over contrast, so that a dim picture does not count as a blurred one.
        sharpness = cv2.Laplacian(grey, cv2.CV_32F).std() / (grey.std() + 1)
        return cls(float(sharpness), float((grey < DARK).mean()), float((grey > BRIGHT).mean()))


class Curator:
    def __init__(
        self, looks: Sequence[Look], embeddings: Array, labels: Sequence[int], names: Sequence[str]
    ) -> None:
        """Each argument but `names` has one entry for each reference photo."""
        self.embeddings, self.labels, self.names = embeddings, np.array(labels), names
        self.least_sharpness = LEAST_SHARPNESS * min(look.sharpness for look in looks)
        self.most_dark = MOST_CLIPPED + max(look.dark for look in looks)
        self.most_bright = MOST_CLIPPED + max(look.bright for look in looks)
        pairs = (embeddings @ embeddings.T)[np.triu_indices(len(embeddings), 1)]
        self.least_likeness = LEAST_LIKENESS * float(np.median(pairs))

    def objection(self, look: Look, embedding: Array, label: int) -> str | None:
        """The reason to reject a frame of class `label`, if there is one."""
        if look.dark > self.most_dark:
            return "too dark"
        if look.bright > self.most_bright:
            return "too bright"
        if look.sharpness < self.least_sharpness:
            return "blurred"
        likeness = self.embeddings @ embedding
        if likeness.max() < self.least_likeness:
            return "lost the leaf"
        if likeness.max() > likeness[self.labels == label].max() + DRIFT_MARGIN:
            return f"drifted to {self.names[self.labels[likeness.argmax()]]}"
        return None
