"""`export`: a run's model as ONNX."""

from typing import Any

from cropsynth.data.files import filling
from cropsynth.data.images import find_images, read_image
from cropsynth.data.target import spread
from cropsynth.data.types import PathArg
from cropsynth.errors import CropsynthError
from cropsynth.runs.folder import model_folder

IMAGES_USED = 128


def export(run: PathArg, *, out: PathArg, images: PathArg | None = None) -> dict[str, Any]:
    """Write a trained model as float and int8 ONNX files, checked against PyTorch.

    Args:
        run: A run folder.
        out: A new or empty folder.
        images: Typical images, to calibrate int8 and to check. By default the run's dataset.

    Returns:
        The files' sizes, and how closely each follows PyTorch.
    """
    folder = model_folder(run)
    if not (images or folder.with_name("dataset").is_dir()):
        raise CropsynthError(f"{run}: has no dataset of its own; give typical images as --images")
    paths = spread(find_images(images or folder.with_name("dataset")), IMAGES_USED)
    with filling(out) as files:
        from cropsynth.models.loading import load_model
        from cropsynth.models.onnx_files import export_onnx

        return export_onnx(load_model(folder), map(read_image, paths), files)
