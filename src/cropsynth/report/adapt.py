"""The report of an `adapt` or `demo` run."""

from collections.abc import Sequence

from cropsynth.data.files import read_json
from cropsynth.data.target import spread
from cropsynth.data.types import Dataset, Sample
from cropsynth.report.page import Picture, picture, write_page
from cropsynth.runs.candidates import Generated, read_generated
from cropsynth.runs.folder import Run

SHOWN = 6


def write_adapt_report(run: Run, source: Dataset, frames: Sequence[Sample]) -> None:
    """`frames` carry the teacher's confident labels."""
    generated = read_generated(run.folder / "generated")
    accepted = [image for image in generated if not image.record.rejected]
    rejected = [image for image in generated if image.record.rejected]

    def pairs(images: list[Generated]) -> list[tuple[Picture, Picture]]:
        return [
            (picture(g.control, "control image"), picture(g.sample, g.record.rejected))
            for g in spread(images, SHOWN)
        ]

    write_page(
        run,
        "adapt.html",
        names=source.names,
        source=[picture(sample) for sample in spread(source.samples, SHOWN)],
        frames=[picture(frame) for frame in spread(frames, SHOWN)],
        frame_count=len(frames),
        teacher=read_json(run.folder / "teacher-labels" / "teacher.json"),
        teacher_objects=sum(len(frame.objects) for frame in frames),
        prompt=generated[0].record.prompt,
        tries=len(generated),
        repaired=sum(image.record.repaired > 0 for image in accepted),
        accepted=pairs(accepted),
        rejected=pairs(rejected),
    )
