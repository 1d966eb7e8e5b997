"""What every report is made of: inline pictures, curves and the page around them."""

import base64
import io
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from PIL import Image

from cropsynth.data.augment import load_fitted
from cropsynth.data.files import read_json, write_text
from cropsynth.data.geometry import size_of
from cropsynth.data.images import image_size
from cropsynth.data.types import Sample, Size
from cropsynth.layouts.control import class_colour
from cropsynth.layouts.marks import marks
from cropsynth.runs.folder import Run
from cropsynth.runs.progress import log

PICTURE_SIDE = 400
PLOT = (300, 110)


@dataclass(frozen=True)
class Picture:
    """An image inside the page. The page draws its labels over it."""

    uri: str
    size: Size
    marks: list[dict[str, Any]]
    caption: str


def picture(sample: Sample | Path, caption: str | None = None) -> Picture:
    if isinstance(sample, Path):
        sample = Sample(sample, image_size(sample))
    pixels, objects = load_fitted(sample, min(PICTURE_SIDE, max(sample.size)))
    Image.fromarray(pixels).save(jpeg := io.BytesIO(), "JPEG", quality=82)
    uri = "data:image/jpeg;base64," + base64.b64encode(jpeg.getvalue()).decode()
    return Picture(
        uri, size_of(pixels), marks(objects), sample.path.name if caption is None else caption
    )


def _plots(run: Run) -> list[dict[str, Any]]:
    plots = []
    for place in run.seconds():
        if not (file := run.folder / place / "curves.json").exists():
            continue
        curves = read_json(file)
        for kind, title in (("loss", "training loss"), ("validation", "validation loss")):
            if curves[kind]:
                steps, values = np.transpose(curves[kind])
                x = steps / steps[-1] * PLOT[0]
                y = (values.max() - values) / (np.ptp(values) or 1) * PLOT[1]
                plots.append(
                    {
                        "title": f"{place}: {title}",
                        "points": " ".join(f"{a:.1f},{b:.1f}" for a, b in zip(x, y, strict=True)),
                        "range": (values.min(), values.max()),
                        "steps": int(steps[-1]),
                        "kept": curves["kept"],
                    }
                )
    return plots


def render(path: Path, template: str, **content: Any) -> None:
    loader = PackageLoader("cropsynth.report")
    pages = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    pages.globals["class_colour"] = class_colour
    write_text(path, pages.get_template(template).render(**content))


def write_page(run: Run, template: str, **content: Any) -> None:
    """Write the run's report, which ends with its curves, settings and times."""
    render(
        run.folder / "report.html",
        template,
        metrics=read_json(run.folder / "metrics.json"),
        settings=read_json(run.folder / "settings.json"),
        seconds=run.seconds(),
        plots=_plots(run),
        plot_size=PLOT,
        **content,
    )
    log.info("report: %s", run.folder / "report.html")
