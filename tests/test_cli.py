import json
import shutil
import subprocess
import sys

import pytest

import cropsynth
from cropsynth.cli import main

WITHOUT_TORCH = (
    "import sys; sys.modules['torch'] = None; from cropsynth.cli import main; sys.exit(main())"
)


def command(*words):
    """Runs the command line in a process where importing torch fails."""
    return subprocess.run(
        [sys.executable, "-c", WITHOUT_TORCH, *map(str, words)], capture_output=True, text=True
    )


def test_help_lists_every_verb_without_torch():
    shown = command("--help")
    assert shown.returncode == 0
    assert all(verb.__name__ in shown.stdout for verb in cropsynth.VERBS)
    assert "--source-unlabelled" in command("adapt", "--help").stdout


def test_several_prompts_need_as_many_targets(scenes, tmp_path):
    paths = ("--source", scenes / "source", "--target", scenes / "target", "--out", tmp_path)
    assert (
        "2 prompts for 1 target"
        in command("adapt", *paths, "--prompt", "at noon", "at dusk").stderr
    )


def test_a_verb_prints_its_result(scenes, tmp_path, capsys):
    assert main(["convert", str(scenes / "test"), "--to", "voc", "--out", str(tmp_path)]) == 0
    assert json.loads(capsys.readouterr().out)["images"] == 8


@pytest.mark.parametrize(
    ("path", "content", "message"),
    [
        ("source", None, "source: no such file or folder"),
        ("target", None, "target: no such file or folder"),
        ("source/labels", None, "source: the dataset has no labelled objects"),
        ("source/images/night_003.jpg", "?", "night_003.jpg: cannot read this image"),
        ("target/images/day_001.jpg", "?", "day_001.jpg: cannot read this image"),
        ("source/labels/night_002.txt", "0 0.5 half", "night_002.txt, line 1: expected numbers"),
        ("test/data.yaml", "names: [leaf]", "test: the classes ['leaf'] are not among"),
        ("out/notes.txt", "mine", "out: already holds other files"),
    ],
)
def test_bad_input_gets_one_message_before_any_work(
    scenes, tmp_path, contents, path, content, message
):
    root = shutil.copytree(scenes, tmp_path / "work")
    if content is None:
        shutil.rmtree(root / path)
    else:
        (root / path).parent.mkdir(exist_ok=True)
        (root / path).write_text(content)
    before = contents(root)

    result = command(
        "adapt",
        *(w for name in ("source", "target", "test", "out") for w in (f"--{name}", root / name)),
    )

    assert result.returncode == 1
    assert message in result.stderr and len(result.stderr.splitlines()) == 1
    assert contents(root) == before


@pytest.mark.parametrize(
    "option", [{"count": 0}, {"seed": -1}, {"recipe": "best"}, {"effort": float("nan")}]
)
def test_the_library_checks_options_too(scenes, tmp_path, option):
    with pytest.raises(cropsynth.CropsynthError, match=f"--{next(iter(option))} must be"):
        cropsynth.adapt(source=scenes / "source", target=scenes / "target", out=tmp_path, **option)
