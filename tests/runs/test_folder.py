import shutil

import pytest

from cropsynth import CropsynthError
from cropsynth.runs.folder import check_out, open_run, read_run


def two_steps(folder, first, second):
    """Runs two chained steps, and gives the names of those that worked."""
    worked = []
    with open_run(folder, "test", {}) as run:
        a = run.step("a", first, lambda f: worked.append(f.name))
        run.step("b", (a, second), lambda f: worked.append(f.name))
    return worked


def test_a_change_redoes_exactly_what_depends_on_it(tmp_path):
    assert two_steps(tmp_path, 1, 1) == ["a", "b"]
    assert two_steps(tmp_path, 1, 1) == []
    assert two_steps(tmp_path, 1, 2) == ["b"]
    assert two_steps(tmp_path, 2, 2) == ["a", "b"]


def test_files_count_by_content_and_a_run_can_move(tmp_path):
    (tmp_path / "here").mkdir()
    (tmp_path / "here/input").write_text("1")
    two_steps(tmp_path / "here/run", tmp_path / "here/input", 1)
    shutil.move(tmp_path / "here", there := tmp_path / "there")
    assert two_steps(there / "run", there / "input", 1) == []
    (there / "input").write_text("2")
    assert two_steps(there / "run", there / "input", 1) == ["a", "b"]


def test_an_interrupted_step_finds_its_files_unless_its_needs_changed(tmp_path):
    found = []

    def work(folder):
        found.append([path.name for path in folder.iterdir()])
        (folder / "half").touch()
        raise KeyboardInterrupt

    for needs in (1, 1, 2):
        with pytest.raises(KeyboardInterrupt), open_run(tmp_path, "test", {}) as run:
            run.step("a", needs, work)
    assert found == [[], ["half"], []]


def test_a_step_never_deletes_a_folder_that_the_user_put_there(tmp_path):
    with open_run(tmp_path, "test", {}):
        (tmp_path / "a").mkdir()
        (tmp_path / "a/mine").touch()
    with pytest.raises(CropsynthError, match="was not made by this run"):
        two_steps(tmp_path, 1, 1)
    assert (tmp_path / "a/mine").exists()


def test_only_one_writer(tmp_path):
    with open_run(tmp_path, "test", {}), pytest.raises(CropsynthError, match="another process"):
        two_steps(tmp_path, 1, 1)


def test_out_must_be_a_run_of_the_same_verb_and_apart_from_the_inputs(tmp_path):
    two_steps(tmp_path / "run", 1, 1)
    assert check_out(tmp_path / "run", "test") == tmp_path / "run"
    with pytest.raises(CropsynthError, match="holds a run of `test`"):
        check_out(tmp_path / "run", "train")
    with pytest.raises(CropsynthError, match="overlaps"):
        check_out(tmp_path / "new", "test", [tmp_path])


def test_a_run_from_a_later_release_is_refused(tmp_path):
    (tmp_path / "run.json").write_text('{"cropsynth_format": 99}')
    with pytest.raises(CropsynthError, match="newer cropsynth"):
        read_run(tmp_path)
