"""Generated images on disk: `<name>.jpg`, `control/<name>.png` and a record in `<name>.json`."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from cropsynth.data.files import read_json, write_json
from cropsynth.data.images import image_size, write_image
from cropsynth.data.types import Objects, Pixels, Sample
from cropsynth.runs.progress import log, progress

TRIES_EACH = 3
HOPELESS_TRIES = 50


@dataclass(frozen=True)
class Record:
    """Where a generated image came from, and the verdict on it."""

    prompt: str
    seed: int
    backdrop: str | None
    distance: float
    """To the nearest target frame, as in Equation 1."""
    labels: dict[str, Any]
    """As `Objects.to_json` gives them."""
    repaired: int
    """How many labels the label check added."""
    rejected: str | None
    """The reason, if it was."""


@dataclass(frozen=True)
class Generated:
    sample: Sample
    control: Path
    record: Record


def generate_until(
    count: int,
    attempt: Callable[[int, int], tuple[Pixels, Pixels, Record]],
    folder: Path,
    seed: int,
) -> None:
    """Try until `count` images pass or the tries run out. Tries that are on disk are not repeated.

    `attempt(number, seed)` gives an image, its control image and its record.
    """
    accepted = 0
    with progress(None, "generating", count) as bar:
        for number in range(TRIES_EACH * count):
            path = folder / f"generated_{number:06d}.json"
            if not path.exists():
                own_seed = int(np.random.default_rng([seed, number]).integers(2**31))
                pixels, control, record = attempt(number, own_seed)
                write_image(path.with_suffix(".jpg"), pixels)
                write_image(_control(path), control)
                write_json(path, asdict(record), indent=None)
            if read_json(path)["rejected"] is None:
                accepted += 1
                bar.update()
            if accepted == count:
                return
            if not accepted and number + 1 == HOPELESS_TRIES:
                break
    log.warning("only %d of %d tries passed selection; the report says why", accepted, number + 1)


def read_generated(folder: Path) -> list[Generated]:
    generated = []
    for path in sorted(folder.glob("generated_*.json")):
        record, image = Record(**read_json(path)), path.with_suffix(".jpg")
        sample = Sample(image, image_size(image), Objects.of(**record.labels))
        generated.append(Generated(sample, _control(path), record))
    return generated


def _control(record: Path) -> Path:
    return record.parent / "control" / f"{record.stem}.png"
