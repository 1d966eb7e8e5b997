from pathlib import Path

import pytest
from hypothesis import settings

from cropsynth.data.scenes import draw_dataset

settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public data sets are not beside the checkout")
    return folder


@pytest.fixture(scope="session")
def scenes(tmp_path_factory):
    """Drawn scenes: `source` by night, `target` and `test` by day. Tests must not change them."""
    root = tmp_path_factory.mktemp("scenes")
    draw_dataset(root / "source", 16, day=False, seed=1)
    draw_dataset(root / "target", 8, day=True, seed=2, labels=False)
    draw_dataset(root / "test", 8, day=True, seed=3)
    return root


@pytest.fixture(scope="session")
def contents():
    """Gives the bytes of every file below a folder, by relative path."""
    return lambda root: {
        path.relative_to(root).as_posix(): path.read_bytes()
        for path in root.rglob("*")
        if path.is_file()
    }
