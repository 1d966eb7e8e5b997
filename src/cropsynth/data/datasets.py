"""Reading a dataset in whichever format it has, and writing one in a given format."""

from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Literal, TypeAlias

from cropsynth.data.coco import coco_document, read_coco
from cropsynth.data.files import distinct_stems, existing, find, read_annotation, write_json
from cropsynth.data.image_index import ImageIndex
from cropsynth.data.images import copy_image, read_image
from cropsynth.data.types import Dataset, PathArg, Sample
from cropsynth.data.voc import read_voc, write_voc
from cropsynth.data.yolo import read_yolo, write_yolo
from cropsynth.errors import CropsynthError, blame, refuse

Format: TypeAlias = Literal["coco", "yolo", "voc"]


def read_dataset(path: PathArg) -> Dataset:
    """Read a YOLO, COCO or Pascal VOC dataset. One error lists all that is wrong with it."""
    problems: list[str] = []
    dataset = read_leniently(path, problems)
    refuse(problems)
    return dataset


def read_labelled(path: PathArg, names: Sequence[str] | None = None) -> Dataset:
    """Read a dataset to train or score on: it has objects, and every image decodes.

    Given a model's class `names`, its classes are numbered as those.
    """
    problems: list[str] = []
    dataset = read_leniently(path, problems)
    refuse([*problems, *unreadable(sample.path for sample in dataset.samples).values()])
    if all(sample.objects.crowd.all() for sample in dataset.samples):
        raise CropsynthError(f"{path}: the dataset has no labelled objects")
    with blame(path):
        return dataset.with_names(names or dataset.names)


def read_leniently(path: PathArg, problems: list[str]) -> Dataset:
    """Read what can be read, and add the rest to `problems`."""
    path = existing(path)
    if path.suffix.lower() in (".yaml", ".yml") and path.is_file():
        dataset = read_yolo(path, problems)
    elif documents := [file for file in find(path, {".json"}) if path == file or _is_coco(file)]:
        root = path if path.is_dir() else path.parent
        if root.name.lower() == "annotations":
            root = root.parent
        index = ImageIndex(root)
        dataset = _merge([read_coco(file, index, problems) for file in documents], documents)
    elif path.is_file():
        raise CropsynthError(f"{path}: expected a dataset's folder, YAML file or COCO JSON file")
    elif (files := find(path, {".xml"})) and not (path / "data.yaml").exists():
        dataset = read_voc(files, ImageIndex(path), problems)
    else:
        dataset = read_yolo(path, problems)
    if not problems and not dataset.samples:
        raise CropsynthError(f"{path}: no images here")
    if not problems and not dataset.names:
        raise CropsynthError(f"{path}: no labels here; expected a YOLO, COCO or Pascal VOC dataset")
    return dataset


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
