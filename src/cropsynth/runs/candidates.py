"""Generated images on disk: `<name>.jpg`, a record in `<name>.json`, an embedding in `<name>.npy`
and `control/<name>.png`."""

import itertools
from collections.abc import Callable
from contextlib import closing
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from cropsynth.data.files import read_json, write_array, write_json
from cropsynth.data.images import image_size, write_image
from cropsynth.data.types import Array, Objects, Pixels, Sample
from cropsynth.runs.progress import log, progress

if TYPE_CHECKING:  # `review` reads candidates, and should not wait for PyTorch.
    from cropsynth.runs.executors import Executor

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
    nearest: str | None = None
    """The name of that frame."""
    doubt: float = 0.0
    """How near it came to being rejected, which it is from 1."""
    findings: str = ""
    """Of the label check."""


class Attempt(NamedTuple):
    pixels: Pixels
    control: Pixels
    embedding: Array
    record: Record


@dataclass(frozen=True)
class Generated:
    sample: Sample
    control: Path
    record: Record

    @property
    def embedding(self) -> Array:
        return np.asarray(np.load(self.sample.path.with_suffix(".npy")))


def generate_until(
    count: int,
    build: Callable[[], Callable[[tuple[int, int]], Attempt]],
    repeats: Callable[[Array, list[Array]], bool],
    folder: Path,
    seed: int,
    executor: "Executor",
    stem: str = "generated",
) -> None:
    """Try until `count` images pass or the tries run out. Tries that are on disk are not repeated.

    What `build` returns makes an attempt from its number and seed. Attempts are judged and written
    here, in order, so the result does not depend on the executor.
    """
    earlier = read_generated(folder)
    accepted = [image.embedding for image in earlier if not image.record.rejected]
    tries = len(earlier)
    seeds = (int(np.random.default_rng([seed, n]).integers(2**31)) for n in itertools.count(tries))
    attempts = executor.map(build, zip(range(tries, TRIES_EACH * count), seeds, strict=False))
    with closing(attempts), progress(None, "generating", count, len(accepted)) as bar:
        while len(accepted) < count and tries < TRIES_EACH * count:
            if not accepted and tries == HOPELESS_TRIES:
                break
            pixels, control, embedding, record = next(attempts)
            if not record.rejected and repeats(embedding, accepted):
                record = replace(record, rejected="repeats an accepted image")
            path = folder / f"{stem}_{tries:06d}.json"
            write_image(path.with_suffix(".jpg"), pixels)
            write_image(_control(path), control)
            write_array(path.with_suffix(".npy"), embedding)
            write_json(path, asdict(record), indent=None)
            tries += 1
            if not record.rejected:
                accepted.append(embedding)
                bar.update()
    if len(accepted) < count:
        log.warning(
            "only %d of %d tries passed selection; the report says why", len(accepted), tries
        )


def read_generated(folder: Path) -> list[Generated]:
    generated = []
    for path in sorted(folder.glob("generated*.json")):
        record, image = Record(**read_json(path)), path.with_suffix(".jpg")
        sample = Sample(image, image_size(image), Objects.of(**record.labels))
        generated.append(Generated(sample, _control(path), record))
    return generated


def _control(record: Path) -> Path:
    return record.parent / "control" / f"{record.stem}.png"
