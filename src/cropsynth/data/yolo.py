"""YOLO datasets: one text file of normalised boxes, polygons or keypoints for each image."""

import os
import unicodedata
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from cropsynth.data.files import IMAGE_SUFFIXES, find, find_names, read_text, read_yaml, write_text
from cropsynth.data.geometry import corners
from cropsynth.data.images import image_size
from cropsynth.data.masks import single_outline
from cropsynth.data.shapes import cut
from cropsynth.data.splits import SPLITS, split_named
from cropsynth.data.types import Dataset, Objects, Sample, Size
from cropsynth.data.yolo_labels import read_labels
from cropsynth.errors import CropsynthError, blame

NAME_FILES = ("classes.txt", "obj.names", "classes.names", "_darknet.labels")
MAX_CLASSES = 10_000
IMAGE_FOLDERS = [os.sep + name + os.sep for name in ("images", "Images", "JPEGImages")]
LABEL_FOLDERS = [os.sep + name + os.sep for name in ("labels", "Labels")]


def read_yolo(path: Path, problems: list[str]) -> Dataset:
    """Read every split of the dataset that `path`, a folder or its YAML file, describes."""
    root = path if path.is_dir() else path.parent
    config_path = _find_config(path) if path.is_dir() else path
    config = _load_config(config_path) if config_path else _inherited_config(root)
    with blame(config_path or root, ValueError, TypeError, AttributeError):
        names = _names(config, root)
        shape = _keypoint_shape(config)
        flip_idx = [int(i) for i in config.get("flip_idx") or []]
        images = _listed_images(config, root) or [(i, "") for i in find(root, IMAGE_SUFFIXES)]

    texts, claimed = set(find_names(root, {".txt"})), dict[str, Path]()
    paths, sizes, files, splits = [], [], [], []
    for image, split in images:
        try:
            size, file = image_size(image), _label_file(str(image), texts)
            if file and claimed.setdefault(file, image) is not image:
                raise CropsynthError(f"{file}: fits both {claimed[file]} and {image}")
        except CropsynthError as error:
            problems.append(str(error))
            continue
        paths.append(image)
        sizes.append(size)
        files.append(file)
        splits.append(split)
    objects = read_labels(files, sizes, shape, len(names) or MAX_CLASSES, problems)
    samples = list(map(Sample, paths, sizes, objects, splits))
    problems += _misnamed(samples, set(map(Path, texts - claimed.keys())))

    if not names:
        count = max((s.objects.classes.max() + 1 for s in samples if len(s.objects)), default=0)
        names = [str(label) for label in range(count)]
    with blame(config_path or root):
        return Dataset(samples, names, [f"point_{i + 1}" for i in range(shape[0])], flip_idx)


def _misnamed(samples: list[Sample], unused: set[Path]) -> list[str]:
    """Label files that seem meant for an image which would otherwise pass as background."""

    def loosely(name: str) -> str:
        return unicodedata.normalize("NFC", name).casefold().strip()

    paths = [sample.path for sample in samples if not len(sample.objects)]
    bare = {loosely(name): path for path in paths for name in (path.stem, path.name)}
    return [
        f"{text}: no image has exactly this name and folder; is it meant for {image}?"
        for text in sorted(unused)
        if (image := bare.get(loosely(text.stem))) and text.stat().st_size
    ]


def _find_config(root: Path) -> Path | None:
    if (root / "data.yaml").is_file():
        return root / "data.yaml"
    files = [file for file in sorted(root.iterdir()) if file.suffix.lower() in (".yaml", ".yml")]
    found = [file for file in files if file.name[0] != "." and "names" in _load_config(file)]
    if len(found) > 1:
        raise CropsynthError(f"{root}: holds several dataset YAML files; give the one to read")
    return found[0] if found else None


def _inherited_config(root: Path) -> dict[str, Any]:
    """For one split's folder, such as `test` or `images/val`, what its dataset says of classes."""
    if split_named([root.resolve().name]):
        for parent in root.resolve().parents[:2]:
            if (parent / "data.yaml").is_file():
                config = _load_config(parent / "data.yaml")
                return {key: value for key, value in config.items() if key not in SPLITS}
    return {}


def _load_config(path: Path) -> dict[str, Any]:
    config = read_yaml(path)
    return config if isinstance(config, dict) else {}


