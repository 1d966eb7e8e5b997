"""`frames`: the distinct frames of a video."""

from typing import Any

from cropsynth.data.files import existing, filling
from cropsynth.data.types import PathArg
from cropsynth.workflows.options import require_share


def frames(video: PathArg, *, out: PathArg, threshold: float = 0.95) -> dict[str, Any]:
    """Write the frames of a video that are not near-duplicates.

    Args:
        video: A video file.
        out: A new or empty folder. Each file's name ends in its frame's number, from 0.
        threshold: Drop a frame whose SSIM to the last kept one is above this.

    Returns:
        How many frames were kept.
    """
    require_share(threshold=threshold)
    path = existing(video)

    from cropsynth.clips.duplicates import extract_frames

    with filling(out) as folder:
        return {"frames": len(extract_frames(path, folder, path.stem, threshold))}
