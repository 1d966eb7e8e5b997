"""`evaluate`: a run's model against labels."""

from typing import Any

from cropsynth.data.classes import read_classes
from cropsynth.data.files import read_json
from cropsynth.data.types import Dataset, PathArg
from cropsynth.runs.folder import model_folder
from cropsynth.workflows.inputs import read_test


def evaluate(run: PathArg, dataset: PathArg) -> dict[str, Any]:
    """Score a trained model on a labelled dataset.

    Args:
        run: A run folder.
        dataset: For a detector a YOLO, COCO or Pascal VOC dataset; for a classifier one folder a
            class.

    Returns:
        COCO mAP and AP50 (of boxes, and of keypoints or masks), or accuracy, precision, recall,
        F1 and the confusion matrix.
    """
    folder = model_folder(run)
    card = read_json(folder / "model.json")
    if card["task"] == "classes":
        items = read_classes(dataset, card["names"])

        from cropsynth.models.classifier import Classifier
        from cropsynth.workflows.classification import score_classifier

        return score_classifier(Classifier.load(folder), items)[0]

    labels = Dataset([], card["names"], card.get("keypoint_names", []))
    test = read_test(dataset, labels, card["task"])

    from cropsynth.workflows.detection import score

    return score(folder, test)
