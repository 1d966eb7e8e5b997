"""The networks that a `Shaper` can use: ours on ResNet-18, HRNet and ViTPose."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from cropsynth.models.dense import conv_block
from cropsynth.models.resnet import resnet_features
from cropsynth.models.shaper import ShapeNetwork
from cropsynth.runs.weights import Normalise, Origin, timm_model, transformers_model

WIDTH = 96


class Decoder(nn.Module):
    """From a grid of features to maps four times as fine (Xiao et al. 2018)."""

    def __init__(self, inputs: int, maps: int) -> None:
        super().__init__()
        self.reduce = conv_block(inputs, WIDTH, 1)
        self.places = nn.Conv2d(2, WIDTH, 1)
        # Numbering a keypoint means counting those before it, so each cell must see the whole crop.
        self.blocks = nn.ModuleList(
            nn.Sequential(conv_block(WIDTH, WIDTH), conv_block(WIDTH, WIDTH)) for _ in range(3)
        )
        self.enlarge = nn.Sequential(
            nn.ConvTranspose2d(WIDTH, 64, 2, 2),
            conv_block(64, 64),
            nn.ConvTranspose2d(64, 48, 2, 2),
            conv_block(48, 48),
            nn.Conv2d(48, maps, 1),
        )

    def forward(self, features: Tensor) -> Tensor:
        axes = [torch.linspace(-2, 2, n, device=features.device) for n in features.shape[2:]]
        places = torch.stack(torch.meshgrid(*axes, indexing="ij"))[None]
        hidden = self.reduce(features) + self.places(places)
        for block in self.blocks:
            hidden = hidden + block(hidden)
        maps: Tensor = self.enlarge(hidden)
        return maps


class ResNetShapes(ShapeNetwork):
    def __init__(self, maps: int, origin: Origin) -> None:
        super().__init__()
        self.normalise, self.backbone = Normalise(), resnet_features(origin, (2, 3))
        self.decoder = Decoder(4 * 128 + 256, maps)

    def forward(self, crops: Tensor) -> Tensor:
        fine, coarse = self.backbone(self.normalise(crops))
        maps: Tensor = self.decoder(torch.cat([F.pixel_unshuffle(fine, 2), coarse], 1))
        return maps


class HRNetShapes(ShapeNetwork):
    """timm's HRNet-W18 with its four branches joined, as in HRNetV2 (Wang et al. 2020)."""

    rate = 1e-3

    def __init__(self, maps: int, origin: Origin) -> None:
        super().__init__()
        self.normalise = Normalise()
        self.backbone = timm_model(
            origin.weights or "hrnet_w18.ms_aug_in1k",
            pretrained=origin.pretrained,
            features_only=True,
            feature_location="",
            out_indices=(1, 2, 3, 4),
        )
        inputs = sum(self.backbone.feature_info.channels())
        self.head = nn.Sequential(conv_block(inputs, WIDTH, 1), nn.Conv2d(WIDTH, maps, 1))

    def forward(self, crops: Tensor) -> Tensor:
        branches = self.backbone(self.normalise(crops))
        joined = [F.interpolate(b, branches[0].shape[2:], mode="bilinear") for b in branches]
        maps: Tensor = self.head(torch.cat(joined, 1))
        return maps


class ViTPoseShapes(ShapeNetwork):
    """transformers' ViTPose (Xu et al. 2022), which has no loss of its own."""

    rate = 5e-4

    def __init__(self, maps: int, origin: Origin) -> None:
        from transformers import VitPoseForPoseEstimation

        super().__init__()
        self.normalise = Normalise()
        self.model: Any = transformers_model(
            VitPoseForPoseEstimation, "usyd-community/vitpose-base-simple", origin, maps
        )
        height, width = self.model.backbone.config.image_size
        self.size = (width, height)

    def forward(self, crops: Tensor) -> Tensor:
        expert = torch.zeros(len(crops), dtype=torch.long, device=crops.device)  # For ViTPose++.
        maps: Tensor = self.model(self.normalise(crops), dataset_index=expert).heatmaps
        return maps
