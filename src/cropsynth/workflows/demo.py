"""`demo`: `adapt` on drawn scenes."""

from pathlib import Path
from typing import Any

from cropsynth.data.images import find_images
from cropsynth.data.scenes import draw_dataset
from cropsynth.data.types import PathArg, Task
from cropsynth.runs.folder import check_out, open_run
from cropsynth.workflows import inputs
from cropsynth.workflows.adapt import run_plan
from cropsynth.workflows.options import require_choice, require_positive, require_seed
from cropsynth.workflows.plan import Footage, Plan


def demo(
    *, out: PathArg, task: Task = "boxes", count: int = 80, effort: float = 0.4, seed: int = 0
) -> dict[str, Any]:
    """Draw night and day scenes, and adapt a detector from one to the other.

    Args:
        out: The run folder. The scenes go into its `scenes` folder.
        task: Bunches with `boxes` or `masks`, or shoots whose nodes are `keypoints`.
        count: How many generated images should pass selection.
        effort: A factor on the length of every training.
        seed: Seeds every random choice.

    Returns:
        The run's metrics.
    """
    settings = dict(locals())
    require_positive(count=count, effort=effort)
    require_seed(seed)
    require_choice("task", task, Task)
    folder = check_out(out, "demo")

    def draw(scenes: Path) -> None:
        draw_dataset(scenes / "source", 30, day=False, seed=3 * seed, task=task)
        draw_dataset(scenes / "target", 40, day=True, seed=3 * seed + 1, labels=False, task=task)
        draw_dataset(scenes / "test", 30, day=True, seed=3 * seed + 2, task=task)

    with open_run(folder, "demo", settings) as run:
        scenes = run.step("scenes", (seed, task), draw).folder
        source = inputs.read_source(scenes / "source", [Plan.model])
        plan = Plan(
            source,
            [Footage(find_images(scenes / "target"))],
            test=inputs.read_test(scenes / "test", source, task),
            count=count,
            effort=effort,
            seed=seed,
        )
        return run_plan(run, plan)
