"""`demo`: `adapt` on drawn scenes."""

from pathlib import Path
from typing import Any

from cropsynth.data.datasets import read_labelled
from cropsynth.data.images import find_images
from cropsynth.data.scenes import draw_dataset
from cropsynth.data.types import PathArg
from cropsynth.runs.folder import check_out, open_run
from cropsynth.workflows.adapt import run_plan
from cropsynth.workflows.options import require_positive, require_seed
from cropsynth.workflows.plan import Plan


def demo(*, out: PathArg, count: int = 80, effort: float = 0.4, seed: int = 0) -> dict[str, Any]:
    """Draw night and day scenes, and adapt a detector from one to the other.

    Args:
        out: The run folder. The scenes go into its `scenes` folder.
        count: How many generated images should pass selection.
        effort: A factor on the length of every training.
        seed: Seeds every random choice.

    Returns:
        The run's metrics.
    """
    settings = dict(locals())
    require_positive(count=count, effort=effort)
    require_seed(seed)
    folder = check_out(out, "demo")

    def draw(scenes: Path) -> None:
        draw_dataset(scenes / "source", 30, day=False, seed=3 * seed)
        draw_dataset(scenes / "target", 40, day=True, seed=3 * seed + 1, labels=False)
        draw_dataset(scenes / "test", 30, day=True, seed=3 * seed + 2)

    with open_run(folder, "demo", settings) as run:
        scenes = run.step("scenes", seed, draw).folder
        source, test = read_labelled(scenes / "source"), read_labelled(scenes / "test")
        plan = Plan(
            source, find_images(scenes / "target"), test=test, count=count, effort=effort, seed=seed
        )
        return run_plan(run, plan)
