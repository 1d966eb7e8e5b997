"""`evaluate`: a run's model against labels."""

from typing import Any

from cropsynth.data.datasets import read_labelled
from cropsynth.data.files import read_json
from cropsynth.data.types import PathArg
from cropsynth.errors import blame
from cropsynth.runs.folder import model_folder


def evaluate(run: PathArg, dataset: PathArg) -> dict[str, Any]:
    """Score a trained model on every image of a labelled dataset.

    Args:
        run: A run folder.
        dataset: A labelled YOLO, COCO or Pascal VOC dataset.

    Returns:
        COCO mAP and AP50, in points from 0 to 100.
    """
    model = model_folder(run)
    card, test = read_json(model / "model.json"), read_labelled(dataset)
    with blame(dataset):
        test = test.with_names(card["names"])

    from cropsynth.workflows.detection import score

    return score(model, test)
