"""`quality`: any images beside real ones."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from cropsynth.data.datasets import read_dataset
from cropsynth.data.files import filling, write_json
from cropsynth.data.images import find_images, read_image
from cropsynth.data.target import spread
from cropsynth.data.types import PathArg
from cropsynth.errors import CropsynthError
from cropsynth.workflows.options import require_choice

Features = Literal["dinov2", "inception"]
MOST_PAIRS, LONGEST_SIDE = 50, 512


def quality(
    images: PathArg,
    *,
    against: PathArg,
    out: PathArg,
    features: Features = "dinov2",
    metrics: Sequence[str] = ("psnr", "ssim", "emd", "tv"),
    crops: bool = False,
) -> dict[str, Any]:
    """Compare a set of images with real ones: FID, KID, image metrics, copies and plots.

    Args:
        images: A folder of images.
        against: A folder of real images.
        out: A new or empty folder, for `metrics.json`, `quality.html` and the plots.
        features: The network whose features FID and KID use.
        metrics: Image metrics, or `all`. Each image is compared with the real one of the same name
            or else the nearest; at most 50 images count.
        crops: Measure the image metrics on crops of the boxes. `images` must then be a dataset.

    Returns:
        What `metrics.json` holds.
    """
    require_choice("features", features, Features)
    made, real = find_images(images), find_images(against)
    for place, paths in ((images, made), (against, real)):
        if len(paths) < 2:
            raise CropsynthError(f"{place}: FID and KID need at least two images")
    labelled = {s.path: s for s in read_dataset(images).samples if len(s.objects)} if crops else {}

    from cropsynth.data import augment, geometry
    from cropsynth.image_quality.copies import copies_and_repeats
    from cropsynth.image_quality.embeddings import embed_files, unit
    from cropsynth.image_quality.groups import compare_groups
    from cropsynth.image_quality.metrics import METRICS, require_metric, summarise
    from cropsynth.report.quality import write_quality_report

    names = [metrics] if isinstance(metrics, str) else list(metrics)
    names = list(METRICS) if "all" in names else list(map(require_metric, names))
    with filling(out) as folder:
        ours, theirs = embed_files(features, made), embed_files(features, real)
        comparison = compare_groups({"images": ours, "real": theirs}, "real", features)
        comparison |= copies_and_repeats(made, real)

        namesakes, directions = {_name(path, against): path for path in real}, unit(theirs)
        pairs = []
        for i in spread([i for i, p in enumerate(made) if p in labelled or not crops], MOST_PAIRS):
            pixels = read_image(made[i])
            other = namesakes.get(_name(made[i], images)) or real[(directions @ ours[i]).argmax()]
            size = geometry.size_of(pixels)
            small = size if crops else augment.fitted(size, min(LONGEST_SIDE, max(size)))
            pair = (geometry.resize(image, small) for image in (pixels, read_image(other)))
            pairs.append((*pair, labelled[made[i]].objects if crops else None))

        result = comparison["groups"]["images"] | {"real_images": len(real)}
        result |= {key: comparison[key] for key in ("network", "caution", "copies", "repeats")}
        result["metrics"] = {name: summarise(name, pairs) for name in names}
        write_json(folder / "metrics.json", result)
        write_quality_report(folder, comparison, result["metrics"])
    return dict(result)


def _name(image: Path, root: PathArg) -> Path:
    return image.relative_to(Path(root).expanduser()).with_suffix("")
