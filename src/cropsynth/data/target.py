"""The target: unlabelled images and videos."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np

from cropsynth.data.files import IMAGE_SUFFIXES, VIDEO_SUFFIXES, existing, find
from cropsynth.data.images import find_images, image_size
from cropsynth.data.types import PathArg, Sample
from cropsynth.errors import CropsynthError

T = TypeVar("T")


def as_list(paths: PathArg | Sequence[PathArg]) -> list[PathArg]:
    return [paths] if isinstance(paths, str | Path) else list(paths)


def find_media(paths: Iterable[PathArg]) -> list[Path]:
    """The images and videos at or below each path; at least one for each."""
    files: dict[Path, Path] = {}
    for path in paths:
        if not (found := find(existing(path), IMAGE_SUFFIXES | VIDEO_SUFFIXES)):
            raise CropsynthError(f"{path}: no images or videos here")
        files |= {file.resolve(): file for file in found}
    return list(files.values())


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES


def frame_name(video_stem: str, number: int) -> str:
    return f"{video_stem}@{number:06d}.jpg"


def footage(frame: Path) -> str:
    """The same for all the frames that `frame_name` named after one video, and for no others."""
    return re.sub(r"@\d{6,}\.jpg$", "", str(frame))


def read_unlabelled(folder: Path) -> list[Sample]:
    return [Sample(path, image_size(path)) for path in find_images(folder)]


def spread(items: Sequence[T], most: int) -> list[T]:
    """At most `most` of the items, evenly spaced."""
    return [
        items[i] for i in np.linspace(0, len(items) - 1, min(most, len(items))).round().astype(int)
    ]
