"""ONNX files, float and int8, that say how to use them and are checked against PyTorch."""

import json
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import torch
from onnxruntime import quantization
from torch import Tensor, nn

from cropsynth.data.types import Array, Pixels
from cropsynth.errors import CropsynthError
from cropsynth.models import shaper
from cropsynth.models.boxes import MULTIPLE, CentreNetwork
from cropsynth.models.classifier import SIDE, Classifier
from cropsynth.models.detector import Detector
from cropsynth.runs.progress import log

FLOAT_TOLERANCE = 1e-3
LEAST_INT8_AGREEMENT = 0.95
INT8_TOLERANCE = 0.15


class _Graph(nn.Module):
    """From uint8 RGB (1, H, W, 3) to a classifier's scores, scores and boxes, or a shape."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network.to("cpu", memory_format=torch.contiguous_format)  # type: ignore[call-overload]
        self.eval()

    def forward(self, image: Tensor) -> tuple[Tensor, ...]:
        image = image.permute(0, 3, 1, 2).float() / 255
        if isinstance(self.network, CentreNetwork):
            return self.network.candidates(image)
        if isinstance(self.network, shaper.ShapeNetwork):
            return (shaper.read_shapes(self.network(image)),)
        return (self.network(image).softmax(1),)


class _Calibration(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, images: Sequence[Array]) -> None:
        self._feeds = ({"image": image} for image in images)

    def get_next(self) -> dict[str, Array] | None:
        return next(self._feeds, None)


def export_onnx(
    model: Detector | Classifier, pictures: Iterable[Pixels], folder: Path
) -> dict[str, Any]:
    """Write `model.onnx` and, for keypoints or masks, `shapes.onnx`; each also as int8."""
    if isinstance(model, Classifier):
        about = {"names": json.dumps(model.names), **model.usage()}
        images = [model.prepare(picture) for picture in pictures]
        return _export(model.network, images, ["scores"], about, folder / "model.onnx")
    if not isinstance(model.network, CentreNetwork):
        raise CropsynthError(f"{model.model} cannot be exported; `small` and `large` can")

    images, crops = [], list[Pixels]()
    for picture in pictures:
        images.append(model.prepare(picture))
        if model.shaper:
            boxes = replace(model, shaper=None).detect(picture).boxes[:1]
            crops += [shaper.crop_box(picture, box, model.shaper.network.size) for box in boxes]
    about = {"names": json.dumps(model.labels.names), **model.usage()}
    result = _export(model.network, images, ["scores", "boxes"], about, folder / "model.onnx")
    if model.shaper:
        if not crops:
            raise CropsynthError("the model finds nothing in these images; give others as --images")
        about = {"keypoint_names": json.dumps(model.labels.keypoint_names), **model.shaper.usage()}
        result[model.task] = _export(
            model.shaper.network, crops, [model.task], about, folder / "shapes.onnx"
        )
    return result


def _export(
    network: nn.Module,
    pictures: Sequence[Pixels],
    outputs: list[str],
    about: dict[str, str],
    plain: Path,
) -> dict[str, Any]:
    """Half of `pictures` calibrate, and half check."""
    graph, detects = _Graph(network), "boxes" in outputs
    images, small = [picture[None] for picture in pictures], plain.with_suffix(".int8.onnx")
    shape = (1, SIDE, SIDE + 2 * MULTIPLE, 3) if detects else images[0].shape
    sides = {
        axis: MULTIPLE * torch.export.Dim(name) for axis, name in ((1, "rows"), (2, "columns"))
    }
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        program: Any = torch.onnx.export(
            graph,
            (torch.zeros(shape, dtype=torch.uint8),),
            input_names=["image"],
            output_names=outputs,
            dynamic_shapes=[sides] if detects else None,
            verbose=False,
        )
    proto = program.model_proto
    for node in proto.graph.node:
        del node.metadata_props[:]  # Stack traces, with the paths of this machine.
    onnx.helper.set_model_props(proto, about)
    onnx.save(proto, plain)
    quantization.quantize_static(
        plain,
        small,
        _Calibration(images[::2]),
        op_types_to_quantize=["Conv", "MatMul", "Gemm", "Relu", "MaxPool"],
        per_channel=True,
        activation_type=quantization.QuantType.QUInt8,
        reduce_range=True,  # Processors without VNNI overflow on full 8-bit weights.
    )

    checks = images[1::2] or images
    with torch.no_grad():
        expected = [graph(torch.from_numpy(image))[0].numpy() for image in checks]
    error = max(
        float(np.abs(a - b).max()) for a, b in zip(expected, _scores(plain, checks), strict=True)
    )
    if not error < FLOAT_TOLERANCE:
        raise CropsynthError(f"the exported model's scores differ from PyTorch's by {error:.2g}")
    agreement = _agreement(expected, _scores(small, checks), outputs[-1])
    if agreement < LEAST_INT8_AGREEMENT:
        log.warning("int8 agrees with PyTorch on only %.0f%%, so it was not kept", 100 * agreement)
        small.unlink()
    files = {file.name: file.stat().st_size for file in (plain, small) if file.exists()}
    return {"bytes": files, "float_error": error, "int8_agreement": agreement}


def _scores(path: Path, images: Sequence[Array]) -> list[Array]:
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    return [session.run(None, {"image": image})[0] for image in images]


def _agreement(expected: Sequence[Array], found: Sequence[Array], output: str) -> float:
    """The share of images with the same class, of keypoints nearby, or of cells on objects with a
    close score."""
    if output == "keypoints":
        a, b = np.hstack(expected)[0], np.hstack(found)[0]
        near = (np.abs(a - b)[:, :2].max(1) < shaper.PEAK) & (a[:, 2] == b[:, 2])
        return float((near | (a[:, 2] + b[:, 2] == 0)).mean())
    if output == "scores":
        return float((np.vstack(expected).argmax(1) == np.vstack(found).argmax(1)).mean())
    a, b = (np.hstack([scores.ravel() for scores in side]) for side in (expected, found))
    on_object = np.maximum(a, b) >= min(0.3, a.max())
    return float((np.abs(a - b)[on_object] < INT8_TOLERANCE).mean())
