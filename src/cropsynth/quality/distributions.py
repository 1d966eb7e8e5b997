"""How two sets of images differ, from their features (N, D)."""

import numpy as np

from cropsynth.data.types import Array


def fid(a: Array, b: Array) -> float:
    """The Frechet distance between two Gaussians fitted to the sets (Heusel et al. 2017)."""
    a, b = a.astype(np.float64), b.astype(np.float64)
    # With covariances x'x and y'y, the trace of the root of their product is the sum of the
    # singular values of x y'. That needs no matrix root, and holds for fewer images than features.
    x, y = (np.asarray(np.linalg.qr(s - s.mean(0), mode="r")) / np.sqrt(len(s) - 1) for s in (a, b))
    shared = np.linalg.svdvals(x @ y.T).sum()
    return float(
        np.square(a.mean(0) - b.mean(0)).sum() + (x * x).sum() + (y * y).sum() - 2 * shared
    )


def kid(a: Array, b: Array) -> float:
    """The unbiased squared MMD under a cubic kernel (Binkowski et al. 2018), over all pairs."""

    def mean_kernel(x: Array, y: Array, same: bool) -> float:
        kernel = (x.astype(np.float64) @ y.T / x.shape[1] + 1) ** 3
        return float(kernel[~np.eye(len(x), dtype=bool)].mean() if same else kernel.mean())

    return mean_kernel(a, a, True) + mean_kernel(b, b, True) - 2 * mean_kernel(a, b, False)


def diversity(embeddings: Array) -> float:
    """The mean cosine distance between two different images, for embeddings of length 1."""
    count, total = len(embeddings), embeddings.sum(0, np.float64)
    return float(1 - (total @ total - count) / (count * (count - 1)))
