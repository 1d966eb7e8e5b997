"""`train`: the default detector on any dataset."""

from typing import Any

from cropsynth.data.datasets import read_labelled
from cropsynth.data.types import PathArg
from cropsynth.runs.folder import check_out, open_run
from cropsynth.workflows.options import require_positive, require_seed


def train(
    dataset: PathArg,
    *,
    out: PathArg,
    test: PathArg | None = None,
    effort: float = 1.0,
    seed: int = 0,
) -> dict[str, Any]:
    """Train a detector with the same model and budget as `adapt`.

    Args:
        dataset: A labelled YOLO, COCO or Pascal VOC dataset.
        out: The run folder. The same command again resumes it.
        test: Labelled images to score the detector on.
        effort: A factor on the length of the training.
        seed: Seeds every random choice.

    Returns:
        The run's metrics.
    """
    settings = dict(locals())
    require_positive(effort=effort)
    require_seed(seed)
    folder = check_out(out, "train", [dataset, test])
    labelled = read_labelled(dataset)
    testing = read_labelled(test, labelled.names) if test else None

    from cropsynth.report.train import write_train_report
    from cropsynth.workflows.detection import fit_detector, score, unseen

    if testing:
        testing, leaked = unseen(testing, [sample.path for sample in labelled.samples])
    with open_run(folder, "train", settings) as run:
        model = fit_detector(run, "model", labelled, seed, effort)
        scores = {"model": score(model.folder, testing), "left_out": leaked} if testing else None
        metrics = {"images": len(labelled), "test": scores}
        run.finish(metrics)
        write_train_report(run, labelled)
    return metrics
