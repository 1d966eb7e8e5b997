"""How two sets of images differ, from their features (N, D)."""

from typing import Any

import numpy as np

from cropsynth.data.types import Array

DRAWS, DRAW_SHARE, MOST_DRAWN = 10, 0.8, 500
KERNEL_ROWS = 1000


def fid(a: Array, b: Array) -> float:
    """The Frechet distance between two Gaussians fitted to the sets (Heusel et al. 2017)."""
    a, b = a.astype(np.float64), b.astype(np.float64)

    def root(features: Array) -> Array:
        x = (features - features.mean(0)) / np.sqrt(len(features) - 1)
        return x if len(x) <= x.shape[1] else np.asarray(np.linalg.qr(x, mode="r"))

    # With covariances x'x and y'y, the trace of the root of their product is the sum of the
    # singular values of x y'. That needs no matrix root, and holds for fewer images than features.
    x, y = root(a), root(b)
    shared = np.linalg.svdvals(x @ y.T).sum()
    return float(
        np.square(a.mean(0) - b.mean(0)).sum() + (x * x).sum() + (y * y).sum() - 2 * shared
    )


def kid(a: Array, b: Array) -> float:
    """The unbiased squared MMD under a cubic kernel (Binkowski et al. 2018), over all pairs."""
    a, b, width = a.astype(np.float64), b.astype(np.float64), a.shape[1]

    def total(x: Array, y: Array) -> float:
        parts = (x[i : i + KERNEL_ROWS] @ y.T / width + 1 for i in range(0, len(x), KERNEL_ROWS))
        return float(sum((part * part * part).sum() for part in parts))

    def within(x: Array) -> float:
        own = ((np.vecdot(x, x) / width + 1) ** 3).sum()
        return float((total(x, x) - own) / (len(x) * (len(x) - 1)))

    return within(a) + within(b) - 2 * total(a, b) / (len(a) * len(b))


def distances(a: Array, b: Array, *, embeddings: bool = False) -> dict[str, Any]:
    """FID and KID of the whole sets, and their deviation over draws of part of each."""
    if min(len(a), len(b)) < 2:
        return dict.fromkeys(("fid", "kid", "fid_deviation", "kid_deviation"))
    if embeddings:  # From a length of 1 to a mean square of 1, which KID's kernel is made for.
        a, b = a * a.shape[1] ** 0.5, b * b.shape[1] ** 0.5
    random = np.random.default_rng(0)

    def draw(x: Array) -> Array:
        count = np.clip(int(DRAW_SHARE * len(x)), 2, MOST_DRAWN)
        return np.asarray(random.choice(x, count, replace=False))

    pairs = ((draw(a), draw(b)) for _ in range(DRAWS))
    fids, kids = np.std([(fid(*pair), kid(*pair)) for pair in pairs], 0, ddof=1).tolist()
    return {"fid": fid(a, b), "kid": kid(a, b), "fid_deviation": fids, "kid_deviation": kids}


def caution(images: int, width: int) -> str | None:
    """How far to trust the figures of a set this small."""
    if images >= 5 * width:
        return None
    return (
        f"With {images} images and {width} features, FID is biased upwards: compare only sets of "
        "equal size. KID is unbiased; a difference within twice its deviation is chance."
    )


def diversity(embeddings: Array) -> float:
    """The mean cosine distance between two different images, for embeddings of length 1."""
    count, total = len(embeddings), embeddings.sum(0, np.float64)
    return float(1 - (total @ total - count) / (count * (count - 1)))


def shift(a: Array, b: Array) -> float:
    """How much further apart two sets of embeddings are than their own images: 0 for no shift."""
    if min(len(a), len(b)) < 2:
        return np.inf
    across = 1 - a.mean(0) @ b.mean(0)
    return float(2 * across / max(diversity(a) + diversity(b), 1e-6) - 1)
