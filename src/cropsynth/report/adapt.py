"""The report of an `adapt` or `demo` run."""

from collections.abc import Collection, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from cropsynth.data.files import read_json
from cropsynth.data.target import spread
from cropsynth.data.types import Dataset, Sample
from cropsynth.report.page import Picture, picture, write_page
from cropsynth.runs.candidates import Generated
from cropsynth.runs.folder import Run

SHOWN = 6


def write_adapt_report(
    run: Run,
    source: Dataset,
    frames: Sequence[Sequence[Sample]],
    generated: Sequence[Sequence[Generated]],
    used: Collection[Path],
    quality: dict[str, Any],
) -> None:
    """`frames` carry the teacher's confident labels. They and `generated` are lists by domain."""
    accepted = [image for image in chain(*generated) if image.sample.path in used]
    rejected = [image for image in chain(*generated) if image.sample.path not in used]

    def pairs(images: list[Generated], otherwise: str | None) -> list[tuple[Picture, Picture]]:
        return [
            (
                picture(g.control, "control image"),
                picture(g.sample, otherwise and (g.record.rejected or otherwise)),
            )
            for g in spread(images, SHOWN)
        ]

    targets = [
        findings
        | {
            "frames": len(own),
            "objects": sum(len(frame.objects) for frame in own),
            "pictures": [picture(frame) for frame in spread(own, SHOWN)],
            "to_label": [
                picture(frame) for frame in own if frame.path.name in findings["label_next"]
            ],
        }
        for own, findings in zip(
            frames, read_json(run.folder / "metrics.json")["targets"], strict=True
        )
    ]
    write_page(
        run,
        "adapt.html",
        names=source.names,
        source=[picture(sample) for sample in spread(source.samples, SHOWN)],
        targets=targets,
        tries=len(accepted) + len(rejected),
        repaired=sum(image.record.repaired > 0 for image in accepted),
        accepted=pairs(accepted, None),
        rejected=pairs(rejected, "left out in review, or with its teacher"),
        quality=quality,
    )
