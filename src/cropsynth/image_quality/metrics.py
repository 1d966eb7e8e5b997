"""D4's image metrics. Each comes from the library that is named, or says why it cannot."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, TypeAlias

import numpy as np
import torch
from safetensors import safe_open
from torch import Tensor

from cropsynth.data import geometry
from cropsynth.data.types import Objects, Pixels
from cropsynth.errors import CropsynthError, blame, needs_extra
from cropsynth.image_quality.embeddings import embedder
from cropsynth.runs.device import device, to_pixels, to_tensor
from cropsynth.runs.weights import fetch

Function: TypeAlias = Callable[..., Tensor]
"""Of an image and perhaps its reference, each (1, 3, H, W) from 0 to 1."""


@dataclass(frozen=True)
class Metric:
    load: Callable[[], Function]
    higher_is_better: bool
    reference: bool = True
    least_side: int = 81
    """A smaller picture is enlarged to this."""


def _piq(name: str) -> Function:
    import piq

    function: Function = getattr(piq, name)
    return function


def _emd(image: Tensor, reference: Tensor) -> Tensor:
    """Between the channels' histograms. In one dimension, moving earth pairs sorted values."""
    a, b = (x.flatten(2).sort().values for x in (image, reference))
    return (a - b).abs().mean()


def _lpips() -> Function:
    """The authors' package, on VGG-16. timm's copy of torchvision's weights spares a pickle."""
    import lpips

    file = fetch("timm/vgg16.tv_in1k")
    with warnings.catch_warnings(action="ignore"), torch.random.fork_rng(devices=[]):
        network = lpips.LPIPS(net="vgg", pnet_rand=True, verbose=False)
    with safe_open(file, "pt") as weights:
        names = {name: f"features.{name.partition('.')[2]}" for name in network.net.state_dict()}
        network.net.load_state_dict({ours: weights.get_tensor(tv) for ours, tv in names.items()})
    return partial(network.to(device()), normalize=True)


def _brisque() -> Function:
    function = _piq("brisque")
    with blame("BRISQUE cannot get its weights", OSError):
        function(torch.arange(3 * 64 * 64.0).sin().abs().view(1, 3, 64, 64))
    return function


def _dreamsim() -> Function:
    embed = embedder("dreamsim")
    return lambda a, b: torch.tensor(1 - embed(to_pixels(torch.cat([a, b]))).prod(0).sum())


def _pyiqa(name: str) -> Function:
    with needs_extra(name, "iqa"):
        import pyiqa
    with blame(f"{name} cannot get its weights", OSError, RuntimeError):
        function: Function = pyiqa.create_metric(name, device=device())
    return function


def _learned(name: str, *, reference: bool) -> Metric:
    return Metric(partial(_pyiqa, name), True, reference, least_side=224)


METRICS = {
    "psnr": Metric(partial(_piq, "psnr"), True, least_side=1),
    "ssim": Metric(lambda: partial(_piq("ssim"), downsample=False), True, least_side=11),
    "ms-ssim": Metric(partial(_piq, "multi_scale_ssim"), True, least_side=161),
    "lpips": Metric(_lpips, False, least_side=64),
    "emd": Metric(lambda: _emd, False, least_side=1),
    "vif": Metric(partial(_piq, "vif_p"), True, least_side=41),
    "dss": Metric(partial(_piq, "dss"), True),
    "ms-gmsd": Metric(partial(_piq, "multi_scale_gmsd"), False, least_side=17),
    "mdsi": Metric(partial(_piq, "mdsi"), False, least_side=8),
    "vsi": Metric(partial(_piq, "vsi"), True, least_side=8),
    "ahiq": _learned("ahiq", reference=True),
    "topiq-fr": _learned("topiq_fr", reference=True),
    "dreamsim": Metric(_dreamsim, False, least_side=1),
    "tv": Metric(partial(_piq, "total_variation"), False, reference=False, least_side=2),
    "brisque": Metric(_brisque, False, reference=False),
    "maniqa": _learned("maniqa", reference=False),
    "topiq-nr": _learned("topiq_nr", reference=False),
}


def require_metric(name: str) -> str:
    if name not in METRICS:
        raise CropsynthError(f"no metric is called {name!r}; there are {', '.join(METRICS)}")
    return name


@cache
def load_metric(name: str) -> Function:
    return METRICS[require_metric(name)].load()


def measure(name: str, image: Pixels, reference: Pixels, boxes: Objects | None = None) -> float:
    """The metric on the whole picture or, given `boxes`, its mean over their crops."""
    function, metric, size = load_metric(name), METRICS[name], geometry.size_of(image)
    pair = [image, geometry.resize(reference, size)][: 1 + metric.reference]
    values = []
    for box in np.array([[0, 0, *size]]) if boxes is None else boxes.boxes:
        crops = [pixels[geometry.window(box, size)] for pixels in pair]
        sides = geometry.size_of(crops[0])
        sides = geometry.scaled(sides, max(1, metric.least_side / min(sides)))
        with torch.no_grad():
            tensors = [to_tensor([geometry.resize(crop, sides)]).contiguous() for crop in crops]
            values.append(function(*tensors).item())
    return float(np.mean(values))


def error(name: str, image: Pixels, reference: Pixels, boxes: Objects | None) -> float:
    """`measure`, turned so that lower is better: for choosing a checkpoint."""
    return (-1 if METRICS[name].higher_is_better else 1) * measure(name, image, reference, boxes)


def summarise(name: str, pairs: Sequence[Any]) -> dict[str, Any]:
    """For pairs of `measure`'s arguments, the mean and its direction, or why there is none."""
    try:
        load_metric(name)
    except CropsynthError as problem:
        return {"unavailable": str(problem)}
    values = []
    for pair in pairs:
        try:
            values.append(measure(name, *pair))
        except AssertionError:  # piq's way to say that a flat picture has no BRISQUE.
            values.append(np.nan)
    if not (finite := [value for value in values if np.isfinite(value)]):
        return {"unavailable": "it is not defined for these images"}
    better = "higher" if METRICS[name].higher_is_better else "lower"
    return {"mean": float(np.mean(finite)), "better": better, "images": len(finite)}
