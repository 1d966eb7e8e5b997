"""A person's verdicts on a run's images: `review.jsonl`, which only ever grows.

A line names an image and the hash of its content. The last line for both holds, so a verdict
never passes to a different picture that a later command gave the same name.
"""

import json
import os
from pathlib import Path

from filelock import FileLock

from cropsynth.data.files import digest, read_text
from cropsynth.errors import blame

FILE = "review.jsonl"


def read_decisions(run: Path) -> dict[Path, bool]:
    """Whether each image that has a verdict was accepted."""
    if not (file := run / FILE).exists():
        return {}
    verdicts: dict[str, dict[str, bool | None]] = {}
    for number, line in enumerate(read_text(file).splitlines(), 1):
        if line.rstrip().endswith("}"):  # Any other line was cut short, and never confirmed.
            with blame(f"{file}, line {number}", ValueError, KeyError, TypeError):
                entry = json.loads(line)
                verdicts.setdefault(str(entry["image"]), {})[entry["sha256"]] = entry["accept"]
    present = (name for name in verdicts if (run / name).is_file())
    found = {run / name: verdicts[name].get(digest(run / name)) for name in present}
    return {image: accept for image, accept in found.items() if accept is not None}


def write_decision(run: Path, image: Path, accept: bool | None) -> None:
    """On disk when it returns. None takes an earlier verdict back."""
    entry = {"image": image.relative_to(run).as_posix(), "sha256": digest(image), "accept": accept}
    with FileLock(run / ".review.lock"), (run / FILE).open("a+b") as file:
        file.seek(max(0, file.tell() - 1))
        start = b"" if file.read(1) in (b"", b"\n") else b"\n"
        file.write(start + json.dumps(entry).encode() + b"\n")
        file.flush()
        os.fsync(file.fileno())
