"""`predict`: a run's model on new images."""

from dataclasses import replace
from typing import Any

from cropsynth.data.coco import coco_document
from cropsynth.data.files import existing, fresh_file, write_json
from cropsynth.data.images import find_images, image_size
from cropsynth.data.types import Dataset, PathArg, Sample
from cropsynth.errors import CropsynthError
from cropsynth.runs.folder import model_folder

DESCRIPTION = "model-labelled by cropsynth"
JSON_START = f'{{"info": {{"description": "{DESCRIPTION}"'


def predict(
    run: PathArg, images: PathArg, *, out: PathArg, min_score: float = 0.3
) -> dict[str, Any]:
    """Run a trained model on images.

    Args:
        run: A run folder.
        images: An image, or a folder of them.
        out: The COCO JSON file to write. Earlier predictions are replaced; no other file is.
        min_score: Leave out boxes that score lower. Use 0 to compute average precision.

    Returns:
        How many images and objects were written.
    """
    if not 0 <= min_score <= 1:
        raise CropsynthError(f"--min-score must be from 0 to 1, not {min_score}")
    model, given = model_folder(run), existing(images)
    samples = [Sample(path, image_size(path)) for path in find_images(given)]
    root = given if given.is_dir() else given.parent
    file = fresh_file(out, unless_starts=JSON_START)

    from cropsynth.models.detector import Detector

    detector = Detector.load(model)
    found = detector.detect_files([sample.path for sample in samples])
    samples = [
        replace(s, objects=o[o.scores >= min_score]) for s, o in zip(samples, found, strict=True)
    ]
    document = coco_document(Dataset(samples, detector.names), root, scores=True)
    write_json(file, document | {"info": {"description": DESCRIPTION}}, indent=None)
    return {"images": len(samples), "objects": len(document["annotations"])}
