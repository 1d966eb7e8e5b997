"""`expand`: the video route."""

from typing import Any

from cropsynth.data.classes import class_folders, read_classes
from cropsynth.data.datasets import unreadable
from cropsynth.data.types import PathArg
from cropsynth.errors import CropsynthError, refuse
from cropsynth.runs.folder import check_out, open_run
from cropsynth.workflows.options import require_choice, require_positive, require_seed
from cropsynth.workflows.plan import ClassifierName, ClassifierRecipe, VideoModelName


def expand(
    *,
    references: PathArg,
    val: PathArg,
    out: PathArg,
    test: PathArg | None = None,
    clips: PathArg | None = None,
    video_model: VideoModelName = "animate",
    video_weights: str | None = None,
    model: ClassifierName = "resnet18",
    recipe: ClassifierRecipe = "tuned",
    compare: bool = False,
    yes: bool = False,
    effort: float = 1.0,
    seed: int = 0,
) -> dict[str, Any]:
    """Make a dataset and a small classifier from a few photos of each class.

    Args:
        references: The photos, one folder a class.
        val: Real images that choose the checkpoint, one folder a class. Nothing trains on them.
        out: The run folder. The same command again resumes it.
        test: Real images used only for scoring, one folder a class.
        clips: Videos made elsewhere, one folder a class, to use in place of a video model.
        video_model: What makes the clips. `animate` is a renderer; `gemini` costs money.
        video_weights: Another hub name or folder for `wan`, or model name for `gemini`.
        model: The classifier.
        recipe: `tuned` fine-tunes the classifier; `paper` trains only its last layer.
        compare: Also compare all six classifiers and cross-validate the best, as the paper does.
        yes: Order paid clips without asking.
        effort: A factor on the length of fine-tuning.
        seed: Seeds every random choice.

    Returns:
        The run's metrics.
    """
    settings = dict(locals())
    require_positive(effort=effort)
    require_seed(seed)
    require_choice("video-model", video_model, VideoModelName)
    require_choice("model", model, ClassifierName)
    require_choice("recipe", recipe, ClassifierRecipe)
    if clips and video_model != "animate":
        raise CropsynthError("give either --clips or --video-model")
    folder = check_out(out, "expand", [references, val, test, clips])
    if len(names := list(class_folders(references))) < 2:
        raise CropsynthError(f"{references}: a classifier needs at least two class folders")
    photos = read_classes(references, names)
    real = {split: read_classes(p, names) for split, p in (("val", val), ("test", test)) if p}
    given = read_classes(clips, names, videos=True) if clips else None
    refuse(unreadable(item.path for items in (photos, *real.values()) for item in items).values())

    from cropsynth.report.expand import write_expand_report
    from cropsynth.workflows.classification import Trainer, leave_out_copies
    from cropsynth.workflows.expansion import Expansion, choose_video_model, given_clips

    real, left_out = leave_out_copies(real, photos)
    with open_run(folder, "expand", settings) as run:
        steps, trainer = (
            Expansion(run, names, photos),
            Trainer(run, names, real, model, recipe, effort, seed),
        )
        filming = choose_video_model(video_model, video_weights, photos, yes=yes)
        videos, refused = (given_clips(given), {}) if given else steps.clips(filming, seed)
        if not videos:
            raise CropsynthError(
                f"the video model refused every clip; edit {folder / 'prompts.yaml'}"
            )
        frames = steps.frames(videos)
        kept, curation = steps.curate(frames, real["val"])
        training = steps.dataset(kept)

        metrics: dict[str, Any] = {
            "classes": names,
            "left_out": left_out,
            "refused": refused,
            "curation": curation,
        }
        scores, mistakes = trainer.beside_baseline(training, photos)
        metrics |= scores
        if compare:
            groups = [(photo.label, photo.path.name) for photo in photos] + [f.group for f in kept]
            metrics["comparison"] = trainer.compare(photos + [f.item for f in kept], groups)
        run.finish(metrics)
        write_expand_report(
            run, names, photos, [frame.item for frame in kept], steps.rejected(frames), mistakes
        )
    return metrics
