"""Reading and checking the inputs that `adapt`, `study` and `train` share."""

from collections.abc import Sequence
from pathlib import Path
from typing import get_args

from cropsynth.data.datasets import read_labelled, require_like, unreadable
from cropsynth.data.shapes import task_labels
from cropsynth.data.target import find_media, is_video, spread
from cropsynth.data.types import Dataset, PathArg, Task
from cropsynth.errors import CropsynthError, blame, refuse
from cropsynth.runs.folder import finished_step
from cropsynth.workflows.options import require_choice
from cropsynth.workflows.plan import DetectorName, Footage, LayoutName

MOST_DECODED = 1000
"""Of a large target, this many images are decoded beforehand. Most of the rest are never used."""


def read_source(path: PathArg, models: Sequence[str]) -> Dataset:
    """A dataset to train on, whose task each of the `models` can learn."""
    dataset = task_labels(read_labelled(path))
    for name in (model.partition("=")[0] for model in models):
        require_choice("model", name, DetectorName)
        if name in ("yolov8-pose", "hrnet", "vitpose") and dataset.task != "keypoints":
            raise CropsynthError(f"{path}: has no keypoints for {name} to learn")
    return dataset


def read_test(path: PathArg, labels: Dataset, task: Task) -> Dataset:
    """A dataset to score a model of `task` on. With only boxes, only boxes are scored."""
    test = read_labelled(path, labels.names)
    require_like(test, len(labels.keypoint_names), path)
    return task_labels(test, task)


def read_target_labelled(path: PathArg, source: Dataset) -> Dataset:
    labelled = read_labelled(path)
    require_like(labelled, len(source.keypoint_names), path)
    if (labelled := task_labels(labelled, source.task)).task != source.task:
        raise CropsynthError(f"{path}: has no {source.task}, as the source has")
    with blame(path):
        return source.with_samples(labelled.with_names(source.names).samples)


def read_media(paths: Sequence[PathArg]) -> list[Path]:
    files = find_media(paths)
    refuse(unreadable(spread([f for f in files if not is_video(f)], MOST_DECODED)).values())
    return files


def read_targets(paths: Sequence[PathArg], prompts: Sequence[str], apart: bool) -> list[Footage]:
    if not paths:
        raise CropsynthError("--target needs at least one image, video or folder")
    groups = [[path] for path in paths] if apart or len(prompts) > 1 else [list(paths)]
    if prompts and len(prompts) != len(groups):
        raise CropsynthError(
            f"there are {len(prompts)} prompts for {len(groups)} target domains; give one for "
            "each --target, and put quotes around a prompt of several words"
        )
    return [Footage(read_media(g), prompts[i] if prompts else None) for i, g in enumerate(groups)]


def read_layouts(layouts: PathArg) -> str | Dataset:
    if layouts in get_args(LayoutName):
        return str(layouts)
    with blame(f"--layouts must be {', '.join(get_args(LayoutName))} or a dataset"):
        return read_labelled(layouts)


def read_generator(generator: PathArg) -> str | Path:
    if generator in ("compact", "controlnet"):
        return str(generator)
    with blame("--generator must be compact, controlnet or a run with a trained one"):
        return finished_step(generator, "stage-2")
