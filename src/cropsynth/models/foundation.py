"""Frozen DINOv2 (Oquab et al. 2023): patch features for the teacher, embeddings for selection."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from cropsynth.data.geometry import pad, size_of
from cropsynth.data.types import Pixels
from cropsynth.runs.device import device, fast_dtype, to_tensor
from cropsynth.runs.weights import Normalise, timm_model

FOUNDATION = "vit_small_patch14_dinov2.lvd142m"
PATCH = 14
# The last block names things and the ninth places them. Earlier ones carry the domain's texture.
BLOCKS = (8, 11)
WIDTH = 384 * len(BLOCKS)
TILE_PATCHES = 26
PATCHES_AT_ONCE = {"cpu": 600, "mps": 4096, "cuda": 16_384}
"""On a CPU, what stays in its cache."""


@cache
def networks() -> tuple[Normalise, Any]:
    network = timm_model(FOUNDATION, dynamic_img_size=True).requires_grad_(False).eval()
    for block in network.blocks:
        # The CPU's fused attention is the slower one in bfloat16, by a third of the whole network.
        block.attn.fused_attn = (device().type, fast_dtype()) != ("cpu", torch.bfloat16)
    return Normalise().to(device()), network.to(device(), fast_dtype())


def _batches(images: Tensor) -> list[Tensor]:
    normalise, _ = networks()
    each = max(1, PATCHES_AT_ONCE[device().type] * PATCH**2 // images[0, 0].numel())
    return [normalise(batch).to(fast_dtype()) for batch in images.split(each)]


def patch_features(images: Tensor) -> Tensor:
    """(B, WIDTH, H / 14, W / 14) for images (B, 3, H, W) whose sides are multiples of 14."""
    _, network = networks()
    options = {"indices": BLOCKS, "norm": True, "intermediates_only": True}
    parts = [torch.cat(network.forward_intermediates(b, **options), 1) for b in _batches(images)]
    return torch.cat(parts).contiguous(memory_format=torch.channels_last)


def tiled_features(pixels: Pixels) -> Tensor:
    """`patch_features` for an image of any size. Tiles keep the cost linear in its area."""
    patches = [-(-side // PATCH) for side in size_of(pixels)]
    across, down = (-(-count // TILE_PATCHES) for count in patches)
    width, height = -(-patches[0] // across), -(-patches[1] // down)
    image = to_tensor([pad(pixels, (across * width * PATCH, down * height * PATCH))])
    tiles = image.reshape(3, down, height * PATCH, across, width * PATCH).permute(1, 3, 0, 2, 4)
    features = patch_features(tiles.flatten(0, 1)).reshape(down, across, WIDTH, height, width)
    whole = features.permute(2, 0, 3, 1, 4).reshape(1, WIDTH, down * height, across * width)
    return whole[..., : patches[1], : patches[0]].contiguous(memory_format=torch.channels_last)


def embeddings(images: Sequence[Pixels]) -> Tensor:
    """(B, 384) of length 1, on the CPU, for images of one size whose sides are multiples of 14."""
    _, network = networks()
    tokens = torch.cat([network(batch) for batch in _batches(to_tensor(images))])
    return F.normalize(tokens.float()).cpu()
