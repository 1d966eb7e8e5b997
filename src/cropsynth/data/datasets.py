"""Reading a dataset in whichever format it has, and writing one in a given format."""

import logging
import os
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Literal, TypeAlias

import numpy as np

from cropsynth.data.coco import coco_document, read_coco
from cropsynth.data.files import distinct_stems, existing, find, read_annotation, write_json
from cropsynth.data.image_index import ImageIndex
from cropsynth.data.images import copy_image, read_image
from cropsynth.data.splits import part_for, split_named
from cropsynth.data.types import Dataset, Objects, PathArg, Sample
from cropsynth.data.voc import read_voc, write_voc
from cropsynth.data.yolo import read_yolo, write_yolo
from cropsynth.errors import CropsynthError, blame, refuse

log = logging.getLogger(__name__)

Format: TypeAlias = Literal["coco", "yolo", "voc"]


def read_dataset(path: PathArg) -> Dataset:
    """Read a YOLO, COCO or Pascal VOC dataset. One error lists all that is wrong with it."""
    problems: list[str] = []
    dataset = read_leniently(path, problems)
    refuse(problems)
    return dataset


def read_labelled(path: PathArg, scoring: Sequence[str] | None = None) -> Dataset:
    """Read the part of a dataset to train on: it has objects, and every image decodes.

    Given a model's class names as `scoring`, read the part to score on, numbered as those.
    """
    problems: list[str] = []
    whole = read_leniently(path, problems)
    dataset = part_for(whole, "scoring" if scoring else "training")
    if len(dataset) < len(whole):
        split = max(sample.split for sample in dataset.samples)
        log.info(
            "%s: using %d of %d images (%s)", path, len(dataset), len(whole), split or "no split"
        )
    refuse([*problems, *unreadable(sample.path for sample in dataset.samples).values()])
    if all(sample.objects.crowd.all() for sample in dataset.samples):
        raise CropsynthError(f"{path}: the dataset has no labelled objects")
    with blame(path):
        return dataset.with_names(scoring or dataset.names)


def require_like(dataset: Dataset, keypoints: int, path: PathArg) -> None:
    """Refuse keypoints that cannot be those of a model with `keypoints` of them."""
    if keypoints and dataset.task == "keypoints" and len(dataset.keypoint_names) != keypoints:
        raise CropsynthError(
            f"{path}: objects have {len(dataset.keypoint_names)} keypoints, not {keypoints}"
        )


def read_leniently(path: PathArg, problems: list[str]) -> Dataset:
    """Read what can be read, and add the rest to `problems`."""
    path = existing(path)
    root = path if path.is_dir() else path.parent
    others = find(path, {".json", ".xml"})
    if path.suffix.lower() in (".yaml", ".yml") and path.is_file():
        dataset = read_yolo(path, problems)
    elif documents := [
        f for f in others if f.suffix.lower() == ".json" and (path == f or _is_coco(f))
    ]:
        if root.resolve().name.lower() == "annotations":
            root = root.resolve().parent
        index = ImageIndex(root)
        dataset = _merge([read_coco(file, index, problems) for file in documents], documents)
        if path.is_dir() and find(path / "labels", {".txt"}) and not problems:
            _require_same(dataset, read_yolo(path, problems), documents[0])
    elif path.is_file():
        raise CropsynthError(f"{path}: expected a dataset's folder, YAML file or COCO JSON file")
    elif (files := [f for f in others if f.suffix.lower() == ".xml"]) and not (
        path / "data.yaml"
    ).exists():
        dataset = read_voc(files, ImageIndex(path), problems)
    else:
        dataset = read_yolo(path, problems)
    if not problems and not dataset.samples:
        raise CropsynthError(f"{path}: no images here")
    if not problems and not dataset.names:
        raise CropsynthError(f"{path}: no labels here; expected a YOLO, COCO or Pascal VOC dataset")

    @cache
    def split_of(name: str) -> str:
        folder = Path(name)
        return split_named(folder.relative_to(root).parts if folder.is_relative_to(root) else ())

    for i, sample in enumerate(dataset.samples):
        if not sample.split and (split := split_of(str(sample.path).rpartition(os.sep)[0])):
            dataset.samples[i] = replace(sample, split=split)
    return dataset


def _require_same(coco: Dataset, yolo: Dataset, document: Path) -> None:
    """A folder may hold both formats, but then someone may have corrected only one."""
    others = {sample.path: sample.objects for sample in yolo.samples}
    for sample in coco.samples:
        a, b = sample.objects[~sample.objects.crowd], others.pop(sample.path, Objects.of())
        if (
            len(a) != len(b)
            or (np.abs(a.boxes - b.boxes) > 1).any()
            or (a.classes != b.classes).any()
        ):
            others = {sample.path: Objects.join([a, b])}
            break
    if differing := [path for path, objects in others.items() if len(objects)]:
        raise CropsynthError(
            f"{document} and the YOLO labels differ on {differing[0].name}; "
            "give the JSON file or data.yaml to say which to read"
        )


def _is_coco(file: Path) -> bool:
    # By its keys, not by parsing: a damaged COCO file must be reported, not passed over.
    content = read_annotation(file).replace(b"\0", b"")
    return b'"images"' in content and (b'"file_name"' in content or b'"annotations"' in content)


def _merge(splits: Sequence[Dataset], files: Sequence[Path]) -> Dataset:
    """One dataset from the files of its splits."""
    names = list(dict.fromkeys(name for split in splits for name in split.names))
    if len(splits) == 1:
        return splits[0]
    seen: dict[Path, Path] = {}
    for split, file in zip(splits, files, strict=True):
        if split.keypoint_names != splits[0].keypoint_names:
            raise CropsynthError(f"{files[0]} and {file} differ in keypoints; give the one to read")
        for sample in split.samples:
            if (other := seen.setdefault(sample.path, file)) != file:
                raise CropsynthError(f"{other} and {file} label the same images; give one of them")
    samples = [sample for split in splits for sample in split.with_names(names).samples]
    return replace(splits[0], samples=samples, names=names)


def unreadable(images: Iterable[Path]) -> dict[Path, str]:
    """Decode every image, and say what is wrong with those that fail."""

    def attempt(image: Path) -> dict[Path, str]:
        try:
            read_image(image)
        except CropsynthError as error:
            return {image: str(error)}
        return {}

    with ThreadPoolExecutor(4) as pool:
        return dict(item for found in pool.map(attempt, images) for item in found.items())


def write_dataset(dataset: Dataset, root: Path, formats: Sequence[Format]) -> Dataset:
    """Copy the images into `root` and label them in each format. Returns the copy."""
    folder = root / ("JPEGImages" if "voc" in formats else "images")

    def copy(sample: Sample, stem: str) -> Sample:
        return replace(sample, path=copy_image(sample.path, folder, stem))

    stems = distinct_stems(sample.path for sample in dataset.samples)
    with ThreadPoolExecutor(4) as pool:
        dataset = dataset.with_samples(list(pool.map(copy, dataset.samples, stems)))
    if "yolo" in formats:
        write_yolo(dataset, root)
    if "voc" in formats:
        write_voc(dataset, root)
    if "coco" in formats:
        write_json(root / "annotations.json", coco_document(dataset, root), indent=None)
    return dataset
