"""`evaluate`: a run's model against labels."""

from typing import Any

from cropsynth.data.classes import read_classes
from cropsynth.data.datasets import read_labelled
from cropsynth.data.files import read_json
from cropsynth.data.types import PathArg
from cropsynth.runs.folder import model_folder


def evaluate(run: PathArg, dataset: PathArg) -> dict[str, Any]:
    """Score a trained model on a labelled dataset.

    Args:
        run: A run folder.
        dataset: For a detector a YOLO, COCO or Pascal VOC dataset; for a classifier one folder a
            class.

    Returns:
        COCO mAP and AP50, or accuracy, precision, recall, F1 and the confusion matrix.
    """
    folder = model_folder(run)
    card = read_json(folder / "model.json")
    if card["task"] == "classes":
        items = read_classes(dataset, card["names"])

        from cropsynth.models.classifier import Classifier
        from cropsynth.workflows.classification import score_classifier

        return score_classifier(Classifier.load(folder), items)[0]

    test = read_labelled(dataset, card["names"])

    from cropsynth.workflows.detection import score

    return score(folder, test)
