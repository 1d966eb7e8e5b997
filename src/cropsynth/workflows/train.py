"""`train`: the default detector on any dataset."""

from typing import Any

from cropsynth.data.types import PathArg
from cropsynth.runs.folder import check_out, open_run
from cropsynth.workflows.inputs import read_source, read_test
from cropsynth.workflows.options import require_positive, require_seed


def train(
    dataset: PathArg,
    *,
    out: PathArg,
    test: PathArg | None = None,
    model: str = "default",
    effort: float = 1.0,
    seed: int = 0,
) -> dict[str, Any]:
    """Train a detector with the same model and budget as `adapt`.

    Args:
        dataset: A labelled YOLO, COCO or Pascal VOC dataset, of boxes, keypoints or masks.
        out: The run folder. The same command again resumes it.
        test: Labelled images to score the detector on.
        model: As in `adapt`.
        effort: A factor on the length of the training.
        seed: Seeds every random choice.

    Returns:
        The run's metrics.
    """
    settings = dict(locals())
    require_positive(effort=effort)
    require_seed(seed)
    folder = check_out(out, "train", [dataset, test])
    labelled = read_source(dataset, [model])
    testing = read_test(test, labelled, labelled.task) if test else None

    from cropsynth.report.train import write_train_report
    from cropsynth.workflows.detection import fit_detector, score, unseen

    if testing:
        testing, leaked = unseen(testing, [sample.path for sample in labelled.samples])
    with open_run(folder, "train", settings) as run:
        trained = fit_detector(run, "model", labelled, model, seed, effort)
        scores = {"model": score(trained.folder, testing), "left_out": leaked} if testing else None
        metrics = {"images": len(labelled), "test": scores}
        run.finish(metrics)
        write_train_report(run, labelled)
    return metrics
