"""`adapt`: the diffusion route."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from cropsynth.data.datasets import read_dataset
from cropsynth.data.target import as_list
from cropsynth.data.types import Dataset, PathArg
from cropsynth.runs.folder import Run, check_out, open_run
from cropsynth.workflows import inputs
from cropsynth.workflows.options import require_choice, require_positive, require_seed
from cropsynth.workflows.plan import Embedding, Plan, Recipe, SamplingName


def adapt(
    *,
    source: PathArg,
    target: Sequence[PathArg] | PathArg,
    out: PathArg,
    test: PathArg | None = None,
    count: int = Plan.count,
    generator: PathArg = "compact",
    recipe: Recipe = "guided",
    prompt: Sequence[str] | str | None = None,
    domains: bool = False,
    captioner: str | None = None,
    layouts: PathArg = "varied",
    model: str = "default",
    source_unlabelled: Sequence[PathArg] | PathArg = (),
    target_labelled: PathArg | None = None,
    base_model: str = Plan.base_model,
    controlnet: str = Plan.controlnet,
    sampling: SamplingName = "exact",
    compile: bool = False,
    checkpoint_metric: str | None = None,
    embedding: Embedding = "dinov2",
    max_frames: int = Plan.max_frames,
    effort: float = 1.0,
    seed: int = 0,
    ray: bool = False,
) -> dict[str, Any]:
    """Make a labelled dataset and a model of boxes, keypoints or masks for new conditions.

    Args:
        source: A labelled YOLO, COCO or Pascal VOC dataset. Its labels decide the task.
        target: Unlabelled images, videos or folders of them, from the new conditions.
        out: The run folder. The same command again resumes it.
        test: Labelled target images, used only to score the result beside a source-only model.
        count: How many generated images should pass selection.
        generator: `compact`, `controlnet`, or an earlier run whose trained generator to use.
        recipe: `guided` repaints drafts made from the teacher's labels; `paper` is D4.
        prompt: Words for the target's conditions, or one prompt for each target. By default they
            are written for you.
        domains: Treat each target as a domain of its own, as several prompts do.
        captioner: The hub name or folder of a captioning model that writes the prompts.
        layouts: `source`, `varied`, `procedural`, or another dataset to take them from.
        model: `default` (which is `small`), `large`, `yolov8`, `yolov8-pose`, `efficientdet`,
            `detr`, `hrnet` or `vitpose`, perhaps followed by `=WEIGHTS` or `=random`.
        source_unlabelled: More images or videos from the source's conditions, for stage 1.
        target_labelled: A few labelled images of the (first) target, to use in every step.
        base_model: For `controlnet`, the hub name or folder of Stable Diffusion.
        controlnet: For `controlnet`, the hub name or folder of the ControlNet to start from.
        sampling: For `controlnet`, `fast` takes fewer steps and guides only the first ones.
        compile: For `controlnet`, generate through torch.compile, with CUDA graphs.
        checkpoint_metric: The image metric that chooses the generator's checkpoints, or `loss`.
            By default `lpips` for `controlnet`, and `loss` for `compact`.
        embedding: The distance in Equation 1. `dreamsim` needs the extra of that name.
        max_frames: The most frames to use of a target domain.
        effort: A factor on the length of every training.
        seed: Seeds every random choice.
        ray: Extract frames, label and generate on a Ray cluster.

    Returns:
        The run's metrics.
    """
    target, source_unlabelled = as_list(target), as_list(source_unlabelled)
    settings = dict(locals())
    require_positive(count=count, max_frames=max_frames, effort=effort)
    require_seed(seed)
    require_choice("recipe", recipe, Recipe)
    require_choice("embedding", embedding, Embedding)
    require_choice("sampling", sampling, SamplingName)
    pool, trained = inputs.read_layouts(layouts), inputs.read_generator(generator)
    given = [source, test, target_labelled, *target, *source_unlabelled]
    given += [layouts] * isinstance(pool, Dataset) + [generator] * isinstance(trained, Path)
    folder = check_out(out, "adapt", given)
    labelled = inputs.read_source(source, [model])
    prompts = [prompt] if isinstance(prompt, str) else list(prompt or ())

    plan = Plan(
        labelled,
        inputs.read_targets(target, prompts, domains),
        inputs.read_media(source_unlabelled),
        inputs.read_target_labelled(target_labelled, labelled) if target_labelled else None,
        inputs.read_test(test, labelled, labelled.task) if test else None,
        count=count,
        recipe=recipe,
        generator=trained,
        base_model=base_model,
        controlnet=controlnet,
        sampling=sampling,
        compile=compile,
        checkpoint_metric=checkpoint_metric,
        captioner=captioner,
        layouts=pool,
        model=model,
        embedding=embedding,
        max_frames=max_frames,
        effort=effort,
        seed=seed,
        ray=ray,
    )
    with open_run(folder, "adapt", settings) as run:
        return run_plan(run, plan)


def run_plan(run: Run, plan: Plan) -> dict[str, Any]:
    """The method, from top to bottom."""
    from cropsynth.report.adapt import write_adapt_report
    from cropsynth.workflows import assembly
    from cropsynth.workflows.detection import fit_detector, require_model, score, unseen
    from cropsynth.workflows.generation import Generation
    from cropsynth.workflows.teaching import Teaching

    require_model(plan.source, plan.model)
    teaching = Teaching(run, plan)
    generation = Generation(teaching)
    frames, more_source = teaching.frames()
    if plan.test:
        test, leaked = unseen(plan.test, teaching.seen(frames, more_source))

    targets = teaching.teach(frames)
    source, domains = generation.domains(targets)
    stage_1 = generation.stage_1(source, more_source, domains)
    stage_2 = generation.stage_2(stage_1, source, domains)
    transferred = generation.transfer(stage_1, source, domains) if plan.recipe == "paper" else []
    generated = generation.generate(stage_2, targets, domains)
    entries = assembly.choose(run, plan, targets, generated, transferred)
    dataset = assembly.write(run, plan.source, entries)
    # Even the rounding in the copy's labels would move a model that fell back by a point or two.
    fell_back = all(note["origin"] == "source" for _, note in entries)
    training = plan.source if fell_back else read_dataset(dataset.folder)
    model = fit_detector(run, "model", training, plan.model, plan.seed, plan.effort)

    metrics = assembly.summarise(targets, domains, entries) | {"test": None}
    quality = assembly.write_quality(teaching, targets, generated, entries)
    if plan.test:
        scores = dict.fromkeys(("adapted", "source_only"), score(model.folder, test))
        if not fell_back:
            baseline = fit_detector(
                run, "source-only", plan.source, plan.model, plan.seed, plan.effort
            )
            scores["source_only"] = score(baseline.folder, test)
        metrics["test"] = scores | {"left_out": leaked}
    run.finish(metrics)
    used = {sample.path for sample, _ in entries}
    write_adapt_report(run, plan.source, [t.frames for t in targets], generated, used, quality)
    return metrics
