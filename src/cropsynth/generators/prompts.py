"""Prompts for the two domains, where the user gives none."""

from collections.abc import Sequence

import numpy as np

from cropsynth.data.images import read_image
from cropsynth.data.types import Sample

LIGHTS = ((70, "at night"), (100, "in dim light"), (np.inf, "in daylight"))
SOURCE, TARGET = "from the labelled archive", "in new field conditions"


def describe(samples: Sequence[Sample], names: Sequence[str], domain: str) -> str:
    """A sentence from the class names and the brightness. `domain` keeps alike prompts apart."""
    brightness = np.median([read_image(s.path).mean() for s in samples[:: -(-len(samples) // 8)]])
    light = next(words for limit, words in LIGHTS if brightness < limit)
    return f"A crop photo {light}, {domain}, showing {', '.join(name[:30] for name in names[:5])}."
