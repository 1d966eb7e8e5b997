"""Finding files, and writing them so that an interruption leaves no half of one."""

import csv
import hashlib
import io
import json
import os
import tempfile
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from cropsynth.errors import CropsynthError, blame

MAX_ANNOTATION_BYTES = 1 << 30
IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".tif", ".tiff", ".webp", ".heic", ".heif", ".avif"}
)
VIDEO_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".mts", ".m2ts", ".wmv"}
)
FORMULA = ("=", "+", "-", "@", "\t", "\r")
LEFT_BY_SYSTEMS = {"__MACOSX", "Thumbs.db", "desktop.ini", "$RECYCLE.BIN", "@eaDir"}


def existing(path: str | Path) -> Path:
    if not (found := Path(path).expanduser()).exists():
        raise CropsynthError(f"{found}: no such file or folder")
    return found


def is_clutter(name: str) -> bool:
    return name.startswith(".") or name in LEFT_BY_SYSTEMS


def _walk(root: Path, suffixes: Collection[str]) -> Iterator[tuple[Path, list[str]]]:
    """Each folder, with the sorted names of its files that end in one of `suffixes`."""
    endings, visited = tuple(suffixes), set()
    walk = (
        [(str(root.parent), [], [root.name])] if root.is_file() else os.walk(root, followlinks=True)
    )
    for folder, subfolders, names in walk:
        if (real := os.path.realpath(folder)) in visited:
            subfolders.clear()
            continue
        visited.add(real)
        subfolders[:] = sorted(name for name in subfolders if not is_clutter(name))
        wanted = (name for name in names if name.lower().endswith(endings))
        yield (
            Path(folder),
            sorted(name for name in wanted if root.name == name or not is_clutter(name)),
        )


def find(root: Path, suffixes: Collection[str]) -> list[Path]:
    """The files at or below `root` that end in one of the lower-case `suffixes`, sorted."""
    return [folder / name for folder, names in _walk(root, suffixes) for name in names]


def find_names(root: Path, suffixes: Collection[str]) -> list[str]:
    """`find` as text, which is far cheaper to make and compare."""
    starts = ((str(folder / "x")[:-1], names) for folder, names in _walk(root, suffixes))
    return [start + name for start, names in starts for name in names]


def read_annotation(path: str | Path) -> bytes:
    try:
        with open(path, "rb", buffering=0) as file:
            if os.fstat(file.fileno()).st_size > MAX_ANNOTATION_BYTES:
                raise CropsynthError(f"{path}: an annotation file may be at most 1 GiB")
            return file.readall()
    except OSError as error:
        raise CropsynthError(f"{path}: {error}") from error


def read_text(path: str | Path) -> str:
    try:
        return read_annotation(path).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise CropsynthError(f"{path}: not UTF-8 text; save it as UTF-8") from error


def read_json(path: Path) -> Any:
    content = read_annotation(path)
    with blame(f"{path}: not valid JSON", ValueError, RecursionError):
        return json.loads(content)


def read_yaml(path: Path) -> Any:
    """Every value is text, so that a class named "no" or "010" stays so."""
    text = read_text(path)
    with blame(f"{path}: not valid YAML", yaml.YAMLError, RecursionError):
        return yaml.load(text, yaml.BaseLoader) or {}


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a temporary name to write to, and rename it to `path` on success."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".partial-{path.name}")
    try:
        yield temporary
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as temporary:
        temporary.write_text(text, encoding="utf-8", newline="")


def write_json(path: Path, value: object, indent: int | None = 1) -> None:
    write_text(path, json.dumps(value, indent=indent, default=os.fspath) + "\n")


def write_array(path: Path, array: Any) -> None:
    with replacing(path) as temporary:
        np.save(temporary, array)


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Text that a spreadsheet would take for a formula gets a leading apostrophe."""
    table = csv.writer(text := io.StringIO())
    for row in (header, *rows):
        table.writerow(f"'{c}" if isinstance(c, str) and c.startswith(FORMULA) else c for c in row)
    write_text(path, text.getvalue())


def holds_files(folder: Path) -> bool:
    return folder.is_file() or (
        folder.is_dir() and not all(is_clutter(entry.name) for entry in folder.iterdir())
    )


@contextmanager
def filling(path: str | Path) -> Iterator[Path]:
    """Fill an output folder that holds nothing yet. After an error it holds nothing again."""
    if holds_files(folder := Path(path).expanduser()):
        raise CropsynthError(f"{folder}: already holds files; choose a new or empty --out")
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=folder) as temporary:
        yield Path(temporary)
        for entry in list(Path(temporary).iterdir()):
            entry.replace(folder / entry.name)


def fresh_file(path: str | Path, unless_starts: tuple[str, ...]) -> Path:
    """The path of an output file. Only our own earlier output, known by its start, may be there."""
    if (file := Path(path).expanduser()).exists():
        with blame(file, IsADirectoryError), file.open("rb") as earlier:
            start = earlier.read(200).decode(errors="replace")
            if start and not start.startswith(unless_starts):
                raise CropsynthError("already holds something else; choose another --out")
    return file


def distinct_stems(paths: Iterable[Path]) -> list[str]:
    """A name for each file such that all can share a folder, even one that ignores case."""
    taken: set[str] = set()
    stems = []
    for path in paths:
        stem, copy = path.stem, 1
        while stem.casefold() in taken:
            copy += 1
            stem = f"{path.stem}-{copy}"
        taken.add(stem.casefold())
        stems.append(stem)
    return stems


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
