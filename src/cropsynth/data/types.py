"""The one checked type for labelled images.

Coordinates are continuous pixels of the upright picture: (0, 0) is the top-left corner of the
top-left pixel, and (width, height) is the bottom-right corner of the last one.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, TypeAlias, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cropsynth.errors import CropsynthError

Array: TypeAlias = NDArray[Any]
Pixels: TypeAlias = NDArray[Any]
"""(height, width, 3) uint8, RGB."""
Size: TypeAlias = tuple[int, int]
"""(width, height)."""
PathArg: TypeAlias = str | Path
Task: TypeAlias = Literal["boxes", "keypoints", "masks"]

MAX_OBJECTS = 10_000


def require_few(objects: int) -> None:
    if objects > MAX_OBJECTS:
        raise CropsynthError(f"{objects} objects in one image; the limit is {MAX_OBJECTS}")


@dataclass(frozen=True, eq=False)
class Objects:
    """The N objects of one image. Build it with `Objects.of`."""

    boxes: Array
    """(N, 4) float64: left, top, right, bottom."""
    classes: Array
    """(N,) int64: indices into the dataset's names."""
    scores: Array
    """(N,) float64: a model's confidence, or 1."""
    crowd: Array
    """(N,) bool: a region of many objects that neither training nor scoring counts."""
    keypoints: Array
    """(N, K, 3) float64: x, y, and 0 (missing), 1 (hidden) or 2 (visible). K may be 0."""
    polygons: tuple[tuple[Array, ...], ...]
    """For each object its outlines, each (P, 2). An object without a mask has none."""

    @classmethod
    def of(
        cls,
        boxes: ArrayLike = (),
        classes: ArrayLike | None = None,
        *,
        scores: ArrayLike | None = None,
        crowd: ArrayLike | None = None,
        keypoints: ArrayLike | None = None,
        polygons: Sequence[Sequence[ArrayLike]] | None = None,
    ) -> Objects:
        """Objects from whatever is known; the rest gets neutral values."""
        corners = np.asarray(boxes, np.float64).reshape(-1, 4)
        n = len(corners)
        return cls(
            corners,
            np.zeros(n, np.int64) if classes is None else np.asarray(classes, np.int64),
            np.ones(n) if scores is None else np.asarray(scores, np.float64),
            np.zeros(n, bool) if crowd is None else np.asarray(crowd, bool),
            np.zeros((n, 0, 3)) if keypoints is None else np.asarray(keypoints, np.float64),
            ((),) * n
            if polygons is None
            else tuple(tuple(np.asarray(p, np.float64) for p in parts) for parts in polygons),
        )

    @classmethod
    def join(cls, parts: Sequence[Objects]) -> Objects:
        """All the objects of `parts`, in order."""
        parts = [part for part in parts if len(part)]
        if not parts:
            return cls.of()
        arrays = ("boxes", "classes", "scores", "crowd", "keypoints")
        return cls(
            **{name: np.concatenate([getattr(part, name) for part in parts]) for name in arrays},
            polygons=tuple(outlines for part in parts for outlines in part.polygons),
        )

    def __post_init__(self) -> None:
        n = len(self.boxes)
        if not (
            self.boxes.shape == (n, 4)
            and self.classes.shape == self.scores.shape == self.crowd.shape == (n,)
            and self.keypoints.ndim == 3
            and self.keypoints.shape[::2] == (n, 3)
            and len(self.polygons) == n
        ):
            raise CropsynthError("boxes, classes, keypoints and polygons differ in number")
        if not (np.isfinite(self.boxes).all() and np.isfinite(self.keypoints).all()):
            raise CropsynthError("a coordinate is not a finite number")
        if (self.sizes < 0).any():
            raise CropsynthError("a box has a negative width or height")

    def __len__(self) -> int:
        return len(self.boxes)

    def __getitem__(self, which: ArrayLike | slice) -> Objects:
        index = np.arange(len(self))[cast(Any, which)]
        return Objects(
            self.boxes[index],
            self.classes[index],
            self.scores[index],
            self.crowd[index],
            self.keypoints[index],
            tuple(map(self.polygons.__getitem__, index.tolist())),
        )

    def split(self, borders: Sequence[int]) -> list[Objects]:
        """The objects between each border and the next. They were checked as part of these."""
        parts, fields = [], vars(self).items()
        for part in map(slice, borders, borders[1:]):
            parts.append(object.__new__(Objects))
            vars(parts[-1]).update({name: values[part] for name, values in fields})
        return parts

    @property
    def sizes(self) -> Array:
        """(N, 2): width and height."""
        return self.boxes[:, 2:] - self.boxes[:, :2]

    @property
    def centres(self) -> Array:
        return np.asarray((self.boxes[:, 2:] + self.boxes[:, :2]) / 2)

    @property
    def areas(self) -> Array:
        return np.asarray(self.sizes.prod(1))

    def to_json(self) -> dict[str, Any]:
        """The arguments for `Objects.of`."""
        fields = {
            "boxes": self.boxes.round(2).tolist(),
            "classes": self.classes.tolist(),
            "scores": self.scores.round(4).tolist(),
        }
        if self.crowd.any():
            fields["crowd"] = self.crowd.tolist()
        if self.keypoints.size:
            fields["keypoints"] = self.keypoints.round(2).tolist()
        if any(self.polygons):
            fields["polygons"] = [[p.round(2).tolist() for p in parts] for parts in self.polygons]
        return fields

    def boxes_only(self) -> Objects:
        return Objects.of(self.boxes, self.classes, scores=self.scores, crowd=self.crowd)


