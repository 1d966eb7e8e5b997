"""`study`: D4's experiments."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from cropsynth.data.target import as_list
from cropsynth.data.types import PathArg
from cropsynth.errors import CropsynthError
from cropsynth.runs.folder import check_out, open_run
from cropsynth.workflows import inputs
from cropsynth.workflows.options import require_choice, require_positive
from cropsynth.workflows.plan import Plan, Recipe


def study(
    *,
    source: PathArg,
    target: Sequence[PathArg] | PathArg,
    test: PathArg,
    out: PathArg,
    counts: Sequence[int] = (50, 100, 250, 500, 1000),
    models: Sequence[str] | str = ("default",),
    seeds: int = 5,
    ablations: bool = False,
    recipe: Recipe = "guided",
    generator: PathArg = "compact",
    prompt: str | None = None,
    effort: float = 1.0,
    estimate: bool = False,
    ray: bool = False,
) -> dict[str, Any]:
    """Train every model on the source, its style transfer and growing numbers of generated images.

    Args:
        source: A labelled dataset.
        target: Unlabelled images, videos or folders of them.
        test: Labelled target images, for scoring only.
        out: The run folder. The same command again resumes it, also with more models or seeds.
        counts: The numbers of generated images.
        models: As `--model` in `adapt`.
        seeds: How often each model is trained on each dataset.
        ablations: Also train without selection, and with bare prompts, at the second count.
        recipe: As in `adapt`.
        generator: As in `adapt`.
        prompt: Words for the target's conditions.
        effort: A factor on the length of every training.
        estimate: Only say how long the study would take.
        ray: Spread the steps and the cells over a Ray cluster.

    Returns:
        For each dataset and model the scores of each seed, with their mean and deviation.
    """
    target, counts = as_list(target), sorted(set(counts))
    models = [models] if isinstance(models, str) else list(dict.fromkeys(models))
    settings = dict(locals())
    require_positive(counts=min(counts, default=0), models=len(models), seeds=seeds, effort=effort)
    require_choice("recipe", recipe, Recipe)
    trained = inputs.read_generator(generator)
    given = [source, test, *target] + [generator] * isinstance(trained, Path)
    folder = check_out(out, "study", given)
    labelled = inputs.read_source(source, models)
    if recipe == "paper" and sum(not s.objects.crowd.all() for s in labelled.samples) < 5:
        raise CropsynthError(f"{source}: needs five labelled images, to keep some for validation")
    scored = inputs.read_test(test, labelled, labelled.task)
    plan = Plan(
        labelled,
        inputs.read_targets(target, [prompt] if prompt else [], apart=False),
        count=counts[-1],
        recipe=recipe,
        generator=trained,
        effort=effort,
        ray=ray,
        cautious=False,
    )

    from cropsynth.report.study import write_study_report
    from cropsynth.workflows.experiments import Study

    with open_run(folder, "study", settings) as run:
        grid = Study(run, plan, scored, counts, models, seeds, ablations)
        seconds = grid.announce()
        if estimate:
            return {"estimated_seconds": round(seconds)}
        metrics = grid.train_cells()
        run.finish(metrics)
        write_study_report(run)
    return metrics
