"""What there is to review in a run folder."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from cropsynth.data.files import read_json
from cropsynth.data.geometry import confident
from cropsynth.data.images import find_images, image_size
from cropsynth.data.types import Objects, Size
from cropsynth.errors import CropsynthError, blame
from cropsynth.runs.candidates import read_generated
from cropsynth.runs.folder import model_folder, read_run


@dataclass(frozen=True)
class Item:
    path: Path
    kind: str
    """`generated`, `teacher` (a target frame with the teacher's labels) or `frame` (of a clip)."""
    size: Size
    classes: list[str]
    rejected: bool
    """What happens to it without a person's verdict."""
    reason: str
    doubt: float
    """1 is the edge of the automatic verdict."""
    objects: Objects = field(default_factory=Objects.of)
    control: Path | None = None
    nearest: Path | None = None


def read_items(run: Path) -> list[Item]:
    """Most doubtful first: nearest the edge of their verdict, on either side."""
    record = read_run(run)
    if record["verb"] not in ("adapt", "demo", "expand"):
        raise CropsynthError(f"{run}: a run of `{record['verb']}` has no images to review")
    names = read_json(model_folder(run) / "model.json")["names"]
    with blame(run, KeyError, TypeError, ValueError, IndexError):
        if record["verb"] == "expand":
            items = _clip_frames(run)
        else:
            places = [p for p in record.get("used", record["steps"]) if p.startswith("generated")]
            items = [i for p in places for i in _domain(run, p.removeprefix("generated"), names)]
    return sorted(items, key=lambda item: abs(item.doubt - 1))


def _domain(run: Path, suffix: str, names: list[str]) -> list[Item]:
    frames, teacher = run / f"frames{suffix}", run / f"teacher-labels{suffix}"
    guided = read_json(run / "settings.json").get("recipe") != "paper"
    trust = read_json(teacher / "trust.json") if (teacher / "trust.json").exists() else {}
    distrust = trust.get("distrust") if guided else None

    def classes(objects: Objects) -> list[str]:
        return [names[label] for label in sorted(set(objects.classes.tolist()))]

    items = []
    for image in read_generated(run / f"generated{suffix}"):
        sample, record = image.sample, image.record
        objection, nearest = record.rejected or distrust, record.nearest or record.backdrop
        items.append(
            Item(
                sample.path,
                "generated",
                sample.size,
                classes(sample.objects),
                bool(objection),
                objection or f"passed selection. {record.findings}",
                record.doubt,
                sample.objects,
                image.control,
                frames / nearest if nearest else None,
            )
        )
    threshold = read_json(teacher / "teacher.json")["threshold"]
    for name, labels in read_json(teacher / "labels.json").items():
        found, path = Objects.of(**labels), frames / name
        sure = confident(found, threshold)
        unsure = int((found.scores < threshold).sum())
        reason = (
            f"model-labelled: {len(sure)} confident objects; {unsure} doubtful ones have no label"
        )
        doubt = unsure / max(len(found), 1)
        items.append(
            Item(path, "teacher", image_size(path), classes(sure), False, reason, doubt, sure)
        )
    return items


def _clip_frames(run: Path) -> list[Item]:
    curation = run / "curation"
    reasons = read_json(curation / "rejected.json")
    notes = read_json(curation / "frames.json") if (curation / "frames.json").exists() else {}
    items = []
    for path in find_images(run / "frames"):
        note: dict[str, Any] = notes.get(path.name, {})
        reason = reasons.get(path.name)
        items.append(
            Item(
                path,
                "frame",
                image_size(path),
                [note["class"]] if note else [],
                bool(reason),
                reason or "passed curation",
                1.0 if reason else note.get("doubt", 0.0),
                nearest=curation / "references" / note["nearest"] if note else None,
            )
        )
    return items
