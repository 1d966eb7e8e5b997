"""Gathering a bounded number of frames from images and videos of any length."""

from collections.abc import Sequence
from pathlib import Path

from cropsynth.clips.duplicates import distinct_frames
from cropsynth.data.files import distinct_stems
from cropsynth.data.images import copy_image, write_image
from cropsynth.data.target import frame_name, is_video, spread
from cropsynth.data.video import read_video
from cropsynth.runs.progress import progress


def gather_frames(files: Sequence[Path], folder: Path, most: int) -> None:
    """Put at most `most` of the images and distinct frames into `folder`, evenly spread."""
    for leftover in folder.iterdir():
        leftover.unlink()
    # An entry is an image to copy and its new name, or a frame that is already in the folder.
    entries: list[tuple[Path, str | None]] = []
    seen, every = 0, 1

    def keep(chosen: list[tuple[Path, str | None]]) -> None:
        for path, stem in set(entries) - set(chosen):
            if stem is None:
                path.unlink()
        entries[:] = chosen

    for file, stem in zip(progress(files, "frames"), distinct_stems(files), strict=True):
        for number, pixels in distinct_frames(read_video(file)) if is_video(file) else [(0, None)]:
            if seen % every == 0:
                if pixels is None:
                    entries.append((file, stem))
                else:
                    entries.append((folder / frame_name(stem, number), None))
                    write_image(entries[-1][0], pixels)
            seen += 1
            if len(entries) == 4 * most:  # Thin out as we go: the total is not known.
                keep(entries[::2])
                every *= 2
    keep(spread(entries, most))
    for path, name in entries:
        if name is not None:
            copy_image(path, folder, name)
