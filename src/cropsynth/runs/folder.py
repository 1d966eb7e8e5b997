"""The run folder: who may write it, and which of its steps are already done."""

from __future__ import annotations

import hashlib
import json
import shutil
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from cropsynth.data.files import digest, existing, holds_files, read_json, write_json
from cropsynth.data.types import PathArg
from cropsynth.errors import CropsynthError
from cropsynth.runs.progress import log

FORMAT = 3


@dataclass(frozen=True)
class Step:
    """A finished step. Its key changes when anything that it depends on does."""

    folder: Path
    key: str


def fingerprint(*values: object) -> str:
    """A hash of settings, datasets, steps and files. Files count by name and content, not place."""

    def plain(value: Any) -> object:
        if isinstance(value, Step):
            return value.key
        if isinstance(value, Path):
            return [value.name, digest(value)]
        if isinstance(value, np.ndarray | np.generic):
            return value.tolist()
        return vars(value)

    return hashlib.sha256(json.dumps(values, default=plain, sort_keys=True).encode()).hexdigest()


class Run:
    """A run folder that this process holds the lock of. Get one from `open_run`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._record: dict[str, Any] = _migrated(read_run(folder))
        self.first_format: int = self._record["first_format"]
        """The format that the run began in."""
        self._used: list[str] = []

    def step(self, place: str, needs: object, work: Callable[[Path], object]) -> Step:
        """Have `work` fill the folder `place`, unless it has done so for the same `needs`.

        After an interruption `work` finds its files as it left them. When `needs` have changed
        it finds an empty folder.
        """
        step = Step(self.folder / place, fingerprint(place, needs))
        state = self._record["steps"].get(place, {})
        self._used.append(place)
        if state.get("key") != step.key or not step.folder.is_dir():
            self._clear(place)
            state = self._record["steps"][place] = {"key": step.key}
            self._save()
        if "seconds" in state:
            log.info("%s: already done", place)
            return step
        step.folder.mkdir(parents=True, exist_ok=True)
        start = time.monotonic()
        work(step.folder)
        state["seconds"] = round(time.monotonic() - start, 1)
        self._save()
        return step

    def finish(self, metrics: Mapping[str, Any]) -> None:
        self._record["used"] = list(dict.fromkeys(self._used))
        self._save()
        write_json(self.folder / "metrics.json", metrics)

    def _clear(self, place: str) -> None:
        folder = self.folder / place
        if place not in self._record["steps"] and holds_files(folder):
            raise CropsynthError(f"{folder}: was not made by this run; move it away")
        # Marked as not done before it is deleted, so that half a folder is never taken as done.
        self._record["steps"][place] = {}
        self._save()
        for outdated in ("metrics.json", "report.html"):
            (self.folder / outdated).unlink(missing_ok=True)
        if folder.exists():
            shutil.rmtree(folder)

    def seconds(self) -> dict[str, float]:
        """How long each step of this command took, in its last sitting."""
        return {place: self._record["steps"][place]["seconds"] for place in self._used}

    def _save(self) -> None:
        write_json(self.folder / "run.json", self._record)


def _migrated(record: dict[str, Any]) -> dict[str, Any]:
    steps, found = record["steps"], record["cropsynth_format"]
    if found < 3 and "seconds" not in steps.get("teacher", {"seconds": 0}):
        steps["teacher"] = {}  # Its checkpoint is of a wider network.
    return {"first_format": found} | record | {"cropsynth_format": FORMAT}


def read_run(path: PathArg) -> dict[str, Any]:
    """The record of a run that this release can open."""
    file = existing(path) / "run.json"
    record = read_json(file) if file.is_file() else None
    if not isinstance(record, dict) or not isinstance(record.get("cropsynth_format"), int):
        raise CropsynthError(f"{path}: not a cropsynth run folder")
    if record["cropsynth_format"] > FORMAT:
        raise CropsynthError(f"{path}: made by a newer cropsynth; upgrade to open it")
    return record


def finished_step(run: PathArg, place: str) -> Path:
    if "seconds" not in read_run(run)["steps"].get(place, {}):
        raise CropsynthError(f"{run}: has no {place} yet; repeat the command that made it to go on")
    return existing(run) / place


def model_folder(run: PathArg) -> Path:
    return finished_step(run, "model")


def check_out(out: PathArg, verb: str, inputs: Iterable[PathArg | None] = ()) -> Path:
    """The path of `out`, which must be new, empty, or an earlier run of the same verb."""
    folder = Path(out).expanduser()
    if holds_files(folder):
        if not (folder / "run.json").is_file():
            raise CropsynthError(
                f"{folder}: already holds other files; choose a new or empty --out"
            )
        if (made_by := read_run(folder)["verb"]) != verb:
            raise CropsynthError(f"{folder}: holds a run of `{made_by}`; choose another --out")
    for path in filter(None, inputs):
        # Either way round, the run would read or replace its own files when it resumes.
        a, b = Path(path).expanduser().resolve(), folder.resolve()
        if a.is_relative_to(b) or b.is_relative_to(a):
            raise CropsynthError(f"{folder}: overlaps the input {path}; choose another --out")
    return folder


@contextmanager
def open_run(folder: Path, verb: str, settings: Mapping[str, Any]) -> Iterator[Run]:
    """Lock a folder that passed `check_out`, and record the resolved settings in it."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / ".lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise CropsynthError(f"{folder}: another process is writing this run") from None
    try:
        if not (folder / "run.json").exists():
            write_json(folder / "run.json", {"cropsynth_format": FORMAT, "verb": verb, "steps": {}})
        write_json(folder / "settings.json", settings)
        yield Run(folder)
    finally:
        lock.release()
