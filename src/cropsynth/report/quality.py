"""The page and the plots of `quality`."""

from pathlib import Path
from typing import Any

from cropsynth.report.page import render


def write_quality_report(folder: Path, comparison: dict[str, Any], metrics: dict[str, Any]) -> None:
    render(folder / "quality.html", "quality.html", quality=comparison, metrics=metrics)
    for method, groups in comparison["plots"].items():
        render(folder / f"{method.lower().replace('-', '')}.svg", "scatter.svg", groups=groups)
