"""What every box network offers, and our own: ResNet-18, a pyramid and a dense head."""

from collections.abc import Sequence

import torch.nn.functional as F
from torch import Tensor, nn

from cropsynth.data.types import Objects
from cropsynth.models import dense
from cropsynth.models.resnet import resnet_features
from cropsynth.runs.weights import Normalise, Origin

STRIDE, MULTIPLE, WIDTH = 8, 32, 64


class BoxNetwork(nn.Module):
    """Images are (B, 3, H, W) from 0 to 1, with sides in multiples of 32."""

    crop, batch, rate = 160, 16, 3e-3
    """The side of a training crop, the crops in a step, and the learning rate."""
    tile, only_tiles = 1280, False
    """A larger image is cut into tiles. Some networks know no other size."""
    finds_shapes = False
    """It gives keypoints itself, and needs no second network for them."""

    def loss(self, images: Tensor, objects: Sequence[Objects]) -> Tensor:
        raise NotImplementedError

    def candidates(self, image: Tensor) -> tuple[Tensor, Tensor]:
        """Scores (1, classes, C) and boxes (1, C, 4), before suppression."""
        raise NotImplementedError

    def find(self, image: Tensor, least_score: float = 0.0) -> Objects:
        scores, boxes = self.candidates(image)
        return dense.suppress(scores[0], boxes[0], least_score)[0]


class CentreNetwork(BoxNetwork):
    """`forward` gives maps as in `dense`."""

    stages: tuple[int, ...] = (2, 3, 4)

    def __init__(self, classes: int, keypoints: int, origin: Origin) -> None:
        super().__init__()
        self.classes = classes
        self.normalise, self.backbone = Normalise(), resnet_features(origin, self.stages)
        channels = self.backbone.feature_info.channels()
        self.laterals = nn.ModuleList(dense.conv_block(count, WIDTH, 1) for count in channels)
        self.blend = dense.conv_block(WIDTH, WIDTH)
        self.head = nn.Sequential(
            dense.conv_block(WIDTH, WIDTH),
            dense.conv_block(WIDTH, WIDTH),
            dense.output_layer(WIDTH, classes),
        )

    def forward(self, images: Tensor) -> Tensor:
        features = self.backbone(self.normalise(images))
        fine, middle, *coarse = (f(x) for f, x in zip(self.laterals, features, strict=True))
        if coarse:
            middle = middle + F.interpolate(coarse[0], scale_factor=2)
        maps: Tensor = self.head(fine + F.interpolate(self.blend(middle), scale_factor=2))
        return maps

    def loss(self, images: Tensor, objects: Sequence[Objects]) -> Tensor:
        targets = [dense.encode(o, self.crop // STRIDE, STRIDE, self.classes) for o in objects]
        return dense.dense_loss(self(images), dense.stack(targets), STRIDE)

    def candidates(self, image: Tensor) -> tuple[Tensor, Tensor]:
        boxes, logits = dense.decode(self(image), STRIDE)
        return logits.sigmoid(), boxes


class SmallCentreNetwork(CentreNetwork):
    """The default. It trains in half the time: objects of 40 pixels need little of stage 4."""

    crop, stages = 128, (2, 3)