@dataclass(frozen=True, eq=False)
class Sample:
    """An image file and its labels."""

    path: Path
    size: Size
    objects: Objects = field(default_factory=Objects.of)
    split: str = ""
    """`train`, `val` or `test`, where its dataset says."""


@dataclass(frozen=True, eq=False)
class Dataset:
    """Labelled images and the meaning of their class and keypoint indices."""

    samples: list[Sample]
    names: list[str]
    keypoint_names: list[str] = field(default_factory=list)
    flip_idx: list[int] = field(default_factory=list)
    """The keypoint that each one becomes in a mirror. Empty where each stays itself."""

    def __post_init__(self) -> None:
        if self.flip_idx and sorted(self.flip_idx) != list(range(len(self.keypoint_names))):
            raise CropsynthError("flip_idx must list each keypoint once")
        for sample in self.samples:
            classes = sample.objects.classes.tolist()
            if classes and not (min(classes) >= 0 and max(classes) < len(self.names)):
                raise CropsynthError(f"{sample.path}: a class has no name")

    def __len__(self) -> int:
        return len(self.samples)

    @property
    def task(self) -> Task:
        """What a model learns beside boxes. Of keypoints and masks together, the keypoints."""
        objects = [sample.objects for sample in self.samples]
        if any(o.keypoints[..., 2].any() for o in objects):
            return "keypoints"
        masked = any(p and not c for o in objects for p, c in zip(o.polygons, o.crowd, strict=True))
        return "masks" if masked else "boxes"

    def with_samples(self, samples: Sequence[Sample]) -> Dataset:
        return replace(self, samples=list(samples))

    def with_names(self, names: Sequence[str]) -> Dataset:
        """The same labels, numbered as in `names`. Two tools seldom agree on class order."""
        if list(names) == self.names:
            return self
        used = {self.names[c] for sample in self.samples for c in sample.objects.classes}
        if unknown := sorted(used - set(names)):
            raise CropsynthError(f"the classes {unknown} are not among the model's {list(names)}")
        index = np.array([names.index(name) if name in used else 0 for name in self.names], int)
        samples = [
            replace(s, objects=replace(s.objects, classes=index[s.objects.classes]))
            for s in self.samples
        ]
        return replace(self, samples=samples, names=list(names))
