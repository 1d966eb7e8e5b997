"""A dataset's own splits, so that nothing is trained on the images that it will be scored on."""

import re
from collections.abc import Iterable
from typing import Literal

from cropsynth.data.types import Dataset

SPLITS = ("train", "val", "test")
_NAME = re.compile(r"(?:^|[_.-])(train|val|test)(?:ing|id|idation)?\d*$")


def split_named(names: Iterable[str]) -> str:
    """The split in the first name that has one, such as `valid` or `instances_train2017`."""
    return next((found[1] for name in names if (found := _NAME.search(name.lower()))), "")


def part_for(dataset: Dataset, use: Literal["training", "scoring"]) -> Dataset:
    """The images to use. Where the dataset has no split for that use, all of them."""
    for splits in [("train", "")] if use == "training" else [("test",), ("val",)]:
        if samples := [sample for sample in dataset.samples if sample.split in splits]:
            return dataset.with_samples(samples)
    return dataset
