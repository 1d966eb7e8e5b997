"""Scores for classifiers, McNemar's test, and folds that keep groups whole."""

import math
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from cropsynth.data.types import Array


def classification_scores(truth: Array, guesses: Array, classes: int) -> dict[str, Any]:
    """Percentages. Precision, recall and F1 are weighted by class size, as in the paper.

    The confusion matrix has a row for each true class.
    """
    confusion = np.bincount(truth * classes + guesses, minlength=classes**2).reshape(classes, -1)
    right, actual, guessed = confusion.diagonal(), confusion.sum(1), confusion.sum(0)
    weights = 100 * actual / len(truth)
    return {
        "accuracy": float(100 * right.sum() / len(truth)),
        "precision": float(weights @ (right / guessed.clip(1))),
        "recall": float(weights @ (right / actual.clip(1))),
        "f1": float(weights @ (2 * right / (actual + guessed).clip(1))),
        "confusion": confusion.tolist(),
        "images": len(truth),
    }


def mcnemar(only_first: int, only_second: int) -> float:
    """The exact two-sided p-value, from the counts of images that only one model gets right."""
    total = only_first + only_second
    tail = sum(math.comb(total, k) for k in range(min(only_first, only_second) + 1))
    return min(1.0, float(2 * tail / 2**total))


def compare(truth: Array, first: Array, second: Array) -> dict[str, Any]:
    a, b = first == truth, second == truth
    counts = int((a & ~b).sum()), int((b & ~a).sum())
    return {"only_first": counts[0], "only_second": counts[1], "p": mcnemar(*counts)}


def group_folds(labels: Sequence[int], groups: Sequence[Hashable], folds: int, seed: int) -> Array:
    """A fold for each item. A group has one class and stays whole; each class is spread evenly."""
    label_of = dict(zip(groups, labels, strict=True))
    shuffled = [list(label_of)[i] for i in np.random.default_rng(seed).permutation(len(label_of))]
    fold_of = {g: i % folds for i, g in enumerate(sorted(shuffled, key=label_of.__getitem__))}
    return np.array([fold_of[group] for group in groups])
