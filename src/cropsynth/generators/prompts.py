"""Prompts written from what the images show, where the user gives none."""

from collections import Counter
from collections.abc import Sequence

import cv2
import numpy as np
from PIL import Image

from cropsynth.data.augment import load_fitted
from cropsynth.data.target import spread
from cropsynth.data.types import Array, Pixels, Sample
from cropsynth.errors import blame

BLACK, NIGHT_SHARE, SHADE = 32, 0.2, 100
HAZE, SKY_SHARE = 22, 0.08
HUES = {"red": 0, "brown": 14, "yellow": 24, "green": 38, "blue": 120, "purple": 145}
"""OpenCV's, from 0 to 180."""
SOURCE, TARGET = "from the labelled archive", "in new field conditions"


def _pictures(samples: Sequence[Sample]) -> list[Pixels]:
    return [load_fitted(sample, min(512, max(sample.size)))[0] for sample in spread(samples, 8)]


def describe(samples: Sequence[Sample], names: Sequence[str], domain: str) -> str:
    """A sentence on light, colour, sky and classes. `domain` keeps alike prompts apart."""
    images = [cv2.cvtColor(picture, cv2.COLOR_RGB2HSV) for picture in _pictures(samples)]
    black, level, contrast, sky = np.median([_statistics(image) for image in images], 0)
    # Shaded foliage is as dark on average as a lamp-lit night, but little of it is black.
    if black > NIGHT_SHARE:
        light = "at night"
    else:
        light = "in shade" if level < SHADE else "in haze" if contrast < HAZE else "in daylight"
    pixels = np.vstack([image[::4, ::4].reshape(-1, 3) for image in images]).astype(int)
    hues = pixels[(pixels[:, 1] > 50) & (pixels[:, 2] > BLACK), :1]
    nearest = np.abs((hues - list(HUES.values()) + 90) % 180 - 90).argmin(1)
    coloured = len(hues) > len(pixels) / 10
    colour = list(HUES)[np.bincount(nearest).argmax()] if coloured else "grey"
    under = ", under a blue sky" if sky > SKY_SHARE else ""
    shown = ", ".join(name[:30] for name in names[:3])
    return f"A crop photo {light}, mostly {colour}{under}, {domain}, showing {shown}."


def _statistics(image: Array) -> tuple[float, ...]:
    hue, saturation, value = image.transpose(2, 0, 1)
    sky = (np.abs(hue.astype(int) - 105) < 15) & (saturation > 40) & (value > 160)
    return (value < BLACK).mean(), value.mean(), value.std(), sky[: len(sky) // 2].mean()


class Captioner:
    """A captioning model, such as BLIP."""

    def __init__(self, model: str) -> None:
        from transformers import AutoModelForImageTextToText, AutoProcessor

        self._place = f"cannot use the captioning model {model}"
        with blame(self._place, OSError, ValueError):
            self._processor = AutoProcessor.from_pretrained(model)
            self._network = AutoModelForImageTextToText.from_pretrained(model, use_safetensors=True)

    def describe(self, samples: Sequence[Sample], domain: str) -> str:
        """What the model says of most of the images."""
        images = list(map(Image.fromarray, _pictures(samples)))
        with blame(self._place, ValueError):
            inputs = self._processor(images=images, return_tensors="pt")
            tokens = self._network.generate(**inputs, max_new_tokens=30, do_sample=False)
        captions = self._processor.batch_decode(tokens, skip_special_tokens=True)
        return f"{Counter(captions).most_common(1)[0][0].strip(' .')}, {domain}."
