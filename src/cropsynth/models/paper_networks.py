"""D4's detectors, each with the network and the loss of the library that owns it."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torchvision.ops import box_convert

from cropsynth.data.types import Array, Objects
from cropsynth.errors import needs_extra
from cropsynth.models import dense
from cropsynth.models.boxes import BoxNetwork
from cropsynth.runs.weights import Normalise, Origin, fetch, transformers_model


def _floats(values: Array, like: Tensor) -> Tensor:
    return torch.tensor(values, dtype=torch.float32, device=like.device)


def _fractions(objects: Objects, images: Tensor) -> Tensor:
    """(N, 4): centres and sides as shares of a square crop."""
    return _floats(np.hstack([objects.centres, objects.sizes]) / images.shape[3], images)


def _quicken_statistics(model: torch.nn.Module) -> None:
    """The libraries' batch norm momenta, 0.01 to 0.03, are made for far longer training."""
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 0.1


class Yolo(BoxNetwork):
    """YOLOv8n from ultralytics."""

    rate = 2e-3

    def __init__(self, classes: int, keypoints: int, origin: Origin) -> None:
        super().__init__()
        # Left alone, ultralytics sends analytics and installs packages.
        os.environ.update(YOLO_OFFLINE="1", YOLO_AUTOINSTALL="false")
        with needs_extra("YOLOv8", "yolo"):
            from ultralytics.cfg import get_cfg
            from ultralytics.nn import tasks
        self.classes, self.keypoints = classes, keypoints * self.finds_shapes
        self.model: Any = (
            tasks.PoseModel("yolov8n-pose.yaml", 3, classes, (keypoints, 3), verbose=False)
            if self.finds_shapes
            else tasks.DetectionModel("yolov8n.yaml", 3, classes, verbose=False)
        )
        self.model.args = get_cfg()
        if origin.pretrained:
            file = origin.weights or fetch("Ultralytics/YOLOv8", "yolov8n.pt")
            self.model.load(tasks.load_checkpoint(str(file))[0], verbose=False)
        _quicken_statistics(self.model)

    def loss(self, images: Tensor, objects: Sequence[Objects]) -> Tensor:
        objects = [o[~o.crowd] for o in objects]
        every = Objects.join(objects)
        points = every.keypoints if self.keypoints else every.keypoints[:, :0]
        side = images.shape[3]
        batch = {
            "img": images,
            "batch_idx": _floats(np.arange(len(objects)).repeat(list(map(len, objects))), images),
            "cls": _floats(every.classes, images),
            "bboxes": _fractions(every, images),
            "keypoints": _floats(
                points.reshape(len(every), self.keypoints, 3) / (side, side, 1), images
            ),
        }
        total: Tensor = self.model.loss(batch)[0].sum()
        return total / len(images)

    def find(self, image: Tensor, least_score: float = 0.0) -> Objects:
        with torch.autocast(image.device.type, enabled=False):  # It decodes pixels in the network.
            cells = self.model(image)[0][0]
        boxes, scores, points = cells.split([4, self.classes, 3 * self.keypoints])
        found, chosen = dense.suppress(scores, box_convert(boxes.T, "cxcywh", "xyxy"), least_score)
        keypoints = points.T.cpu()[chosen].reshape(len(found), self.keypoints, 3).double().numpy()
        keypoints[..., 2] = 2 * (keypoints[..., 2] > 0.5)  # It does not tell hidden from visible.
        keypoints[..., :2] *= keypoints[..., 2:] > 0
        return replace(found, keypoints=keypoints)


class YoloPose(Yolo):
    finds_shapes = True


class EfficientDet(BoxNetwork):
    """EfficientDet-D0 from effdet, on an ImageNet backbone."""

    crop, batch = 256, 8
    tile, only_tiles = crop, True

    def __init__(self, classes: int, keypoints: int, origin: Origin) -> None:
        super().__init__()
        with needs_extra("EfficientDet", "efficientdet"):
            import effdet
        config = effdet.get_efficientdet_config("efficientdet_d0")
        config.update({"num_classes": classes, "image_size": (self.crop, self.crop)})
        if origin.pretrained:
            file = fetch(f"timm/{origin.weights or 'efficientnet_b0.ra_in1k'}")
            config.backbone_args["pretrained_cfg_overlay"] = {"file": str(file)}
        self.normalise = Normalise()
        self.bench: Any = effdet.DetBenchTrain(effdet.EfficientDet(config, origin.pretrained))
        _quicken_statistics(self.bench)

    def loss(self, images: Tensor, objects: Sequence[Objects]) -> Tensor:
        objects = [o[~o.crowd] for o in objects]
        target = {  # Rows before columns, and classes from 1.
            "bbox": [_floats(o.boxes[:, [1, 0, 3, 2]], images) for o in objects],
            "cls": [_floats(o.classes + 1, images) for o in objects],
        }
        total: Tensor = self.bench(self.normalise(images), target)["loss"]
        return total

    def candidates(self, image: Tensor) -> tuple[Tensor, Tensor]:
        from effdet.anchors import decode_box_outputs

        anchors = self.bench.anchors.boxes
        logits, offsets = (
            torch.cat([level[0].permute(1, 2, 0).flatten() for level in part])
            .view(len(anchors), -1)
            .float()
            for part in self.bench.model(self.normalise(image))
        )
        return logits.T.sigmoid()[None], decode_box_outputs(offsets, anchors, True)[None]


class Detr(BoxNetwork):
    """DETR from transformers. Its boxes are shares of the picture, so it sees one size only."""

    crop, batch, rate = 256, 4, 1e-4
    tile, only_tiles = crop, True

    def __init__(self, classes: int, keypoints: int, origin: Origin) -> None:
        from transformers import DetrForObjectDetection

        super().__init__()
        self.normalise = Normalise()
        self.model: Any = transformers_model(
            DetrForObjectDetection, "facebook/detr-resnet-50", origin, None
        )
        # Every class starts as any object. A new layer would take thousands of steps at this rate.
        old, new = (
            self.model.class_labels_classifier,
            torch.nn.Linear(self.model.config.d_model, classes + 1),
        )
        for ours, theirs in zip(new.parameters(), old.parameters(), strict=True):
            ours.data[:-1], ours.data[-1] = theirs.data[:-1].mean(0), theirs.data[-1]
        new.bias.data[:-1] += np.log((old.out_features - 1) / classes)
        self.model.class_labels_classifier, self.model.config.num_labels = new, classes
        # The paper trains the backbone ten times as slowly; over so few steps that is not at all.
        self.model.model.backbone.requires_grad_(not origin.pretrained)

    def loss(self, images: Tensor, objects: Sequence[Objects]) -> Tensor:
        labels = [
            {"class_labels": _floats(o.classes, images).long(), "boxes": _fractions(o, images)}
            for o in (o[~o.crowd] for o in objects)
        ]
        total: Tensor = self.model(self.normalise(images), labels=labels).loss
        return total

    def candidates(self, image: Tensor) -> tuple[Tensor, Tensor]:
        output = self.model(self.normalise(image))
        boxes = box_convert(output.pred_boxes.float() * self.crop, "cxcywh", "xyxy")
        return output.logits.float().softmax(2)[..., :-1].transpose(1, 2), boxes
