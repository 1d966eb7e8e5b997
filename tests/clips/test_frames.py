import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage.metrics import structural_similarity

import cropsynth
from cropsynth.clips.duplicates import distinct_frames
from cropsynth.clips.frames import gather_frames
from cropsynth.data.images import find_images, write_image
from cropsynth.data.scenes import draw_scene
from cropsynth.data.video import write_video
from cropsynth.runs.executors import Threads


@given(st.integers(0, 2**31))
def test_the_verdict_turns_at_scikit_images_score(seed):
    random = np.random.default_rng(seed)
    a = draw_scene(True, random)[0][: random.integers(7, 192), : random.integers(7, 256)]
    b = (a + random.normal(0, random.uniform(1, 20), a.shape)).clip(0, 255).astype(np.uint8)
    score = structural_similarity(*(cv2.cvtColor(x, cv2.COLOR_RGB2GRAY) for x in (a, b)))
    assert len(list(distinct_frames([a, b], score - 1e-4))) == 1
    assert len(list(distinct_frames([a, b], score + 1e-4))) == 2


@pytest.fixture
def video(tmp_path):
    """Thirty scenes, each held for two frames."""
    random = np.random.default_rng(0)
    write_video(
        tmp_path / "walk.mp4", np.repeat([draw_scene(True, random)[0] for _ in range(30)], 2, 0)
    )
    return tmp_path / "walk.mp4"


def test_frames_keeps_one_of_each(video, tmp_path):
    assert cropsynth.frames(video, out=tmp_path / "out") == {"frames": 30}
    assert [p.name for p in find_images(tmp_path / "out")] == [
        f"walk_{n:06d}.jpg" for n in range(0, 60, 2)
    ]


def test_frames_leaves_nothing_of_a_cut_video(video, tmp_path):
    video.write_bytes(video.read_bytes()[:-5000])
    with pytest.raises(cropsynth.CropsynthError, match=r"walk\.mp4"):
        cropsynth.frames(video, out=tmp_path / "out")
    assert not list((tmp_path / "out").iterdir())


def test_a_bounded_number_is_spread_over_videos_and_images(video, scenes, tmp_path):
    (folder := tmp_path / "out").mkdir()
    gather_frames([video, *find_images(scenes / "target")], folder, 4, Threads())
    kinds = [path.name[:4] for path in sorted(folder.iterdir())]
    assert len(kinds) == 4 and set(kinds) == {"day_", "walk"}


def test_of_frames_that_are_alike_the_one_that_differs_is_chosen(tmp_path):
    day, night = (draw_scene(day, np.random.default_rng(0))[0] for day in (True, False))
    for number, pixels in enumerate([day, day, day, day, 0 * day, night]):
        write_image(tmp_path / "in" / f"{number}.png", pixels)
    (folder := tmp_path / "out").mkdir()
    gather_frames(find_images(tmp_path / "in"), folder, 2, Threads())
    assert [path.stem for path in find_images(folder)] == ["0", "5"]
