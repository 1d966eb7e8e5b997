"""Finding the image that an annotation names, although the name may come from another machine."""

import os
import unicodedata
from collections import defaultdict
from pathlib import Path

from cropsynth.data.files import IMAGE_SUFFIXES, find
from cropsynth.data.types import Size
from cropsynth.errors import CropsynthError


def _parts(name: str) -> list[str]:
    """Path components from the last to the first, as macOS and Windows would compare them."""
    return unicodedata.normalize("NFC", name).casefold().replace("\\", "/").split("/")[::-1]


def _shared(a: list[str], b: list[str]) -> int:
    return next(
        (i for i, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b))
    )


class ImageIndex:
    """The images below a dataset's root. An annotation can name no other file."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._by_name: dict[str, list[Path]] = defaultdict(list)
        for image in find(root, IMAGE_SUFFIXES):
            for name in (image.name, image.stem):
                self._by_name[_parts(name)[0]].append(image)

    def has(self, name: str) -> bool:
        return _parts(name)[0] in self._by_name

    def locate(self, name: str, annotation: Path) -> Path:
        """The image whose path ends most like `name`; among equals, that nearest `annotation`."""
        wanted = _parts(name)
        options = self._by_name.get(wanted[0], [])
        if not options:
            raise CropsynthError(f"no image named {name} under {self.root}")
        if len(options) == 1:
            return options[0]

        def likeness(image: Path) -> tuple[bool, int, int, bool]:
            return (
                image == Path(os.path.normpath(annotation.parent / name)),
                _shared(wanted[1:], _parts(image.parent.as_posix())),
                _shared(list(annotation.parts), list(image.parts)),
                # annotations/instances_val.json goes with val/ or images/val/.
                annotation.stem.endswith(image.parent.name)
                or annotation.parent.name == image.parent.name,
            )

        best, second = sorted(options, key=likeness, reverse=True)[:2]
        if likeness(best) == likeness(second):
            raise CropsynthError(f"{name} could be {best} or {second}; give its folder too")
        return best


def require_size(image: Path, size: Size, width: object, height: object) -> None:
    """Refuse labels made for another size: nothing says whether it was scaled, cut or turned."""
    stated = tuple(round(float(str(value or 0))) for value in (width, height))
    if all(stated) and stated != size:
        raise CropsynthError(
            f"the labels are for {stated[0]}x{stated[1]} pixels, but {image} is "
            f"{size[0]}x{size[1]} when upright; correct the labels or use the original image"
        )
