"""`animate`: a renderer that films a reference photo. It is not a learned video model.

It obeys the words in `_Script` within the environment, lighting, camera and variation fields. The
object and its condition are always those of the photo.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache

import cv2
import numpy as np

from cropsynth.clips.leaf import SIDE, SURFACES, Leaf, read_leaf, smooth_noise, surface
from cropsynth.clips.prompts import Prompt
from cropsynth.clips.sources import Order
from cropsynth.data.classes import Item
from cropsynth.data.types import Array, Pixels
from cropsynth.data.video import write_video
from cropsynth.runs.folder import fingerprint

SHOTS, FRAMES_A_SHOT = 8, 3
LEAST_OWN_SHARE = 0.3
GRID = np.stack(np.meshgrid(*[np.linspace(-1, 1, SIDE, dtype=np.float32)] * 2), -1)


class Animate:
    """Implements `VideoModel`."""

    clips_each = 2

    def __init__(self, references: Sequence[Item]) -> None:
        self.references = references
        self.identity = fingerprint("animate", references)  # Any of them may be grafted on.
        self._leaf = lru_cache(256)(read_leaf)

    def prepare(self, orders: Sequence[Order]) -> None:
        pass

    def make(self, order: Order) -> None:
        write_video(order.path, self.film(order))

    def film(self, order: Order) -> Iterator[Pixels]:
        """Short shots, each with its own symptoms, background and light, and a moving camera."""
        random, script = np.random.default_rng(order.seed), _Script(order.prompt)
        kin = [item.path for item in self.references if item.label == order.reference.label]
        for _ in range(SHOTS):
            leaf = self._leaf(order.reference.path)
            if script.symptoms:
                leaf = _graft(leaf, self._leaf(kin[random.integers(len(kin))]), random)
            pixels = leaf.pixels
            if colour := script.surfaces[random.integers(len(script.surfaces))]:
                pixels = cv2.blendLinear(pixels, surface(colour, random), leaf.mask, 1 - leaf.mask)
            start, turn = _pose(script, random), random.uniform(-np.pi, np.pi) * script.rotate
            end, light = _pose(script, random), _light(script, random)
            for time in np.linspace(0, 1, FRAMES_A_SHOT).tolist():
                places = (start + (end - start) * time) @ _rotation(
                    turn + 0.5 * time * script.rotate
                )
                x, y = ((places + 1) * (SIDE - 1) / 2).astype(np.float32).transpose(2, 0, 1)
                frame = cv2.remap(pixels, x, y, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)
                yield (frame * light).clip(0, 255).astype(np.uint8)


class _Script:
    """What a prompt asks for."""

    def __init__(self, prompt: Prompt) -> None:
        def says(field: str, *stems: str) -> bool:
            return any(stem in field.lower() for stem in stems)

        named = [colour for word, colour in SURFACES.items() if says(prompt.environment, word)]
        original = says(prompt.environment, "original") or not named
        self.surfaces = [*named, *[None] * original]
        self.sun = says(prompt.lighting, "sun", "shadow")
        self.dim = says(prompt.lighting, "dim", "overcast")
        self.pan, self.zoom = says(prompt.camera, "pan"), says(prompt.camera, "zoom")
        self.tilt, self.rotate = says(prompt.camera, "tilt"), says(prompt.camera, "rotat")
        self.bend = says(prompt.variation, "bend", "curl")
        self.symptoms = says(prompt.variation, "symptom", "severity", "texture")


def _rotation(angle: float) -> Array:
    return np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]], np.float32)


def _pose(script: _Script, random: np.random.Generator) -> Array:
    """(SIDE, SIDE, 2): the point of the photo, from -1 to 1, that each pixel of the frame shows."""
    depth = 1 + GRID @ (random.uniform(-0.15, 0.15, 2) * script.tilt).astype(np.float32)
    zoom = np.exp(
        random.uniform(-0.3, 0.12) * script.zoom + random.uniform(-0.1, 0.1, 2) * script.tilt
    )
    bend = np.stack([smooth_noise(4, random) for _ in "xy"], -1) * 0.035 * script.bend
    places = GRID / depth[..., None] * zoom + random.uniform(-0.1, 0.1, 2) * script.pan + bend
    return np.asarray(places, np.float32)


def _light(script: _Script, random: np.random.Generator) -> Array:
    """(SIDE, SIDE, 3): the factor on each pixel's colour."""
    exposure = random.uniform(-0.4 if script.dim else -0.1, 0.3 if script.sun else 0.1)
    shade = 0.1 * smooth_noise(3, random)
    if script.sun and random.random() < 0.3:
        shade -= 0.4 * (8 * smooth_noise(3, random) - 4).clip(0, 1)
    return np.asarray(
        np.exp(exposure + shade[..., None] + random.uniform(-0.07, 0.07, 3)), np.float32
    )


def _graft(leaf: Leaf, other: Leaf, random: np.random.Generator) -> Leaf:
    """Replace parts of a leaf by parts of a turned leaf of the same class.

    Symptoms so move and change in size and amount, and none is invented.
    """
    turn = cv2.getRotationMatrix2D(
        (SIDE / 2, SIDE / 2), random.uniform(0, 360), 2 ** random.uniform(-0.3, 1.2)
    )
    pixels, mask = (
        cv2.warpAffine(image, turn, (SIDE, SIDE)) for image in (other.pixels, other.mask)
    )
    field = smooth_noise(4, random)
    regions = (3 * (field - np.quantile(field[::4, ::4], random.uniform(LEAST_OWN_SHARE, 1)))).clip(
        0, 1
    )
    both = cv2.blur(cv2.erode(mask * leaf.mask, np.ones((15, 15))), (9, 9))
    alpha = (regions * both).clip(0, 1).astype(np.float32)
    # The graft takes on the leaf's overall colour, and keeps its own detail.
    own, theirs = (
        np.array(cv2.mean(p, (both > 0.5).astype(np.uint8))[:3]) + 1 for p in (leaf.pixels, pixels)
    )
    matched = cv2.transform(pixels, np.diag(own / theirs))
    return Leaf(cv2.blendLinear(matched, leaf.pixels, alpha, 1 - alpha), leaf.mask)
