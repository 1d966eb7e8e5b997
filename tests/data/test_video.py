from fractions import Fraction

import av
import numpy as np
import pytest

from cropsynth import CropsynthError
from cropsynth.data.video import read_video


def encode(
    path, codec="libx264", pixels="yuv420p", size=(64, 48), times=range(60), rotation=0, **options
):
    """A white video whose top-left corner is black, with noise along the bottom."""
    random = np.random.default_rng(0)
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream(codec, 30, width=size[0], height=size[1], pix_fmt=pixels)
        if rotation:
            stream.set_display_rotation(rotation)
        for time in times:
            image = np.full((size[1], size[0], 3), 255, np.uint8)
            image[:16, :16] = 0
            image[-16:, 24:40] = random.integers(255, size=(16, 16, 1))
            frame = av.VideoFrame.from_ndarray(image, format="rgb24")
            frame.pts, frame.time_base = time, Fraction(1, 30)
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("plain.MP4", {}),
        ("hevc.mov", {"codec": "libx265", "pixels": "yuv420p10le"}),
        ("odd.mkv", {"pixels": "yuv444p", "size": (65, 47)}),
        ("variable.mp4", {"times": [i * i for i in range(60)]}),
        ("old.avi", {"codec": "mpeg4"}),
        ("camcorder.mts", {}),
    ],
)
def test_every_frame_is_read(tmp_path, name, options):
    frames = list(read_video(encode(tmp_path / name, **options)))
    assert len(frames) == 60
    assert frames[-1].shape[1::-1] == options.get("size", (64, 48))
    assert frames[-1][:12, :12].max() < 30 < 225 < frames[-1][:12, -12:].min()


def test_a_phone_held_upright(tmp_path):
    frame = next(read_video(encode(tmp_path / "phone.mp4", rotation=-90)))
    assert frame.shape == (64, 48, 3)
    assert frame[:12, -12:].max() < 30  # Turned clockwise, the top-left corner is top right.


@pytest.mark.parametrize(
    ("name", "options"), [("a.mp4", {}), ("b.mp4", {"movflags": "faststart"}), ("c.mkv", {})]
)
@pytest.mark.parametrize("share", [0, 0.3, 0.6])
def test_a_file_cut_short_is_named(tmp_path, name, options, share):
    whole = encode(tmp_path / name, **options).read_bytes()
    (tmp_path / name).write_bytes(whole[: int(share * len(whole))])
    with pytest.raises(CropsynthError, match=f"{name}: cannot read this video"):
        list(read_video(tmp_path / name))
