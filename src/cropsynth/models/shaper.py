"""Keypoints and masks, top-down: a network reads one crop around each box.

Its maps cover the crop. For masks there is one map of logits. For K keypoints there are K heat
maps, one more for any keypoint, and 3 K whose means are the logits of missing, hidden and visible.
Places within a crop run from 0 to 1.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from cropsynth.data import augment, geometry
from cropsynth.data.masks import fill, mask_outlines, outline_area
from cropsynth.data.shapes import cut, with_masks
from cropsynth.data.types import Array, Dataset, Objects, Pixels, Size
from cropsynth.runs.device import device, inference, to_tensor

MARGIN, MOST_STRETCH = 1.25, 2.0
OBJECT_PIXELS, SIDE_LIMITS = 96, (160, 4096)
MASK_SIDE, BATCH = 64, 16
PEAK, PEAK_REACH = 0.02, 0.06
"""The deviation of a keypoint's peak, and how far from the highest cell it is read."""
SURE = 0.95
SHAKE, TURN = 0.07, 0.2


class ShapeNetwork(nn.Module):
    """Crops (B, 3, H, W) from 0 to 1, of `size`, to maps."""

    size: Size = (128, 128)
    rate = 3e-3


def map_count(keypoints: int) -> int:
    """No keypoints means masks."""
    return 4 * keypoints + 1


def window(boxes: Array) -> Array:
    """(..., 4): the part of the image that is stretched to a crop."""
    sides, centres = boxes[..., 2:] - boxes[..., :2], (boxes[..., 2:] + boxes[..., :2]) / 2
    halves = np.maximum(sides, sides.max(-1, keepdims=True) / MOST_STRETCH).clip(2) * MARGIN / 2
    return np.concatenate([centres - halves, centres + halves], -1)


def _to_crop(part: Array, angle: float = 0.0, mirrored: bool = False) -> Array:
    """(2, 3): from the image's pixels to places in the crop of the window `part`."""
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    linear = np.diag(np.array([-1 if mirrored else 1, 1]) / (part[2:] - part[:2])) @ turn
    return np.asarray(np.c_[linear, 0.5 - linear @ (part[:2] + part[2:]) / 2])


def _crop(pixels: Pixels, matrix: Array, size: Size) -> Pixels:
    # Warping does not average, so a large window is first warped to a multiple of the size.
    over = int(np.clip(np.ceil(1 / (np.hypot(*matrix[:, :2].T) * size).min() - 0.25), 1, 4))
    large = (size[0] * over, size[1] * over)
    scaled = matrix * np.array(large)[:, None]
    scaled[:, 2] += scaled[:, :2].sum(1) / 2 - 0.5  # OpenCV counts from pixel centres.
    return geometry.resize(
        cv2.warpAffine(pixels, scaled, large, borderValue=geometry.PAD_GREY), size
    )


def crop_box(pixels: Pixels, box: Array, size: Size) -> Pixels:
    return _crop(pixels, _to_crop(window(box)), size)


def training_example(
    pixels: Pixels, one: Objects, size: Size, flip_idx: Sequence[int], random: np.random.Generator
) -> tuple[Pixels, Array]:
    """A shaken crop of one object, and its keypoints (K, 3) or its mask in that crop."""
    shake = random.normal(0, SHAKE, 4).clip(-0.2, 0.2) * np.tile(one.sizes[0], 2)
    mirrored = bool(random.random() < 0.5)
    matrix = _to_crop(window(one.boxes[0] + shake), random.uniform(-TURN, TURN), mirrored)
    if one.keypoints.size:
        answer = one.keypoints[0, list(flip_idx) if mirrored and flip_idx else slice(None)].copy()
        answer[:, :2] = answer[:, :2] @ matrix[:, :2].T + matrix[:, 2]
    else:
        outlines = [(p @ matrix[:, :2].T + matrix[:, 2]) * MASK_SIDE for p in one.polygons[0]]
        answer = fill(outlines, (MASK_SIDE, MASK_SIDE))
    return _crop(pixels, matrix, size), answer


def batch_sampler(
    dataset: Dataset, size: Size, jitter: float
) -> Callable[[np.random.Generator], tuple[Tensor, Tensor]]:
    """Draws crops and their answers, from the objects that have keypoints or a mask."""
    side = augment.working_side(augment.relative_side(dataset.samples), OBJECT_PIXELS, SIDE_LIMITS)
    load = augment.cached_loader(dataset.samples, side)

    def usable(objects: Objects) -> Array:
        points = objects.keypoints[..., 2].any(1)
        shaped = (
            points if dataset.keypoint_names else np.array(list(map(len, objects.polygons))) > 0
        )
        return np.flatnonzero(shaped & ~objects.crowd)

    choices = [(i, own) for i, s in enumerate(dataset.samples) if len(own := usable(s.objects))]

    def sample(random: np.random.Generator) -> tuple[Tensor, Tensor]:
        crops, answers = [], []
        for choice in random.integers(len(choices), size=BATCH).tolist():
            index, own = choices[choice]
            pixels, objects = load(index)
            one = objects[[random.choice(own)]]
            crop, answer = training_example(pixels, one, size, dataset.flip_idx, random)
            crops.append(
                augment.jitter_colour(augment.jitter_sharpness(crop, random), jitter, random)
            )
            answers.append(answer)
        return to_tensor(crops), torch.tensor(np.stack(answers), dtype=torch.float32).to(device())

    return sample


