"""Whatever stops a run, the same command finishes it with the same bytes."""

import errno
import json
import multiprocessing
import signal
from pathlib import Path

import pytest

import cropsynth
from cropsynth.cli import main
from cropsynth.runs.device import device

pytestmark = pytest.mark.skipif(device().type != "cpu", reason="only the CPU repeats bit for bit")

# Each child starts from a process that has done the slow imports, and has no threads yet.
PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(
    [
        "cropsynth.workflows.assembly",
        "sklearn.manifold",
        "torchdr",
        "cropsynth.workflows.classification",
        "transformers.models.bert.modeling_bert",
    ]
)
CHILD = """
import os, signal, pathlib, cropsynth
from cropsynth.clips import animate
from cropsynth.image_quality import embeddings
from cropsynth.models import boxes
from cropsynth.runs import training
from cropsynth.teacher import labelling, zoom

animate.SHOTS, training.CHECKPOINT_SECONDS, written, rename = 1, 0.3, [], pathlib.Path.replace
embeddings.SIZE, boxes.BoxNetwork.batch = (112, 112), 2
zoom.PROBE_FRAMES, labelling.VIEWS = 2, ((0.6, False),)

def replace(path, target):
    if step and target.is_relative_to(options["out"] / step):
        written.append(target)
        # One file of this step is whole and the second is not yet, or its only one is not.
        if len(written) == 2 or step.startswith(("embeddings", "quality")):
            os.kill(os.getpid(), signal.SIGKILL)
    return rename(path, target)

pathlib.Path.replace = replace
getattr(cropsynth, verb)(**options)
"""


def run(verb, options, step=None):
    """Runs a verb in another process, which is killed within `step`. Gives its exit code."""
    child = PROCESSES.Process(
        target=exec, args=(CHILD, {"verb": verb, "options": options, "step": step})
    )
    child.start()
    child.join()
    return child.exitcode


@pytest.mark.long
@pytest.mark.parametrize("verb", ["demo", "expand"])
def test_a_run_killed_in_every_step_equals_an_unbroken_one(verb, leaves, tmp_path, contents):
    options = {"count": 3, "effort": 0.02}
    if verb == "expand":
        options = {"references": leaves / "references", "val": leaves / "val", "effort": 0.03}
    unbroken, broken = tmp_path / "unbroken", tmp_path / "broken"
    assert run(verb, options | {"out": unbroken}) == 0

    steps = list(json.loads((unbroken / "run.json").read_text())["steps"])
    for step in ["clips", *steps] if verb == "expand" else steps:
        assert run(verb, options | {"out": broken}, step) == -signal.SIGKILL, step
    assert run(verb, options | {"out": broken}) == 0

    for folder in filter(Path.is_dir, unbroken.iterdir()):
        whole = {k: v for k, v in contents(broken / folder.name).items() if ".partial-" not in k}
        assert whole == contents(folder), folder.name


@pytest.mark.parametrize(
    ("fault", "code", "message"),
    [
        (OSError(errno.ENOSPC, "No space left"), 1, "the disk is full"),
        (KeyboardInterrupt(), 130, "interrupted"),
    ],
)
def test_a_full_disk_and_ctrl_c_leave_a_run_that_resumes(
    scenes, tmp_path, monkeypatch, capsys, fault, code, message
):
    def write_half(path, content):
        with path.open("wb") as file:
            file.write(content[:100])
        raise fault

    command = ["train", str(scenes / "source"), "--out", str(tmp_path), "--effort", "0.002"]
    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", write_half)
        assert main(command) == code
    assert message in capsys.readouterr().err
    with pytest.raises(cropsynth.CropsynthError, match="has no model yet"):
        cropsynth.evaluate(tmp_path, scenes / "test")
    assert main(command) == 0
