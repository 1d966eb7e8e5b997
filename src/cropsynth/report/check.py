"""The page of `check`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from cropsynth.data.target import spread
from cropsynth.data.types import Dataset
from cropsynth.report.page import picture, render

SHOWN, BINS = 40, 10


def write_check_report(
    path: Path, dataset: Dataset, summary: dict[str, Any], problems: Sequence[str]
) -> None:
    measures = {
        "Object size (root of box area, in pixels)": [
            side for s in dataset.samples for side in np.sqrt(s.objects.areas)
        ],
        "Objects in an image": [len(sample.objects) for sample in dataset.samples],
        "Longer side of an image": [max(sample.size) for sample in dataset.samples],
    }
    render(
        path,
        "check.html",
        summary=summary,
        problems=problems,
        histograms={title: _histogram(values) for title, values in measures.items() if values},
        pictures=[picture(sample) for sample in spread(dataset.samples, SHOWN)],
    )


def _histogram(values: Sequence[float]) -> list[tuple[int, int, int]]:
    """The lowest value, highest value and count of each bin, on whole numbers."""
    whole = np.round(values).astype(int)
    low, step = int(whole.min()), int(np.ptp(whole)) // BINS + 1
    counts = np.bincount((whole - low) // step).tolist()
    return [(low + i * step, low + (i + 1) * step - 1, count) for i, count in enumerate(counts)]
