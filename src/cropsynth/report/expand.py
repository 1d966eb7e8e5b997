"""The report of an `expand` run."""

from collections.abc import Sequence

from cropsynth.data.classes import Item
from cropsynth.data.files import read_json
from cropsynth.data.target import spread
from cropsynth.report.page import Picture, picture, write_page
from cropsynth.runs.folder import Run

SHOWN, MISTAKES_SHOWN = 8, 48


def write_expand_report(
    run: Run,
    names: Sequence[str],
    references: Sequence[Item],
    kept: Sequence[Item],
    rejected: Sequence[tuple[Item, str]],
    mistakes: Sequence[tuple[Item, int]],
) -> None:
    def few(items: Sequence[Item], label: int) -> list[Picture]:
        return [picture(i.path) for i in spread([i for i in items if i.label == label], SHOWN)]

    write_page(
        run,
        "expand.html",
        classes=[(name, few(references, c), few(kept, c)) for c, name in enumerate(names)],
        rejected=[
            picture(i.path, f"{names[i.label]}: {why}") for i, why in spread(rejected, 2 * SHOWN)
        ],
        quality=read_json(run.folder / "curation" / "quality.json"),
        mistake_count=len(mistakes),
        mistakes=[
            picture(item.path, f"{item.path.name}: {names[item.label]}, taken for {names[guess]}")
            for item, guess in spread(mistakes, MISTAKES_SHOWN)
        ],
    )
