"""Dense detection, shared by the teacher and the default detector.

A map has shape (4 + classes, H, W). Each cell holds a box, as the offset of its centre and the
logarithm of its half sides in units of two cells, and then one logit for each class. Every cell
near an object's centre learns that object's box, as in TTFNet (Liu et al. 2020).
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torchvision.ops import batched_nms, box_iou, generalized_box_iou_loss

from cropsynth.data.types import Objects

SPREAD = 0.2  # The deviation of an object's Gaussian, as a share of its sides.
LOWEST_SCORE = 0.03
NMS_IOU, VOTE_IOU = 0.35, 0.55
MOST_CANDIDATES, MOST_OBJECTS = 10_000, 1000


class Targets(NamedTuple):
    """What the C cells of a map should say. `stack` adds a batch dimension."""

    heat: Tensor
    """(classes, C): 1 at an object's centre, falling to 0."""
    boxes: Tensor
    """(C, 4)."""
    box_weights: Tensor
    """(C,): sums to 1 over each object."""
    counted: Tensor
    """(C,): 0 inside a crowd region."""


def stack(targets: Sequence[Targets]) -> Targets:
    return Targets(*map(torch.stack, zip(*targets, strict=True)))


def conv_block(inputs: int, outputs: int, kernel: int = 3, dilation: int = 1) -> nn.Sequential:
    conv = nn.Conv2d(inputs, outputs, kernel, 1, kernel // 2 * dilation, dilation, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


def output_layer(inputs: int, classes: int) -> nn.Conv2d:
    """The last layer. It starts by finding almost nothing, which steadies the first steps."""
    layer = nn.Conv2d(inputs, 4 + classes, 1)
    nn.init.normal_(layer.weight, std=0.01)
    layer.bias = nn.Parameter(torch.tensor([0.0] * 4 + [-3.0] * classes))
    return layer


def cell_centres(height: int, width: int, stride: int) -> Tensor:
    """(H * W, 2) in pixels."""
    x, y = torch.meshgrid(torch.arange(width), torch.arange(height), indexing="xy")
    return (torch.stack([x, y], -1).reshape(-1, 2) + 0.5) * stride


def encode(objects: Objects, cells: int, stride: int, classes: int) -> Targets:
    """The targets for a square map of `cells` a side."""
    points = cell_centres(cells, cells, stride)
    crowds = torch.tensor(objects.boxes[objects.crowd], dtype=torch.float32)
    inside = (points[:, None] >= crowds[:, :2]) & (points[:, None] <= crowds[:, 2:])
    counted = ~inside.all(2).any(1)
    heat = torch.zeros(classes, len(points))
    objects = objects[~objects.crowd]
    if not len(objects):
        return Targets(heat, torch.zeros(len(points), 4), torch.zeros(len(points)), counted)

    boxes = torch.tensor(objects.boxes, dtype=torch.float32)
    deviations = ((boxes[:, 2:] - boxes[:, :2]) * SPREAD).clamp(min=stride / 2)
    offsets = (points[:, None] - (boxes[:, :2] + boxes[:, 2:]) / 2) / deviations
    gaussians = torch.exp(-offsets.square().sum(2) / 2)
    value, owner = (gaussians / gaussians.amax(0)).max(1)
    value = value * (value > 0.1)
    heat[torch.tensor(objects.classes)[owner], torch.arange(len(points))] = value
    totals = torch.zeros(len(boxes)).index_add(0, owner, value)
    return Targets(heat, boxes[owner], value / totals[owner].clamp(min=1e-3), counted | (value > 0))


def decode(maps: Tensor, stride: int) -> tuple[Tensor, Tensor]:
    """From (B, 4 + classes, H, W) to boxes (B, C, 4) and logits (B, classes, C)."""
    points = cell_centres(maps.shape[2], maps.shape[3], stride).to(maps.device)
    flat = maps.float().flatten(2)
    centres = points + flat[:, :2].transpose(1, 2) * 2 * stride
    halves = flat[:, 2:4].transpose(1, 2).clamp(-4, 4).exp() * 2 * stride
    return torch.cat([centres - halves, centres + halves], 2), flat[:, 4:]


def dense_loss(maps: Tensor, targets: Targets, stride: int) -> Tensor:
    """Quality focal loss (Li et al. 2020) on the classes plus generalised IoU on the boxes."""
    heat, true_boxes, weights, counted = (part.to(maps.device) for part in targets)
    boxes, logits = decode(maps, stride)
    entropy = F.binary_cross_entropy_with_logits(logits, heat, reduction="none")
    focal = entropy * (logits.sigmoid() - heat).square() * counted[:, None]
    near = weights > 0
    misfit: Tensor = generalized_box_iou_loss(boxes[near], true_boxes[near]) * weights[near]
    return 2 * (focal.sum() / heat.sum().clamp(min=1) + misfit.sum() / weights.sum().clamp(min=1))


def read_map(maps: Tensor, stride: int) -> Tensor:
    """One image's map (1, 4 + classes, H, W) as (4 + classes, H, W) of box corners and scores."""
    boxes, logits = decode(maps, stride)
    return torch.cat([boxes[0].T, logits[0].sigmoid()]).view(maps.shape[1:]).cpu()


def find_objects(cells: Tensor, least_score: float = 0.0) -> Objects:
    """One box for each object, best first, from what `read_map` gives."""
    return suppress(cells[4:].flatten(1), cells[:4].flatten(1).T, least_score)[0]


def suppress(scores: Tensor, boxes: Tensor, least_score: float = 0.0) -> tuple[Objects, Tensor]:
    """The objects among scores (classes, C) and boxes (C, 4), best first, and the cell of each.

    Suppression picks the objects, and the boxes that overlap each one vote on its edges. Most
    of the work is on weak boxes, which `least_score` saves without changing the others.
    """
    boxes, scores = boxes.float().cpu(), scores.float().cpu().flatten()
    scores, index = scores.topk(min(MOST_CANDIDATES, len(scores)))
    scores, index = scores[scores > LOWEST_SCORE], index[scores > LOWEST_SCORE]
    cells, classes = index % len(boxes), index // len(boxes)
    solid = (boxes[cells, 2:] > boxes[cells, :2]).all(1)
    cells, classes, scores = cells[solid], classes[solid], scores[solid]
    boxes = boxes[cells]
    strong = slice(int((scores.double() >= least_score).sum()))
    kept = batched_nms(boxes[strong], scores[strong], classes[strong], NMS_IOU)[:MOST_OBJECTS]
    overlap = box_iou(boxes[kept], boxes) * (classes[kept, None] == classes)
    votes = (overlap > VOTE_IOU) * overlap * scores.square()
    voted = votes.double() @ boxes.double() / votes.sum(1, keepdim=True)  # Not in bfloat16.
    found = Objects.of(voted.numpy(), classes[kept].numpy(), scores=scores[kept].numpy())
    return found, cells[kept]


def merge(tiles: Sequence[Objects]) -> Objects:
    """The objects of all tiles, best first. One on a border may have been found twice."""
    found = Objects.join(tiles)
    if len(tiles) == 1:
        return found
    boxes, scores, classes = map(torch.from_numpy, (found.boxes, found.scores, found.classes))
    return found[batched_nms(boxes, scores, classes, NMS_IOU).numpy()]
