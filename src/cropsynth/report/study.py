"""The report and the table of a `study` run."""

from typing import Any

import numpy as np

from cropsynth.data.files import read_json, write_csv
from cropsynth.report.page import write_page
from cropsynth.runs.folder import Run

PLOT = (560, 260)


def write_study_report(run: Run) -> None:
    cells = read_json(run.folder / "metrics.json")["cells"]
    columns = [(key, part) for key in ("ap50", "map") for part in ("mean", "deviation")]
    write_csv(
        run.folder / "results.csv",
        ["dataset", "generated", "model", *map("_".join, columns)],
        [
            [c["dataset"], c["generated"], c["model"], *(round(c[k][p], 2) for k, p in columns)]
            for c in cells
        ],
    )
    write_page(run, "study.html", gains=_gains(cells))


def _gains(cells: list[dict[str, Any]]) -> dict[str, Any]:
    """For each model, the plot's points: the gain in AP50 over the source, by image count."""
    source = {c["model"]: c["ap50"]["mean"] for c in cells if c["dataset"].startswith("a:")}
    grown = [c for c in cells if ": +" in c["dataset"]]
    gain = np.array([c["ap50"]["mean"] - source[c["model"]] for c in grown])
    spread = np.array([c["ap50"]["deviation"] for c in grown])
    low, high = min(0, (gain - spread).min()), max(1, (gain + spread).max())
    unit, most = PLOT[1] / (high - low), max(1, *(c["generated"] for c in grown))
    lines: dict[str, list[dict[str, float]]] = {model: [] for model in source}
    for cell, value, deviation in zip(grown, gain, spread, strict=True):
        point = {"count": cell["generated"], "gain": value, "reach": deviation * unit}
        point |= {"x": cell["generated"] / most * PLOT[0], "y": (high - value) * unit}
        lines[cell["model"]].append(point)
    return {"lines": lines, "zero": high * unit, "size": PLOT}
