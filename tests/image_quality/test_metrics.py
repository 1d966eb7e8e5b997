"""Each metric beside another implementation, or beside its paper's formula written out."""

import sys

import numpy as np
import pytest
import torch
from scipy import fft, ndimage, stats
from skimage.metrics import peak_signal_noise_ratio, structural_similarity
from torchmetrics.functional import image as other

from cropsynth.data.scenes import draw_scene
from cropsynth.data.types import Objects
from cropsynth.image_quality.metrics import METRICS, error, measure, summarise
from cropsynth.runs.weights import timm_model

REAL = draw_scene(True, np.random.default_rng(0))[0]
WORSE = (
    (ndimage.gaussian_filter(REAL, (1, 1, 0)) + np.random.default_rng(0).normal(0, 9, REAL.shape))
    .clip(0, 255)
    .astype(np.uint8)
)
A, B = (torch.from_numpy(x / 255).float().permute(2, 0, 1)[None] for x in (WORSE, REAL))
LUMA = np.array([0.299, 0.587, 0.114])


def gradient(grey):
    return np.hypot(*(ndimage.prewitt(grey, axis, mode="constant") / 3 for axis in (0, 1)))


def similarity(a, b, constant):
    return (2 * a * b + constant) / (a * a + b * b + constant)


def ms_gmsd():
    """Zhang, Sander and Bermak 2017."""
    images, total = [WORSE @ LUMA, REAL @ LUMA], 0
    for weight in (0.096, 0.596, 0.289, 0.019):
        a, b = map(gradient, images)
        total += weight * ((1.5 * a * b + 170) / (a * a + b * b - 0.5 * a * b + 170)).var()
        images = [x.reshape(len(x) // 2, 2, -1, 2).mean((1, 3)) for x in images]
    return np.sqrt(total)


def mdsi():
    """Nafchi, Shahkolaei, Hedjam and Cheriet 2016."""
    lhm = np.array([[0.2989, 0.587, 0.114], [0.3, 0.04, -0.35], [0.34, -0.6, 0.17]]).T
    x, y = WORSE @ lhm, REAL @ lhm
    gx, gy, gf = map(gradient, (x[..., 0], y[..., 0], (x + y)[..., 0] / 2))
    edges = similarity(gx, gy, 140) + similarity(gx, gf, 55) - similarity(gy, gf, 55)
    colour = (2 * (x * y)[..., 1:].sum(2) + 550) / ((x * x + y * y)[..., 1:].sum(2) + 550)
    roots = (0.6 * edges + 0.4 * colour + 0j) ** 0.25
    return np.abs(roots - roots.mean()).mean() ** 0.25


def dss():
    """Balanov, Schwartz, Moshe and Peleg 2015."""
    x, y = (
        fft.dctn((i @ LUMA).reshape(24, 8, 32, 8), axes=(1, 3), norm="ortho") for i in (WORSE, REAL)
    )

    def smooth(band):
        return ndimage.gaussian_filter(band, 1.5, radius=1, mode="constant")

    def worst(values):
        return np.sort(values, None)[: round(0.05 * values.size) + 1].mean()

    scores, weights = [], []
    for u, v in np.ndindex(8, 8):
        a, b, constant = x[:, u, :, v], y[:, u, :, v], 300 if u + v else 1000
        sa, sb = (np.sqrt((smooth(z * z) - smooth(z) ** 2).clip(0)) for z in (a, b))
        score = worst(similarity(sa, sb, constant))
        if not u + v:
            score *= worst(
                (smooth(a * b) - smooth(a) * smooth(b) + constant) / (sa * sb + constant)
            )
        scores.append(score)
        weights.append(np.exp(-((u + 0.5) ** 2 + (v + 0.5) ** 2) / (2 * 1.55**2)))
    return np.average(scores, weights=np.where(np.array(weights) < 0.01, 0, weights))


def lpips():
    from torchmetrics.functional.image.lpips import _NoTrainLpips

    network = _NoTrainLpips(net="vgg", pnet_rand=True)
    layers = timm_model("vgg16.tv_in1k").features.state_dict().values()
    network.net.load_state_dict(dict(zip(network.net.state_dict(), layers, strict=True)))
    return network(A, B, normalize=True).item()


EXPECTED = {
    "psnr": lambda: peak_signal_noise_ratio(REAL, WORSE),
    "ssim": lambda: structural_similarity(
        REAL, WORSE, channel_axis=2, gaussian_weights=True, use_sample_covariance=False
    ),
    "ms-ssim": lambda: other.multiscale_structural_similarity_index_measure(
        A, B, data_range=1.0
    ).item(),
    "lpips": lpips,
    "emd": lambda: np.mean(
        [stats.wasserstein_distance(a.ravel(), b.ravel()) for a, b in zip(A[0], B[0], strict=True)]
    ),
    "vif": lambda: other.visual_information_fidelity(
        *(torch.tensor(x @ LUMA).float()[None, None] for x in (WORSE, REAL))
    ).item(),
    "dss": dss,
    "ms-gmsd": ms_gmsd,
    "mdsi": mdsi,
    "vsi": lambda: VSI,
    "tv": lambda: np.sqrt(sum(np.square(np.diff(WORSE / 255, axis=axis)).sum() for axis in (0, 1))),
}
VSI = 0.94917  # What pyiqa gives for these two pictures.


@pytest.mark.parametrize("name", EXPECTED)
def test_agrees_knows_its_direction_and_works_on_small_crops(name):
    assert measure(name, WORSE, REAL) == pytest.approx(EXPECTED[name](), rel=0.005)
    boxes = Objects.of([[100, 50, 120, 80], [10, 10, 14, 14]])
    noisy = np.random.default_rng(0).integers(0, 255, REAL.shape, np.uint8)
    assert error(name, REAL, REAL, boxes) < error(name, noisy, REAL, boxes)


def test_crops_see_only_the_boxes():
    half = np.hstack([REAL[:, :128], WORSE[:, 128:]])
    assert (
        measure("emd", half, REAL, Objects.of([0, 0, 128, 192])) == 0 < measure("emd", half, REAL)
    )


@pytest.mark.parametrize("name", sorted(METRICS.keys() - EXPECTED.keys()))
def test_a_metric_without_its_extra_or_weights_says_so(name, monkeypatch):
    def unreachable(*_, **__):
        raise OSError("unreachable")

    for extra in ("pyiqa", "dreamsim"):
        monkeypatch.setitem(sys.modules, extra, None)
    __import__("piq")
    monkeypatch.setattr(sys.modules["piq.brisque"], "load_url", unreachable)
    (reason,) = summarise(name, [(WORSE, REAL)]).items()
    assert reason[0] == "unavailable" and ("extra" in reason[1] or "weights" in reason[1])
