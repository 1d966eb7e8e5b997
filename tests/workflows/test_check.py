import shutil

import pytest

import cropsynth


def test_counts_a_sound_dataset(scenes):
    lines = sum(len(path.read_text().splitlines()) for path in (scenes / "test/labels").iterdir())
    assert cropsynth.check(scenes / "test") == {
        "images": 8,
        "backgrounds": 0,
        "objects": {"bunch": lines},
    }


def test_lists_every_problem_at_once_and_shows_the_rest(scenes, tmp_path):
    root = shutil.copytree(scenes / "test", tmp_path / "data")
    (root / "labels/day_001.txt").write_text("<b>x\n" * 30)
    (root / "images/day_002.jpg").write_text("?")
    (root / "images/day_003.jpg").write_bytes((root / "images/day_003.jpg").read_bytes()[:2000])

    with pytest.raises(cropsynth.CropsynthError) as raised:
        cropsynth.check(root, out=tmp_path / "out")

    problems, page = str(raised.value).splitlines(), (tmp_path / "out/check.html").read_text()
    assert len(problems) == 32 and any("day_001.txt, line 30" in line for line in problems)
    assert page.count("data:image/jpeg") == 6 and "<meter" in page and "<b>x" not in page
