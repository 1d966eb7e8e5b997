"""Gathering a bounded, diverse set of frames from images and videos of any length."""

import shutil
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from cropsynth.clips.duplicates import distinct_frames
from cropsynth.data.files import distinct_stems
from cropsynth.data.images import copy_image, read_image, write_image
from cropsynth.data.target import frame_name, is_video, spread
from cropsynth.data.types import Array, Pixels
from cropsynth.data.video import read_video
from cropsynth.runs.executors import Executor
from cropsynth.runs.progress import progress

CHOICES = 3
"""About how many candidates there are for each frame that is kept."""

Candidate = tuple[Path, Array]
"""A file and its thumbnail."""


def _thumbnail(pixels: Pixels) -> Array:
    return cv2.resize(pixels, (8, 8), interpolation=cv2.INTER_AREA).ravel().astype(np.float32)


def _candidates(folder: Path, most: int, entry: tuple[Path, str]) -> list[Candidate]:
    """An image as it is; or between `most` and twice as many distinct frames, evenly spread."""
    file, stem = entry
    if not is_video(file):
        return [(file, _thumbnail(read_image(file)))]
    frames, every = list[Candidate](), 1
    for seen, (number, pixels) in enumerate(distinct_frames(read_video(file))):
        if seen % every == 0:
            frames.append((folder / frame_name(stem, number), _thumbnail(pixels)))
            write_image(frames[-1][0], pixels)
        if len(frames) == 2 * most:  # Thin out as we go: the total is not known.
            for path, _ in frames[1::2]:
                path.unlink()
            frames, every = frames[::2], every * 2
    return frames


def _diverse(candidates: Sequence[Candidate], most: int) -> list[Path]:
    """From each stretch of the footage, the frame least like those chosen so far."""
    thumbnails, chosen = np.stack([thumbnail for _, thumbnail in candidates]), []
    nearest = np.full(len(candidates), np.inf)
    for stretch in np.array_split(np.arange(len(candidates)), min(most, len(candidates))):
        # A covered lens is unlike everything, and of no use.
        best = stretch[np.where(thumbnails[stretch].std(1) > 2, nearest[stretch], -1).argmax()]
        nearest = np.minimum(nearest, np.abs(thumbnails - thumbnails[best]).sum(1))
        chosen.append(candidates[best][0])
    return chosen


def gather_frames(files: Sequence[Path], folder: Path, most: int, executor: Executor) -> None:
    """Put at most `most` of the images and distinct frames into `folder`."""
    shutil.rmtree(folder)
    (waiting := folder / ".candidates").mkdir(parents=True)
    videos = list(filter(is_video, files))
    used = {*videos, *spread([file for file in files if not is_video(file)], CHOICES * most)}
    stems = {f: stem for f, stem in zip(files, distinct_stems(files), strict=True) if f in used}
    work = partial(_candidates, waiting, -(-CHOICES * most // max(len(videos), 1)))
    found = progress(executor.map(lambda: work, stems.items()), "frames", len(stems))
    for path in _diverse([candidate for part in found for candidate in part], most):
        if path in stems:
            copy_image(path, folder, stems[path])
        else:
            path.rename(folder / path.name)
    shutil.rmtree(waiting)
