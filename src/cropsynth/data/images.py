"""Image files in, upright 8-bit RGB out."""

import shutil
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageOps
from pillow_heif import register_heif_opener

from cropsynth.data.files import IMAGE_SUFFIXES, existing, find, replacing
from cropsynth.data.jpeg_header import TURNED, jpeg_size
from cropsynth.data.types import PathArg, Pixels, Size
from cropsynth.errors import CropsynthError, blame

register_heif_opener()

MAX_PIXELS = 120_000_000


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    # Pillow's decoders raise many kinds of exception on a damaged file.
    with blame(f"{path}: cannot read this image", Exception), warnings.catch_warnings():
        warnings.simplefilter("ignore", Image.DecompressionBombWarning)
        with Image.open(path) as image:
            if image.width * image.height > MAX_PIXELS:
                raise CropsynthError(f"it has more than {MAX_PIXELS:,} pixels")
            yield image


def _orientation(image: Image.Image) -> int:
    return int(image.getexif().get(ExifTags.Base.Orientation, 1))


def image_size(path: Path) -> Size:
    """The size of the upright picture, from the file's header."""
    if (size := jpeg_size(path)) and size[0] * size[1] <= MAX_PIXELS:
        return size
    with _opened(path) as image:
        # Pillow reports a TIFF's size with its orientation applied already.
        turned = image.format != "TIFF" and _orientation(image) in TURNED
        return (image.height, image.width) if turned else image.size


def read_image(path: Path) -> Pixels:
    """The upright picture. Transparent parts are white."""
    with _opened(path) as image:
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode == "F":
            raise CropsynthError("floating-point pixels have no known range; save 8 or 16 bits")
        if image.mode.startswith("I"):
            image = Image.fromarray((np.asarray(image) >> 8).clip(0, 255).astype(np.uint8))
        if image.has_transparency_data:
            white = Image.new("RGBA", image.size, "white")
            image = Image.alpha_composite(white, image.convert("RGBA"))
        return np.array(image if image.mode == "RGB" else image.convert("RGB"))


def write_image(path: Path, pixels: Pixels) -> None:
    """Write a JPEG, at quality 95, or a PNG."""
    with replacing(path) as temporary:
        temporary.write_bytes(
            cv2.imencode(path.suffix, cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR))[1].data
        )


def copy_image(path: Path, folder: Path, stem: str) -> Path:
    """Copy an image so that every trainer sees the same upright picture.

    A plain JPEG or PNG keeps its bytes. Anything else becomes a PNG of what `read_image` sees.
    """
    with _opened(path) as image:
        image.load()
        plain = image.mode in ("RGB", "L") and not image.has_transparency_data
        plain = plain and _orientation(image) == 1
        suffix = {"JPEG": ".jpg", "PNG": ".png"}.get(image.format or "") if plain else None
    copy = folder / f"{stem}{suffix or '.png'}"
    if suffix:
        with replacing(copy) as temporary:
            shutil.copyfile(path, temporary)
    else:
        write_image(copy, read_image(path))
    return copy


def find_images(path: PathArg) -> list[Path]:
    """The images at or below `path`; at least one."""
    if not (images := find(existing(path), IMAGE_SUFFIXES)):
        raise CropsynthError(f"{path}: no images here")
    return images
