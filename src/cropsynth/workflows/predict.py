"""`predict`: a run's model on new images."""

from typing import Any

from cropsynth.data.coco import coco_document
from cropsynth.data.files import existing, fresh_file, write_csv, write_json
from cropsynth.data.images import find_images, image_size
from cropsynth.data.types import PathArg
from cropsynth.runs.folder import model_folder
from cropsynth.workflows.options import require_share

DESCRIPTION = "model-labelled by cropsynth"
JSON_START = f'{{"info": {{"description": "{DESCRIPTION}"'
CSV_START = "file,label,score\r\n"


def predict(
    run: PathArg, images: PathArg, *, out: PathArg, min_score: float = 0.3
) -> dict[str, Any]:
    """Run a trained model on images.

    Args:
        run: A run folder.
        images: An image, or a folder of them.
        out: COCO JSON from a detector, or CSV from a classifier. Earlier predictions are
            replaced; no other file is.
        min_score: Leave out a detector's boxes that score lower. Use 0 for average precision.

    Returns:
        How many images, and from a detector objects, were written.
    """
    require_share(min_score=min_score)
    folder, given, file = (
        model_folder(run),
        existing(images),
        fresh_file(out, (JSON_START, CSV_START)),
    )
    paths, root = find_images(given), given if given.is_dir() else given.parent
    for path in paths:  # A file that is no image shows now.
        image_size(path)

    from cropsynth.models.loading import Classifier, load_model

    if isinstance(model := load_model(folder), Classifier):
        rows = [
            [path.relative_to(root).as_posix(), model.names[row.argmax()], f"{row.max():.4f}"]
            for path, row in zip(paths, model.probabilities(paths), strict=True)
        ]
        write_csv(file, CSV_START.strip().split(","), rows)
        return {"images": len(paths)}

    document = coco_document(model.label(paths, min_score), root, scores=True)
    write_json(file, document | {"info": {"description": DESCRIPTION}}, indent=None)
    return {"images": len(paths), "objects": len(document["annotations"])}
