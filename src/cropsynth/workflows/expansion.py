"""The steps of `expand` that make its dataset."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from cropsynth.clips.animate import Animate
from cropsynth.clips.curation import Curator, Look
from cropsynth.clips.duplicates import extract_frames
from cropsynth.clips.gemini import Gemini
from cropsynth.clips.prompts import load_prompts
from cropsynth.clips.sources import VideoModel, make_clips, plan_clips
from cropsynth.data.classes import Item, read_classes
from cropsynth.data.files import distinct_stems, read_json, write_json, write_text
from cropsynth.data.images import copy_image, find_images, read_image
from cropsynth.data.types import Array
from cropsynth.image_quality.distributions import distances, diversity
from cropsynth.image_quality.embeddings import embed_files
from cropsynth.image_quality.groups import compare_groups
from cropsynth.runs.decisions import read_decisions
from cropsynth.runs.folder import Run
from cropsynth.runs.progress import progress


@dataclass(frozen=True)
class Clip:
    item: Item
    note: dict[str, Any]
    """For the manifest. `from` names its reference photo or, failing that, the clip itself."""


@dataclass(frozen=True)
class Frame:
    item: Item
    clip: Clip

    @property
    def group(self) -> tuple[int, str]:
        """Frames of one clip, and clips of one photo, belong together."""
        return self.item.label, self.clip.note["from"]


def choose_video_model(
    name: str, weights: str | None, photos: Sequence[Item], *, yes: bool
) -> VideoModel:
    if name == "wan":
        from cropsynth.clips.wan import Wan  # Its imports take seconds.

        return Wan(weights)
    return Gemini(weights, yes=yes) if name == "gemini" else Animate(photos)


def given_clips(videos: Sequence[Item]) -> list[Clip]:
    return [Clip(video, {"from": video.path.name}) for video in videos]


@dataclass(frozen=True)
class Expansion:
    run: Run
    names: list[str]
    photos: Sequence[Item]

    def clips(self, model: VideoModel, seed: int) -> tuple[list[Clip], dict[str, str]]:
        """The clips, and the refusals. `clips/` is no step: what was paid for is never deleted."""
        prompts = load_prompts(self.run.folder / "prompts.yaml", self.names)
        orders = plan_clips(model, self.photos, prompts, seed, self.run.folder / "clips")
        refused = make_clips(model, orders)
        clips = [
            Clip(
                Item(order.path, order.reference.label),
                {
                    "from": order.reference.path.name,
                    "prompt": str(order.prompt),
                    "seed": order.seed,
                },
            )
            for order in orders
            if order.path.name not in refused
        ]
        return clips, refused

    def frames(self, clips: Sequence[Clip]) -> list[Frame]:
        stems = distinct_stems(clip.item.path for clip in clips)

        def work(folder: Path) -> None:
            for clip, stem in zip(progress(clips, "frames"), stems, strict=True):
                extract_frames(clip.item.path, folder / stem, stem)

        step = self.run.step("frames", [clip.item for clip in clips], work)
        return [
            Frame(Item(path, clip.item.label), clip)
            for clip, stem in zip(clips, stems, strict=True)
            for path in find_images(step.folder / stem)
        ]

    def curate(
        self, frames: Sequence[Frame], real: Sequence[Item]
    ) -> tuple[list[Frame], dict[str, Any]]:
        """The frames that pass, or pass review, and how each class compares with `real`."""
        items = [frame.item for frame in frames]

        def work(folder: Path) -> None:
            known, vectors, truth = (
                embed_files("dinov2", [i.path for i in x]) for x in (self.photos, items, real)
            )
            looks = [Look.of(read_image(photo.path)) for photo in self.photos]
            curator = Curator(looks, known, [photo.label for photo in self.photos], self.names)
            reasons = [
                curator.objection(Look.of(read_image(item.path)), vector, item.label)
                for item, vector in zip(items, vectors, strict=True)
            ]
            passed, summary = np.array([reason is None for reason in reasons], bool), {}
            for label, name in enumerate(self.names):
                own = np.array([item.label == label for item in items], bool)
                summary[name] = {"frames": int(own.sum()), "kept": int((own & passed).sum())}
                summary[name] |= _distances(
                    vectors[own & passed], truth[[i.label == label for i in real]]
                )
            groups = {"source": known, "rejected": vectors[~passed], "accepted": vectors[passed]}
            quality = compare_groups(groups | {"validation": truth}, "validation", "dinov2")
            write_json(folder / "quality.json", quality, None)
            write_json(folder / "summary.json", summary)
            write_json(folder / "frames.json", self._notes(items, vectors @ known.T, folder))
            write_json(
                folder / "rejected.json",
                {i.path.name: r for i, r in zip(items, reasons, strict=True) if r},
            )

        # In format 1 this step had another key and lacked `quality.json`, so it is done again.
        folder = self.run.step("curation", (items, self.photos, self.names, real), work).folder
        rejected = {item.path for item, _ in self.rejected(frames)}
        return [f for f in frames if f.item.path not in rejected], read_json(
            folder / "summary.json"
        )

    def _notes(self, items: Sequence[Item], likeness: Array, folder: Path) -> dict[str, Any]:
        """For `review`: each frame's class, its nearest reference, and how far that is."""
        photos = [
            copy_image(p.path, folder / "references", str(n)) for n, p in enumerate(self.photos)
        ]
        own = likeness * np.equal.outer([i.label for i in items], [p.label for p in self.photos])
        return {
            item.path.name: {
                "class": self.names[item.label],
                "nearest": photos[row.argmax()].name,
                "doubt": round(float(1 - best), 3),
            }
            for item, row, best in zip(items, likeness, own.max(1), strict=True)
        }

    def rejected(self, frames: Sequence[Frame]) -> list[tuple[Item, str]]:
        reasons = read_json(self.run.folder / "curation" / "rejected.json")
        decisions = read_decisions(self.run.folder)
        return [
            (item, reasons.get(item.path.name, "rejected in review"))
            for item in (frame.item for frame in frames)
            if not decisions.get(item.path, item.path.name not in reasons)
        ]

    def dataset(self, frames: Sequence[Frame]) -> list[Item]:
        """Write the references and the frames, one folder a class, with a manifest."""
        entries = [
            (photo, {"origin": "reference", "from": photo.path.name}) for photo in self.photos
        ]
        entries += [
            (f.item, {"origin": "frame", "clip": f.clip.item.path.name, **f.clip.note})
            for f in frames
        ]

        def work(folder: Path) -> None:
            lines, stems = [], distinct_stems(item.path for item, _ in entries)
            for (item, note), stem in zip(entries, stems, strict=True):
                copy = copy_image(item.path, folder / self.names[item.label], stem)
                lines.append(
                    json.dumps({"file": copy.relative_to(folder).as_posix(), **note}) + "\n"
                )
            write_text(folder / "manifest.jsonl", "".join(lines))

        return read_classes(
            self.run.step("dataset", (entries, self.names), work).folder, self.names
        )


def _distances(made: Array, real: Array) -> dict[str, Any]:
    return distances(made, real, embeddings=True) | {
        "diversity": diversity(made) if len(made) > 1 else None
    }
