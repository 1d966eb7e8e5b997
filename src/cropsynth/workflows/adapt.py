"""`adapt`: the diffusion route."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from cropsynth.data.datasets import read_dataset, read_labelled, unreadable
from cropsynth.data.target import as_list, find_media, is_video
from cropsynth.data.types import PathArg
from cropsynth.errors import refuse
from cropsynth.runs.folder import Run, check_out, open_run
from cropsynth.workflows.options import require_choice, require_positive, require_seed
from cropsynth.workflows.plan import Embedding, GeneratorName, Plan, Recipe


def adapt(
    *,
    source: PathArg,
    target: Sequence[PathArg] | PathArg,
    out: PathArg,
    test: PathArg | None = None,
    count: int = Plan.count,
    generator: GeneratorName = "compact",
    recipe: Recipe = "guided",
    prompt: str | None = None,
    source_unlabelled: Sequence[PathArg] | PathArg = (),
    embedding: Embedding = "dinov2",
    max_frames: int = Plan.max_frames,
    effort: float = 1.0,
    seed: int = 0,
) -> dict[str, Any]:
    """Make a labelled dataset and a detector for new conditions.

    Args:
        source: A labelled YOLO, COCO or Pascal VOC dataset.
        target: Unlabelled images, videos or folders of them, from the new conditions.
        out: The run folder. The same command again resumes it.
        test: Labelled target images, used only to score the result beside a source-only model.
        count: How many generated images should pass selection.
        generator: The diffusion model.
        recipe: `guided` repaints drafts made from the teacher's labels; `paper` is D4.
        prompt: Words for the target's conditions. By default they are written for you.
        source_unlabelled: More images or videos from the source's conditions, for stage 1.
        embedding: The distance in Equation 1. `dreamsim` needs the extra of that name.
        max_frames: The most target frames to use, spread evenly over all that are given.
        effort: A factor on the length of every training.
        seed: Seeds every random choice.

    Returns:
        The run's metrics.
    """
    target, source_unlabelled = as_list(target), as_list(source_unlabelled)
    settings = dict(locals())
    require_positive(count=count, max_frames=max_frames, effort=effort)
    require_seed(seed)
    require_choice("generator", generator, GeneratorName)
    require_choice("recipe", recipe, Recipe)
    require_choice("embedding", embedding, Embedding)
    folder = check_out(out, "adapt", [source, test, *target, *source_unlabelled])
    labelled = read_labelled(source)
    files, extra = find_media(target), find_media(source_unlabelled)
    refuse(unreadable(file for file in files + extra if not is_video(file)).values())
    testing = read_labelled(test, labelled.names) if test else None

    plan = Plan(
        labelled, files, extra, testing, count, recipe, prompt, embedding, max_frames, effort, seed
    )
    with open_run(folder, "adapt", settings) as run:
        return run_plan(run, plan)


def run_plan(run: Run, plan: Plan) -> dict[str, Any]:
    """The method, from top to bottom."""
    from cropsynth.report.adapt import write_adapt_report
    from cropsynth.workflows.adaptation import Adaptation
    from cropsynth.workflows.detection import fit_detector, score, unseen

    steps, guided = Adaptation(run, plan), plan.recipe == "guided"
    frames, more_source = steps.frames()
    if plan.test:
        seen = plan.source.samples + frames + more_source
        test, leaked = unseen(plan.test, [sample.path for sample in seen])

    taught = steps.teach(frames)
    source, target = steps.domains(taught)
    stage_1 = steps.stage_1([replace(source, samples=[*source.samples, *more_source]), target])
    stage_2 = steps.stage_2(stage_1, [source, target] if guided else [source])
    base = steps.source_entries() if guided else steps.transfer(stage_1, source, target.prompt)
    generated = steps.generate(stage_2, taught, target)
    dataset = steps.dataset(base + generated)
    model = fit_detector(run, "model", read_dataset(dataset.folder), plan.seed, plan.effort)

    metrics: dict[str, Any] = {"accepted": len(generated), "test": None}
    if plan.test:
        baseline = fit_detector(run, "source-only", plan.source, plan.seed, plan.effort)
        scores = {"adapted": score(model.folder, test), "source_only": score(baseline.folder, test)}
        metrics["test"] = scores | {"left_out": leaked}
    run.finish(metrics)
    write_adapt_report(run, plan.source, taught.frames)
    return metrics
