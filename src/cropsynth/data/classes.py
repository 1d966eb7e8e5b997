"""Classification data: a folder that holds one folder of files for each class."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from cropsynth.data.files import IMAGE_SUFFIXES, VIDEO_SUFFIXES, existing, find, is_clutter
from cropsynth.data.types import PathArg
from cropsynth.errors import CropsynthError


@dataclass(frozen=True)
class Item:
    """An image or a clip of one class."""

    path: Path
    label: int
    """An index into the class names."""


def class_folders(path: PathArg) -> dict[str, Path]:
    """The folder of each class, by name."""
    root = existing(path)
    folders = (
        [f for f in root.iterdir() if f.is_dir() and not is_clutter(f.name)]
        if root.is_dir()
        else []
    )
    if not folders:
        raise CropsynthError(f"{root}: expected one folder for each class")
    # macOS stores an accent apart from its letter, and other systems do not.
    return dict(sorted((unicodedata.normalize("NFC", f.name), f) for f in folders))


def read_classes(path: PathArg, names: Sequence[str], *, videos: bool = False) -> list[Item]:
    """The files of each class. The folders must be exactly `names`, and none may be empty."""
    folders = class_folders(path)
    if differ := set(names) ^ folders.keys():
        raise CropsynthError(
            f"{path}: the classes must be {list(names)}, but they differ in {sorted(differ)}"
        )
    items = []
    for label, name in enumerate(names):
        if not (files := find(folders[name], VIDEO_SUFFIXES if videos else IMAGE_SUFFIXES)):
            kind = "videos" if videos else "images"
            raise CropsynthError(f"{folders[name]}: this class has no {kind}")
        items += [Item(file, label) for file in files]
    return items
