"""ResNet-18 as a backbone."""

from typing import Any

import torch
from torch import Tensor, nn

from cropsynth.runs.weights import Origin, timm_model

BACKBONE = "resnet18.a1_in1k"


class _MaxPool(nn.MaxPool2d):
    """The same 3x3 maximum at stride 2. On a CPU, strided slices are ten times as fast."""

    def forward(self, x: Tensor) -> Tensor:
        if x.device.type != "cpu" or x.requires_grad or torch.compiler.is_exporting():
            return super().forward(x)  # type: ignore[no-any-return]
        rows = torch.maximum(x[:, :, ::2], x[:, :, 1::2])
        rows[:, :, 1:].clamp_(min=x[:, :, 1:-1:2])
        both = torch.maximum(rows[..., ::2], rows[..., 1::2])
        both[..., 1:].clamp_(min=rows[..., 1:-1:2])
        return both


def resnet_features(origin: Origin, stages: tuple[int, ...]) -> Any:
    """Gives the outputs of `stages`, for images whose sides are multiples of 4."""
    backbone = timm_model(
        BACKBONE, pretrained=origin.pretrained, features_only=True, out_indices=stages
    )
    backbone.maxpool = _MaxPool(3, 2, 1)
    # The first layers cost the most to train and have the least to learn.
    for layer in (backbone.conv1, backbone.bn1, backbone.layer1):
        layer.requires_grad_(False)
    return backbone
