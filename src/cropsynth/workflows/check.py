"""`check`: everything that is wrong with a dataset, and a look at the rest."""

from contextlib import nullcontext
from typing import Any

import numpy as np

from cropsynth.data.datasets import read_leniently, unreadable
from cropsynth.data.files import filling
from cropsynth.data.types import PathArg
from cropsynth.errors import CropsynthError


def check(dataset: PathArg, *, out: PathArg | None = None) -> dict[str, Any]:
    """List every problem in a dataset, with its file and line.

    Args:
        dataset: A YOLO, COCO or Pascal VOC dataset.
        out: A new or empty folder for `check.html`, with size histograms and a contact sheet.

    Returns:
        The counts of images and of each class's objects. Problems are raised as one error.
    """
    with filling(out) if out else nullcontext() as folder:
        problems: list[str] = []
        read = read_leniently(dataset, problems)
        broken = unreadable(sample.path for sample in read.samples)
        read = read.with_samples([sample for sample in read.samples if sample.path not in broken])
        problems += broken.values()
        labels = [label for sample in read.samples for label in sample.objects.classes.tolist()]
        if not labels and not problems:
            problems.append(f"{dataset}: the dataset has no labelled objects")
        counts = np.bincount(np.array(labels, int), minlength=len(read.names)).tolist()
        summary = {
            "images": len(read),
            "backgrounds": sum(not len(sample.objects) for sample in read.samples),
            "objects": dict(zip(read.names, counts, strict=True)),
        }
        if folder:
            from cropsynth.report.check import write_check_report

            write_check_report(folder / "check.html", read, summary, problems)
    if problems:
        raise CropsynthError("\n".join(problems))
    return summary
