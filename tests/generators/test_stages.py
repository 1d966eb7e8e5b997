from pathlib import Path

from cropsynth.data.target import footage, frame_name
from cropsynth.generators.examples import hold_out


def held(names):
    return [
        name
        for name, out in zip(names, hold_out([footage(Path(n)) for n in names], 2), strict=True)
        if out
    ]


def test_a_video_validates_whole_or_not_at_all():
    long, short = (
        [frame_name(video, n) for n in range(count)] for video, count in (("a", 9), ("b", 3))
    )
    assert held(long) == []
    assert held(long + short) == short
    assert held([*long, "x.jpg", "y.jpg", "z.jpg"]) == ["x.jpg", "y.jpg"]
