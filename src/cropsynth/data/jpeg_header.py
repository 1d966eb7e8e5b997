"""A JPEG's upright size from its header. Through Pillow, that is most of loading a dataset."""

import struct
from contextlib import suppress
from pathlib import Path

from cropsynth.data.types import Size

FRAMES, METADATA, SCAN = (0xC0, 0xC2), 0xE1, 0xDA
SKIPPED = frozenset({0xC4, 0xDB, 0xDD, 0xFE, *range(0xE0, 0xF0)})
"""Tables, comments and the data of applications."""
EXIF, ORIENTATION, SHORT = b"Exif\0\0", 0x0112, 3
TURNED = (5, 6, 7, 8)
"""The orientations that swap width and height."""


def jpeg_size(path: Path) -> Size | None:
    """None unless this is an ordinary JPEG with at most one statement of its orientation."""
    with suppress(OSError, struct.error), open(path, "rb", buffering=2048) as file:
        if file.read(2) != b"\xff\xd8":
            return None
        size, stated = None, list[int | None]()
        while True:
            start, marker, length = struct.unpack(">BBH", file.read(4))
            if start != 0xFF or length < 2:
                return None
            if marker == SCAN:
                break
            if marker in FRAMES:
                bits, height, width = struct.unpack_from(">BHH", file.read(length - 2))
                size = (width, height) if bits == 8 and width and height else None
            elif marker == METADATA:
                if (data := file.read(length - 2)).startswith(EXIF):
                    stated += _orientations(data[len(EXIF) :])
                elif b"tiff:Orientation" in data:  # XMP, which counts only where EXIF is silent.
                    stated.append(None)
            elif marker in SKIPPED:
                file.seek(length - 2, 1)
            else:
                return None
        if size and len(stated) < 2 and None not in stated:
            return size[::-1] if stated and stated[0] in TURNED else size
    return None


def _orientations(tiff: bytes) -> list[int | None]:
    """From the first directory of an EXIF block. None stands for one in an unusual form."""
    order = {b"II*\0": "<", b"MM\0*": ">"}.get(tiff[:4])
    if not order:
        return [None]
    (at,) = struct.unpack_from(order + "L", tiff, 4)
    (count,) = struct.unpack_from(order + "H", tiff, at)
    entries = struct.iter_unpack(order + "HHLH2x", tiff[at + 2 : at + 2 + 12 * count])
    return [
        value if (kind, number) == (SHORT, 1) else None
        for tag, kind, number, value in entries
        if tag == ORIENTATION
    ]
