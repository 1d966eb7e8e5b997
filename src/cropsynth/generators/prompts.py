"""Prompts for the two domains, where the user gives none."""

from collections.abc import Sequence

import numpy as np

from cropsynth.data.images import read_image
from cropsynth.data.target import spread
from cropsynth.data.types import Sample

BLACK, NIGHT_SHARE, SHADE = 32, 0.2, 100
SOURCE, TARGET = "from the labelled archive", "in new field conditions"


def describe(samples: Sequence[Sample], names: Sequence[str], domain: str) -> str:
    """A sentence from the class names and the brightness. `domain` keeps alike prompts apart."""
    brightest = [read_image(sample.path).max(2) for sample in spread(samples, 8)]
    # Shaded foliage is as dark on average as a lamp-lit night, but little of it is black.
    if np.median([(image < BLACK).mean() for image in brightest]) > NIGHT_SHARE:
        light = "at night"
    else:
        light = (
            "in shade"
            if np.median([image.mean() for image in brightest]) < SHADE
            else "in daylight"
        )
    return f"A crop photo {light}, {domain}, showing {', '.join(name[:30] for name in names[:5])}."
