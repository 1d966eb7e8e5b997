"""ONNX files, float and int8, that say how to use them and are checked against PyTorch."""

import json
import warnings
from collections.abc import Iterable, Sequence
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
from cropsynth.models import dense
from cropsynth.models.classifier import SIDE, Classifier
from cropsynth.models.detector import MULTIPLE, STRIDE, Detector
from cropsynth.runs.progress import log

FLOAT_TOLERANCE = 1e-3
LEAST_INT8_AGREEMENT = 0.95
INT8_TOLERANCE = 0.15


class _Graph(nn.Module):
    """From uint8 RGB (1, H, W, 3) to scores and, for a detector, boxes."""

    def __init__(self, network: nn.Module, detects: bool) -> None:
        super().__init__()
        self.network, self.detects = network, detects

    def forward(self, image: Tensor) -> tuple[Tensor, ...]:
        output = self.network(image.permute(0, 3, 1, 2).float() / 255)
        if not self.detects:
            return (output.softmax(1),)
        boxes, logits = dense.decode(output, STRIDE)
        return logits.sigmoid(), boxes


class _Calibration(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, images: Sequence[Array]) -> None:
        self._feeds = ({"image": image} for image in images)

    def get_next(self) -> dict[str, Array] | None:
        return next(self._feeds, None)


def export_onnx(
    model: Detector | Classifier, pictures: Iterable[Pixels], folder: Path
) -> dict[str, Any]:
    """Write `model.onnx` and `model.int8.onnx`. Half of `pictures` calibrate, and half check."""
    detects = isinstance(model, Detector)
    graph = _Graph(model.network, detects).to("cpu", memory_format=torch.contiguous_format).eval()  # type: ignore[call-overload]
    images = [model.prepare(picture)[None] for picture in pictures]
    plain, small = folder / "model.onnx", folder / "model.int8.onnx"
    sides = {
        axis: MULTIPLE * torch.export.Dim(name) for axis, name in ((1, "rows"), (2, "columns"))
    }
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        program: Any = torch.onnx.export(
            graph,
            (torch.zeros(1, SIDE, SIDE + 2 * MULTIPLE * detects, 3, dtype=torch.uint8),),
            input_names=["image"],
            output_names=["scores", "boxes"][: 1 + detects],
            dynamic_shapes=[sides] if detects else None,
            verbose=False,
        )
    proto = program.model_proto
    for node in proto.graph.node:
        del node.metadata_props[:]  # Stack traces, with the paths of this machine.
    onnx.helper.set_model_props(proto, {"names": json.dumps(model.names), **model.usage()})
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
    agreement = _agreement(expected, _scores(small, checks), detects)
    if agreement < LEAST_INT8_AGREEMENT:
        log.warning("int8 agrees with PyTorch on only %.0f%%, so it was not kept", 100 * agreement)
        small.unlink()
    files = {file.name: file.stat().st_size for file in (plain, small) if file.exists()}
    return {"bytes": files, "float_error": error, "int8_agreement": agreement}


def _scores(path: Path, images: Sequence[Array]) -> list[Array]:
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    return [session.run(["scores"], {"image": image})[0] for image in images]


def _agreement(expected: Sequence[Array], found: Sequence[Array], detects: bool) -> float:
    """The share of images with the same class, or of cells on objects with a close score."""
    if not detects:
        return float((np.vstack(expected).argmax(1) == np.vstack(found).argmax(1)).mean())
    a, b = (np.hstack([scores.ravel() for scores in side]) for side in (expected, found))
    on_object = np.maximum(a, b) >= min(0.3, a.max())
    return float((np.abs(a - b)[on_object] < INT8_TOLERANCE).mean())