def _keypoint_maps(maps: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Heat (B, K, C), heat of any keypoint (B, C), states (B, K, 3) and cell places (C, 2)."""
    count, (height, width) = maps.shape[1] // 4, maps.shape[2:]
    flat = maps.float().flatten(2)
    x, y = ((torch.arange(n, device=maps.device) + 0.5) / n for n in (width, height))
    places = torch.stack(torch.meshgrid(x, y, indexing="xy"), -1).view(-1, 2)
    # All keypoints teach the shared map what one looks like; their own maps only say which.
    heat = flat[:, :count] + F.logsigmoid(flat[:, count, None])
    return heat, flat[:, count], flat[:, count + 1 :].mean(2).view(-1, count, 3), places


def shape_loss(maps: Tensor, answers: Tensor) -> Tensor:
    if maps.shape[1] == 1:
        masks = F.interpolate(answers[:, None], maps.shape[2:], mode="area")
        return 4 * F.binary_cross_entropy_with_logits(maps.float(), masks)
    heat, shared, states, places = _keypoint_maps(maps)
    known = (answers[..., 2] > 0) & ((answers[..., :2] - 0.5).abs() < 0.5).all(2)
    exponents = -(places - answers[:, :, None, :2]).square().sum(3) / (2 * PEAK**2)
    where = (-exponents.softmax(2) * heat.log_softmax(2)).sum(2)
    anywhere = (exponents.exp() * known[..., None]).amax(1)
    return (
        (where * known).sum() / known.sum().clamp(min=1)
        + 20 * F.binary_cross_entropy_with_logits(shared, anywhere)
        + 2 * F.cross_entropy(states.transpose(1, 2), answers[..., 2].long().clamp(0, 2))
    )


def read_shapes(maps: Tensor) -> Tensor:
    """Masks (B, H, W) from 0 to 1, or keypoints (B, K, 4): place, state and confidence."""
    if maps.shape[1] == 1:
        return maps[:, 0].float().sigmoid()
    heat, _, states, places = _keypoint_maps(maps)
    near = (places - places[heat.argmax(2)][:, :, None]).square().sum(3) < PEAK_REACH**2
    weights = heat.softmax(2) * near
    mass = weights.sum(2, keepdim=True)
    place = (weights[..., None] * places).sum(2) / mass
    # Counting often ends one too late, and then the last two keypoints share a peak.
    presence = 1 - states.softmax(2)[..., 0]
    same = (place[:, :, None] - place[:, None]).square().sum(3) < PEAK**2
    repeats = (same & (presence[:, None] > presence[..., None])).float().amax(2) * (presence < SURE)
    state = states.argmax(2).float() * (1 - repeats)
    return torch.cat([place, state[..., None], mass], 2)


@dataclass(frozen=True)
class Shaper:
    network: ShapeNetwork

    def usage(self) -> dict[str, str]:
        """How to run the network elsewhere."""
        return {
            "preprocessing": f"Widen the box about its centre until each side is at least 1/"
            f"{MOST_STRETCH:g} of the longer one, enlarge it {MARGIN} times, and stretch that part "
            "of the upright RGB picture to the input. Beyond the picture's edge use 114."
        }

    def _read(self, pixels: Pixels, objects: Objects) -> Array:
        crops = [crop_box(pixels, box, self.network.size) for box in objects.boxes]
        with inference():
            maps = [
                self.network(to_tensor(crops[i : i + BATCH])) for i in range(0, len(crops), BATCH)
            ]
        return read_shapes(torch.cat(maps)).cpu().numpy()

    def add(self, pixels: Pixels, objects: Objects) -> Objects:
        """The boxes with their keypoints or masks. A box in which there are none is dropped."""
        if not len(objects):
            return objects
        return _shaped(objects, self._read(pixels, objects), geometry.size_of(pixels))

    def each(self, pixels: Pixels, objects: Objects) -> list[Objects]:
        """What `add` gives for each box alone."""
        if not len(objects):
            return []
        shapes, size = self._read(pixels, objects), geometry.size_of(pixels)
        return [_shaped(objects[[i]], shape[None], size) for i, shape in enumerate(shapes)]


def _shaped(objects: Objects, shapes: Array, size: Size) -> Objects:
    parts = window(objects.boxes)
    if shapes.shape[2] > 4:
        polygons = tuple(map(_outlines, shapes, parts))
        return cut(with_masks(objects, polygons)[np.array(list(map(bool, polygons)))], size)
    places = parts[:, None, :2] + shapes[..., :2] * (parts[:, 2:] - parts[:, :2])[:, None]
    present = shapes[..., 2:3] > 0
    keypoints = np.dstack([places.clip(0, size) * present, shapes[..., 2:3]])
    return replace(objects, keypoints=keypoints)[present.any((1, 2))]


def _outlines(mask: Array, part: Array) -> tuple[Array, ...]:
    """The outlines of a mask over the window `part`, without specks."""
    sides = part[2:] - part[:2]
    width, height = sides.round().clip(8, 256).astype(int).tolist()
    outlines = mask_outlines((cv2.resize(mask, (width, height)) > 0.5).astype(np.uint8))
    areas = list(map(outline_area, outlines))
    simple = (
        cv2.approxPolyDP(outline.astype(np.float32), 0.75, True)[:, 0]
        for outline, area in zip(outlines, areas, strict=True)
        if area > 0.1 * max(areas)
    )
    return tuple(part[:2] + o * sides / (width, height) for o in simple if len(o) > 2)