def _names(config: dict[str, Any], root: Path) -> list[str]:
    names = config.get("names")
    if isinstance(names, dict):
        numbered = {int(key): str(name) for key, name in names.items()}
        if not all(0 <= label < MAX_CLASSES for label in numbered):
            raise CropsynthError(f"class numbers must be from 0 to {MAX_CLASSES - 1}")
        return [numbered.get(label, str(label)) for label in range(max(numbered) + 1)]
    if isinstance(names, list):
        return [str(name) for name in names]
    if names:
        raise CropsynthError("`names` must be a list, or a map from numbers to names")
    for folder in (root, root / "labels", root / "images", *sorted(root.glob("labels/*/"))):
        for name in NAME_FILES:
            if (folder / name).is_file():
                return [line.strip() for line in read_text(folder / name).strip().splitlines()]
    return []


def _keypoint_shape(config: dict[str, Any]) -> tuple[int, int]:
    count, numbers = map(int, config.get("kpt_shape") or (0, 3))
    if not 0 <= count <= 1000 or numbers not in (2, 3):
        raise CropsynthError("`kpt_shape` must be [number of keypoints, 2 or 3]")
    return count, numbers


def _listed_images(config: dict[str, Any], root: Path) -> list[tuple[Path, str]]:
    """The images that the YAML file names, with their split. A copy may lack a split."""
    images: dict[str, tuple[Path, str]] = {}
    searched = set()
    bases = [root, root / config.get("path", ".")]
    for split in SPLITS:
        entries = config.get(split) or []
        for entry in [entries] if isinstance(entries, str) else entries:
            if (found := _locate(entry, bases)) is None or found in searched:
                continue
            searched.add(found)
            if found.suffix != ".txt":
                for each in find(found, IMAGE_SUFFIXES):
                    images.setdefault(str(each), (each, split))
                continue
            for line in filter(None, map(str.strip, read_text(found).splitlines())):
                if (image := _locate(line, [found.parent, *bases])) is None:
                    raise CropsynthError(f"{found} lists {line}, which is not there")
                images.setdefault(str(image), (image, split))
    return list(images.values())


def _locate(entry: str, bases: list[Path]) -> Path | None:
    """Find a path that may come from another machine: its longest tail that exists here."""
    entry = entry.replace("\\", "/")
    parts = [part for part in entry.split("/") if part not in ("", "..")]
    tails = [bases[0].joinpath(*parts[start:]) for start in range(len(parts))]
    # A path that stays inside the dataset wins, so that a copy never reads the original's files.
    options = [*tails[:1], *tails[1:-1], *(base / entry for base in bases), *tails[-1:]]
    return next((Path(os.path.normpath(option)) for option in options if option.exists()), None)


def _label_file(image: str, texts: set[str]) -> str | None:
    stem = os.sep + image.rpartition(".")[0]
    options = [stem]
    for folder in IMAGE_FOLDERS:
        before, found, after = stem.rpartition(folder)
        if found:
            options[:0] = [before + labels + after for labels in LABEL_FOLDERS]
    for option in options:
        # The images of a split may lie outside the root.
        if (file := f"{option[1:]}.txt") in texts or os.path.isfile(file):
            return file
    return None


def write_yolo(dataset: Dataset, root: Path) -> None:
    """Write `labels/` and `data.yaml` for a dataset whose images are in `root/images`."""
    masks = not dataset.keypoint_names and any(any(s.objects.polygons) for s in dataset.samples)
    for sample in dataset.samples:
        objects = cut(sample.objects[~sample.objects.crowd], sample.size)
        rows = [_format_row(objects, i, sample.size, masks) for i in range(len(objects))]
        write_text(root / "labels" / f"{sample.path.stem}.txt", "".join(rows))
    config: dict[str, Any] = {"train": "images", "val": "images"}
    config["names"] = dict(enumerate(dataset.names))
    if count := len(dataset.keypoint_names):
        config |= {"kpt_shape": [count, 3], "flip_idx": dataset.flip_idx or list(range(count))}
    write_text(root / "data.yaml", yaml.safe_dump(config, sort_keys=False, allow_unicode=True))


def _format_row(objects: Objects, i: int, size: Size, as_polygon: bool) -> str:
    if as_polygon:
        outlines = objects.polygons[i] or (corners(objects.boxes[i]),)
        values = (single_outline(outlines) / size).clip(0, 1).ravel()
    else:
        points = objects.keypoints[i] / (*size, 1)
        values = np.hstack([objects.centres[i] / size, objects.sizes[i] / size, points.ravel()])
    return f"{objects.classes[i]} {' '.join(f'{value:.6f}' for value in values)}\n"
