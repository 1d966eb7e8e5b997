"""Groups of images beside the real ones: their distances, and where they lie on a plane."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from cropsynth.data.target import spread
from cropsynth.data.types import Array
from cropsynth.image_quality.distributions import caution, distances
from cropsynth.image_quality.embeddings import NETWORKS, unit
from cropsynth.runs.weights import seeded

MOST_PLOTTED, LEAST_PLOTTED = 100, 8
"""Of each group; of all."""


def compare_groups(groups: Mapping[str, Array], real: str, network: str) -> dict[str, Any]:
    """`groups` has the features of each, from `network`. One of them is `real`."""
    groups = {name: features for name, features in groups.items() if len(features)}
    rows = {
        name: {"images": len(features)}
        | distances(features, groups[real], embeddings=network != "inception")
        for name, features in groups.items()
        if name != real
    }
    fewest = min(map(len, groups.values()))
    return {
        "network": NETWORKS[network],
        "against": real,
        "groups": rows,
        "caution": caution(fewest, groups[real].shape[1]),
        "plots": _project({n: spread(list(unit(x)), MOST_PLOTTED) for n, x in groups.items()}),
    }


def _project(groups: Mapping[str, list[Array]]) -> dict[str, dict[str, Any]]:
    """For each method and group, points from 0 to 1."""
    from sklearn.decomposition import PCA
    from sklearn.manifold import TSNE
    from torchdr import UMAP

    points = np.vstack(list(groups.values()))
    if (distinct := len(np.unique(points, axis=0))) < LEAST_PLOTTED:
        return {}
    points = PCA(min(50, len(points)), svd_solver="full").fit_transform(points)
    near = min(15, distinct // 3)
    with seeded(0):
        planes = {
            "PCA": points[:, :2],
            "t-SNE": TSNE(perplexity=near, max_iter=400, random_state=0).fit_transform(points),
            "UMAP": UMAP(n_neighbors=near, max_iter=300, backend=None, device="cpu").fit_transform(
                points
            ),
        }
    borders, plots = np.cumsum(list(map(len, groups.values())))[:-1], {}
    for method, plane in planes.items():
        plane = (plane - plane.min(0)) / np.ptp(plane, axis=0).clip(1e-9)
        parts = np.split(plane.astype(float).round(3), borders)
        plots[method] = {name: part.tolist() for name, part in zip(groups, parts, strict=True)}
    return plots
