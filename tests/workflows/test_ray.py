import os
import signal
import tempfile

import pytest
import ray
import torch

import cropsynth
from cropsynth.data.images import find_images, read_image
from cropsynth.data.video import write_video
from cropsynth.runs.device import device
from cropsynth.workflows import generation

pytestmark = pytest.mark.skipif(device().type != "cpu", reason="only the CPU repeats bit for bit")


@pytest.fixture(scope="module", autouse=True)
def cluster():
    """Two workers on this machine, whatever cluster the environment names."""
    with pytest.MonkeyPatch.context() as patch, tempfile.TemporaryDirectory() as folder:
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
        ray.init(
            "local",
            num_cpus=2,
            include_dashboard=False,
            object_store_memory=10**8,
            _node_ip_address="127.0.0.1",
            _temp_dir=folder,
        )
        threads = torch.get_num_threads()
        torch.set_num_threads(2)
        yield
        torch.set_num_threads(threads)
        ray.shutdown()


@pytest.mark.long
def test_the_images_equal_a_single_processs_although_a_worker_is_killed(
    scenes, tmp_path, contents, monkeypatch
):
    write_video(tmp_path / "walk.mp4", map(read_image, find_images(scenes / "test")[:2]))
    target = [*find_images(scenes / "target")[:1], tmp_path / "walk.mp4"]
    options = {"source": scenes / "source", "target": target, "count": 4, "effort": 0.002}
    cropsynth.adapt(**options, out=tmp_path / "local")
    attempts, killed, driver = generation._attempts, tmp_path / "killed", os.getpid()

    def fragile(*arguments):
        attempt = attempts(*arguments)

        def or_die(entry):
            if entry[0] == 2 and os.getpid() != driver and not killed.exists():
                killed.touch()
                os.kill(os.getpid(), signal.SIGKILL)
            return attempt(entry)

        return or_die

    monkeypatch.setattr(generation, "_attempts", fragile)
    cropsynth.adapt(**options, out=tmp_path / "spread", ray=True)
    assert killed.exists()
    for step in ("frames", "teacher-labels", "generated"):
        assert contents(tmp_path / "spread" / step) == contents(tmp_path / "local" / step)


def test_a_workers_error_is_ours(scenes, tmp_path):
    (tmp_path / "walk.mp4").write_text("?")
    with pytest.raises(cropsynth.CropsynthError, match=r"^\S*walk.mp4: cannot read this video"):
        cropsynth.adapt(
            source=scenes / "source", target=tmp_path / "walk.mp4", out=tmp_path / "run", ray=True
        )
