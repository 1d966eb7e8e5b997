from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from cropsynth import CropsynthError
from cropsynth.data import images
from cropsynth.data.images import copy_image, find_images, image_size, read_image

UPRIGHT = np.full((32, 48, 3), 255, np.uint8)
UPRIGHT[:16, :16] = 0
# How a camera stores the upright picture under each EXIF orientation.
STORED = {
    1: lambda a: a,
    2: np.fliplr,
    3: lambda a: np.rot90(a, 2),
    4: np.flipud,
    5: lambda a: a.swapaxes(0, 1),
    6: np.rot90,
    7: lambda a: np.rot90(a, 2).swapaxes(0, 1),
    8: lambda a: np.rot90(a, -1),
}


def assert_upright(path):
    assert image_size(path) == (48, 32)
    assert np.abs(read_image(path).astype(int) - UPRIGHT).mean() < 4


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp", "heic"])
@pytest.mark.parametrize("orientation", STORED)
def test_every_orientation_is_read_and_copied_upright(tmp_path, orientation, suffix):
    exif = Image.Exif()
    exif[0x0112] = orientation
    path = tmp_path / f"photo.{suffix}"
    Image.fromarray(STORED[orientation](UPRIGHT)).save(path, exif=exif.tobytes())
    assert_upright(path)
    with Image.open(copy_image(path, tmp_path / "copies", "copy")) as copy:
        assert np.abs(np.asarray(copy).astype(int) - UPRIGHT).mean() < 4


@pytest.mark.parametrize(
    ("mode", "name"),
    [
        ("L", "a.JPG"),
        ("P", "b.v2 (1).png"),
        ("RGBA", "é [x].PNG"),
        ("LA", "d.png"),
        ("CMYK", "e.jpeg"),
        ("1", "f.bmp"),
    ],
)
def test_colour_modes_and_names(tmp_path, mode, name):
    Image.fromarray(UPRIGHT).convert(mode).save(tmp_path / name)
    (path,) = find_images(tmp_path)
    assert_upright(path)


@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_sixteen_bits_are_scaled_and_not_clipped(tmp_path, suffix):
    Image.fromarray(np.full((4, 4), 100 * 257, np.uint16)).save(tmp_path / f"a.{suffix}")
    assert (read_image(tmp_path / f"a.{suffix}") == 100).all()


def test_files_that_systems_leave_behind_are_passed_over(tmp_path):
    for name in ("._a.jpg", "__MACOSX/a.jpg", ".thumbnails/a.jpg", "Thumbs.db", "a.jpg"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert find_images(tmp_path) == [tmp_path / "a.jpg"]


def test_too_many_pixels_are_refused_from_the_header(tmp_path, monkeypatch):
    Image.fromarray(UPRIGHT).save(tmp_path / "a.png")
    monkeypatch.setattr(images, "MAX_PIXELS", 1000)
    with pytest.raises(CropsynthError, match=r"a\.png.*more than 1,000 pixels"):
        image_size(tmp_path / "a.png")


@given(st.floats(0, 0.9))
def test_a_cut_image_is_named(tmp_path_factory, scenes, share):
    whole = (scenes / "source/images/night_000.jpg").read_bytes()
    path = tmp_path_factory.mktemp("cut") / "cut.jpg"
    path.write_bytes(whole[: int(share * len(whole))])
    with pytest.raises(CropsynthError, match=r"cut\.jpg"):
        read_image(path)


@given(
    st.sampled_from([None, *STORED]),
    st.sampled_from([None, 1, 6]),
    st.sampled_from("<>"),
    st.integers(0, 60_000),
    st.booleans(),
)
def test_a_jpegs_size_is_that_of_its_pixels_whatever_its_metadata(
    tmp_path_factory, in_exif, in_xmp, order, bulk, progressive
):
    exif = Image.Exif()
    exif.endian = order
    exif[0x010E] = "x" * bulk
    if in_exif:
        exif[0x0112] = in_exif
    xmp = f'<x:xmpmeta><a tiff:Orientation="{in_xmp}"/></x:xmpmeta>'.encode() if in_xmp else b""
    path = tmp_path_factory.mktemp("metadata") / "photo.jpg"
    Image.fromarray(UPRIGHT).save(
        path, exif=exif.tobytes(), xmp=xmp, icc_profile=bytes(2 * bulk), progressive=progressive
    )
    assert image_size(path) == read_image(path).shape[1::-1]


@given(st.integers(0, 200), st.binary(min_size=1, max_size=4))
def test_a_damaged_jpeg_header_gives_the_true_size_or_our_error(tmp_path_factory, at, junk):
    (exif := Image.Exif())[0x0112] = 6
    path = tmp_path_factory.mktemp("damaged") / "photo.jpg"
    Image.fromarray(UPRIGHT).save(path, exif=exif.tobytes())
    whole = path.read_bytes()
    path.write_bytes(whole[:at] + junk + whole[at + len(junk) :])
    with suppress(CropsynthError):
        assert image_size(path) == read_image(path).shape[1::-1]
