"""YOLO's label files. Lines of equal length are checked together, across files, for speed."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cropsynth.data.files import read_text
from cropsynth.data.types import Array, Objects, Size, require_few
from cropsynth.errors import blame, noting

# A box may hang over the edge, but a value this large can only be in pixels.
LARGEST_FRACTION = 1.5
FILES_AT_ONCE = 500


def read_labels(
    files: Sequence[str | None],
    sizes: Sequence[Size],
    shape: tuple[int, int],
    classes: int,
    problems: list[str],
) -> list[Objects]:
    """The objects of each image, less the lines that go to `problems`. `shape` is `kpt_shape`."""
    objects = []
    for start in range(0, len(files), FILES_AT_ONCE):
        part = slice(start, start + FILES_AT_ONCE)
        objects += _read_some(files[part], np.array(sizes[part]), shape, classes, problems)
    return objects


def _read_some(
    files: Sequence[str | None],
    sizes: Array,
    shape: tuple[int, int],
    classes: int,
    problems: list[str],
) -> list[Objects]:
    lines, starts = list[str](), [0]
    for file in files:
        with noting(problems):
            own = read_text(file).splitlines() if file else []
            with blame(file):
                require_few(len(own))
            lines += own
        starts.append(len(lines))
    owners = np.repeat(np.arange(len(files)), np.diff(starts))
    by_length = defaultdict(list)
    for row, line in enumerate(lines):
        by_length[len(line.split())].append(row)
    by_length.pop(0, None)

    faults, parts, places = dict[int, str](), [], [np.zeros(0, int)]
    for rows in map(np.array, by_length.values()):
        values, garbled = _numbers([lines[row] for row in rows.tolist()])
        found = _faults(values, shape, classes) | garbled
        faults |= {int(rows[i]): fault for i, fault in found.items()}
        if len(good := np.delete(np.arange(len(rows)), list(found))):
            objects, inside = _objects(values[good], sizes[owners[rows[good]]], shape)
            parts.append(objects[inside])
            places.append(rows[good][inside])
    for row, fault in sorted(faults.items()):
        problems.append(f"{files[owners[row]]}, line {row - starts[owners[row]] + 1}: {fault}")
    order = np.concatenate(places).argsort()
    return Objects.join(parts)[order].split(
        np.concatenate(places)[order].searchsorted(starts).tolist()
    )


def _numbers(lines: list[str]) -> tuple[Array, dict[int, str]]:
    """A row for each line, and what is wrong with those that are not all numbers."""
    try:
        return np.loadtxt(lines, comments=None, ndmin=2), {}
    except ValueError:
        if len(lines) == 1:
            words = lines[0].split()
            return np.zeros((1, len(words))), {
                0: f"expected numbers, found {' '.join(words)[:60]!r}"
            }
    rows = [_numbers([line]) for line in lines]
    return np.vstack([row for row, _ in rows]), {
        i: bad[0] for i, (_, bad) in enumerate(rows) if bad
    }


def _is_polygon(values: Array, shape: tuple[int, int]) -> bool:
    return bool(not shape[0] and values.shape[1] >= 7 and values.shape[1] % 2)


def _faults(values: Array, shape: tuple[int, int], classes: int) -> dict[int, str]:
    """The first thing that is wrong with each row that has a fault."""
    labels, length, polygon = values[:, 0], 5 + shape[0] * shape[1], _is_polygon(values, shape)
    whole = (labels == labels.round()) & (labels >= 0) & (labels < classes)
    checks = {
        f"class {{:g}} is not a whole number from 0 to {classes - 1}": ~whole,
        "a coordinate is not a finite number": ~np.isfinite(values).all(1),
    }
    if not polygon and values.shape[1] != length:
        hint = "" if shape[0] else " (keypoints need `kpt_shape` in data.yaml)"
        checks[f"expected {length} numbers, found {values.shape[1]}{hint}"] = np.ones(
            len(values), bool
        )
    else:
        states = range(7, length if shape[1] == 3 else 0, 3)
        large = (np.abs(np.delete(values, [0, *states], 1)) > LARGEST_FRACTION).any(1)
        checks["pixel coordinates; YOLO needs fractions of the image's size, 0 to 1"] = large
        checks["a box has a negative width or height"] = (values[:, 3:5] < 0).any(1) & (not polygon)
    return {
        row: fault.format(labels[row])
        for fault, rows in reversed(checks.items())
        for row in np.flatnonzero(rows).tolist()
    }


def _objects(values: Array, sizes: Array, shape: tuple[int, int]) -> tuple[Objects, Array]:
    """The rows as objects in images of `sizes`, and which of them have any area inside."""
    if polygon := _is_polygon(values, shape):
        outlines = values[:, 1:].reshape(len(values), -1, 2)
        corners = np.hstack([outlines.min(1), outlines.max(1)])
    else:
        corners = np.hstack([values[:, 1:3] + sign * values[:, 3:5] / 2 for sign in (-1, 1)])
    objects = Objects.of(corners.clip(0, 1) * np.tile(sizes, 2), values[:, 0])
    if polygon:
        objects = replace(objects, polygons=tuple((o,) for o in outlines * sizes[:, None]))
    elif shape[0]:
        points = values[:, 5:].reshape(-1, *shape)
        states = points[..., 2:] if shape[1] == 3 else 2.0 * (points > 0).any(2, keepdims=True)
        places = points[..., :2] * sizes[:, None] * (states > 0)
        objects = replace(objects, keypoints=np.dstack([places, states]))
    return objects, objects.areas > 0
