"""COCO datasets: one JSON file of images, categories and annotations."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from cropsynth.data.files import read_json
from cropsynth.data.geometry import clip
from cropsynth.data.image_index import ImageIndex, require_size
from cropsynth.data.images import image_size
from cropsynth.data.masks import outline_area, rle_outlines
from cropsynth.data.splits import split_named
from cropsynth.data.types import Dataset, Objects, Sample, Size, require_few
from cropsynth.errors import CropsynthError, blame, noting

MALFORMED = (KeyError, TypeError, ValueError, AttributeError, OverflowError, RuntimeError)


def read_coco(path: Path, index: ImageIndex, problems: list[str]) -> Dataset:
    document = read_json(path)
    with blame(path, *MALFORMED):
        annotations = defaultdict(list)
        for annotation in document["annotations"]:
            annotations[str(annotation["image_id"])].append(annotation)
        categories = _categories(document)
        labels = {str(category["id"]): label for label, category in enumerate(categories)}
        points = max((category.get("keypoints") or [] for category in categories), key=len)
        count = max(
            [len(points), *(len(a.get("keypoints") or ()) // 3 for a in document["annotations"])]
        )
        images = {str(image["id"]): image for image in document["images"]}
        if len(images) < len(document["images"]):
            raise CropsynthError("two images have the same id")
        if strays := annotations.keys() - images.keys():
            raise CropsynthError(f"annotations refer to image {min(strays)}, which is not listed")

        samples, split = [], split_named([path.stem])
        for key, image in images.items():
            with noting(problems), blame(f"{path}, image {key}", *MALFORMED):
                require_few(len(annotations[key]))
                file = index.locate(image["file_name"], path)
                size = image_size(file)
                require_size(file, size, image.get("width"), image.get("height"))
                parts = [_object(a, size, labels, count) for a in annotations[key]]
                samples.append(Sample(file, size, clip(Objects.join(parts), size), split))
        return Dataset(
            samples,
            [str(category["name"]) for category in categories],
            [*map(str, points), *(f"point_{i + 1}" for i in range(len(points), count))],
            next((list(c["flip_idx"]) for c in categories if c.get("flip_idx")), []),
        )


def _categories(document: dict[str, Any]) -> list[dict[str, Any]]:
    """The classes, less a parent that only groups the others (Roboflow writes one)."""
    categories = document["categories"]
    if not categories:
        raise CropsynthError("`categories` is empty")
    used = {str(annotation["category_id"]) for annotation in document["annotations"]}
    return [
        category
        for category in categories
        if str(category["id"]) in used
        or not any(
            c is not category and c.get("supercategory") == category["name"] for c in categories
        )
    ]


def _object(annotation: dict[str, Any], size: Size, labels: dict[str, int], count: int) -> Objects:
    if (label := labels.get(str(annotation["category_id"]))) is None:
        raise CropsynthError(f"category {annotation['category_id']} is not listed")
    segmentation = annotation.get("segmentation") or []
    if isinstance(segmentation, dict):
        outlines = rle_outlines(segmentation, size)
    else:
        rings = (
            segmentation if segmentation and isinstance(segmentation[0], list) else [segmentation]
        )
        outlines = tuple(np.array(ring, float).reshape(-1, 2) for ring in rings if len(ring) >= 6)
    keypoints = np.zeros((count, 3))
    given = np.array(annotation.get("keypoints") or [], float).reshape(-1, 3)
    keypoints[: len(given)] = given * (given[:, 2:] > 0)

    x, y, width, height = map(float, annotation.get("bbox") or (0, 0, 0, 0))
    box = [x, y, x + width, y + height]
    extent = np.vstack([*outlines, keypoints[keypoints[:, 2] > 0, :2]])
    if not np.isfinite(extent).all():
        raise CropsynthError("a coordinate is not a finite number")
    if not annotation.get("bbox") and not len(extent):
        raise CropsynthError("an annotation has no box, mask or keypoint")
    if width * height == 0 and len(extent):
        # Points on one line, or a single point, still mark an object.
        margin = (np.ptp(extent, axis=0) < 1) * 0.5
        box = [*(extent.min(0) - margin), *(extent.max(0) + margin)]
    return Objects.of(
        [box],
        [label],
        scores=[float(annotation.get("score", 1))],
        crowd=[bool(int(annotation.get("iscrowd") or 0))],
        keypoints=keypoints[None],
        polygons=[outlines],
    )


def coco_document(dataset: Dataset, root: Path, *, scores: bool = False) -> dict[str, Any]:
    """The dataset as COCO, with ids from 1 and file names relative to `root`."""
    images, annotations = [], list[dict[str, Any]]()
    for image_id, sample in enumerate(dataset.samples, 1):
        name, (width, height) = sample.path.relative_to(root).as_posix(), sample.size
        images.append({"id": image_id, "file_name": name, "width": width, "height": height})
        for i in range(len(sample.objects)):
            annotation = {"id": len(annotations) + 1, "image_id": image_id}
            annotations.append(annotation | _annotation(sample.objects, i, scores))
    points: dict[str, Any] = {}
    if dataset.keypoint_names:
        points = {"keypoints": dataset.keypoint_names, "skeleton": [], "flip_idx": dataset.flip_idx}
    categories = [{"id": i, "name": name, **points} for i, name in enumerate(dataset.names, 1)]
    return {"info": {}, "images": images, "annotations": annotations, "categories": categories}


def _annotation(objects: Objects, i: int, scores: bool) -> dict[str, Any]:
    box, outlines, keypoints = objects.boxes[i], objects.polygons[i], objects.keypoints[i]
    width, height = box[2:] - box[:2]
    annotation = {
        "category_id": int(objects.classes[i]) + 1,
        "bbox": np.round([box[0], box[1], width, height], 3).tolist(),
        "area": round(float(sum(map(outline_area, outlines)) or width * height), 3),
        "iscrowd": int(objects.crowd[i]),
    }
    if outlines:
        annotation["segmentation"] = [outline.round(3).ravel().tolist() for outline in outlines]
    if len(keypoints):
        rows = keypoints.round(3).tolist()
        annotation["keypoints"] = [value for x, y, state in rows for value in (x, y, int(state))]
        annotation["num_keypoints"] = int((keypoints[:, 2] > 0).sum())
    if scores:
        annotation["score"] = round(float(objects.scores[i]), 5)
    return annotation
