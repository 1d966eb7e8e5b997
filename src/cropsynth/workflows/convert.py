"""`convert`: a dataset in another format."""

from typing import Any

from cropsynth.data.datasets import Format, read_dataset, write_dataset
from cropsynth.data.files import filling
from cropsynth.data.types import PathArg
from cropsynth.runs.progress import log
from cropsynth.workflows.options import require_choice


def convert(dataset: PathArg, *, to: Format, out: PathArg) -> dict[str, Any]:
    """Write a dataset and its images in another format.

    Args:
        dataset: A YOLO, COCO or Pascal VOC dataset.
        to: The format to write.
        out: A new or empty folder.

    Returns:
        How many images and objects were read.
    """
    require_choice("to", to, Format)
    with filling(out) as folder:
        labelled = write_dataset(read_dataset(dataset), folder, [to])
    objects = [sample.objects for sample in labelled.samples]
    points, masks = bool(labelled.keypoint_names), any(any(o.polygons) for o in objects)
    lost = {
        "splits": len({sample.split for sample in labelled.samples}) > 1,
        "crowd regions": to == "yolo" and any(o.crowd.any() for o in objects),
        "keypoints": to == "voc" and points,
        "masks": masks and (to == "voc" or (to == "yolo" and points)),
    }
    for what in filter(lost.get, lost):
        log.warning("the %s copy does not keep this dataset's %s", to, what)
    return {"images": len(labelled), "objects": sum(map(len, objects))}
