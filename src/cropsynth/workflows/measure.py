"""`measure`: node counts and internode lengths."""

from typing import Any

import numpy as np

from cropsynth.data.datasets import read_dataset
from cropsynth.data.files import distinct_stems, existing, filling, read_json, write_csv
from cropsynth.data.images import find_images, read_image, write_image
from cropsynth.data.types import Array, Dataset, PathArg
from cropsynth.errors import CropsynthError
from cropsynth.report.overlay import draw_shoots
from cropsynth.runs.folder import model_folder
from cropsynth.workflows.options import require_positive, require_share


def measure(
    run: PathArg,
    images: PathArg | None = None,
    *,
    out: PathArg,
    mm_per_pixel: float | None = None,
    min_score: float = 0.3,
) -> dict[str, Any]:
    """Count the nodes of each shoot and measure its internodes.

    Args:
        run: A run folder with a keypoint model or, without `images`, a dataset with keypoints.
        images: An image, or a folder of them.
        out: A new or empty folder, for `shoots.csv` and `overlays/`.
        mm_per_pixel: The scale at the distance of the shoots. Without it, lengths are in pixels.
        min_score: Leave out the model's shoots that score lower.

    Returns:
        How many images and shoots were measured.
    """
    require_share(min_score=min_score)
    if mm_per_pixel is not None:
        require_positive(mm_per_pixel=mm_per_pixel)
    given, unit = existing(images or run), "mm" if mm_per_pixel else "px"
    root = given if given.is_dir() else given.parent
    with filling(out) as folder:
        dataset = _predicted(run, images, min_score) if images else _labelled(run)
        gaps, rows = range(1, len(dataset.keypoint_names)), []
        for sample, stem in zip(
            dataset.samples, distinct_stems(s.path for s in dataset.samples), strict=True
        ):
            shoots = sample.objects[sample.objects.keypoints[..., 2].any(1) & ~sample.objects.crowd]
            shoots = shoots[shoots.centres[:, 0].argsort(kind="stable")]
            lengths = [
                internodes(keypoints) * (mm_per_pixel or 1) for keypoints in shoots.keypoints
            ]
            inside = sample.path.is_relative_to(root)
            name = sample.path.relative_to(root).as_posix() if inside else sample.path.name
            for i, own in enumerate(lengths):
                known = own[~np.isnan(own)]
                figures = [known.sum(), known.mean()] if len(known) else [np.nan] * 2
                cells = [None if np.isnan(x) else round(float(x), 2) for x in (*figures, *own)]
                nodes = int(np.count_nonzero(shoots.keypoints[i, :, 2]))
                label, score = dataset.names[shoots.classes[i]], round(float(shoots.scores[i]), 4)
                rows.append([name, i + 1, label, score, nodes, *cells])
            overlay = draw_shoots(read_image(sample.path), shoots, lengths)
            write_image(folder / "overlays" / f"{stem}.jpg", overlay)
        header = ["file", "shoot", "class", "score", "nodes", f"total_{unit}", f"mean_{unit}"]
        write_csv(folder / "shoots.csv", header + [f"internode_{i}_{unit}" for i in gaps], rows)
    return {"images": len(dataset), "shoots": len(rows), "unit": unit}


def internodes(keypoints: Array) -> Array:
    """(K - 1,): from each node to the next; not a number where one of the two is missing."""
    places = np.where(keypoints[:, 2:] > 0, keypoints[:, :2], np.nan)
    return np.asarray(np.linalg.norm(np.diff(places, axis=0), axis=1))


def _labelled(path: PathArg) -> Dataset:
    if (existing(path) / "run.json").exists():
        raise CropsynthError(f"{path}: is a run; also give the images to measure")
    if (dataset := read_dataset(path)).task != "keypoints":
        raise CropsynthError(f"{path}: has no keypoints")
    return dataset


def _predicted(run: PathArg, images: PathArg, min_score: float) -> Dataset:
    folder, paths = model_folder(run), find_images(images)
    if read_json(folder / "model.json")["task"] != "keypoints":
        raise CropsynthError(f"{run}: its model has no keypoints")

    from cropsynth.models.detector import Detector

    return Detector.load(folder).label(paths, min_score)
