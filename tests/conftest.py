from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from hypothesis import settings

from cropsynth.data.images import write_image
from cropsynth.data.scenes import draw_dataset
from cropsynth.runs.device import device, fast_dtype

BRIEF = {
    "image_quality.embeddings.SIZE": (112, 112),
    "models.boxes.BoxNetwork.batch": 6,
    "models.detector.MOST_SHAPED": 4,
    "models.shaper.BATCH": 6,
    "teacher.head.STEPS": 300,
    "teacher.zoom.PROBE_FRAMES": 2,
    "teacher.labelling.VIEWS": ((1.0, False),),
    "teacher.shapes.STEPS": {"keypoints": 400, "masks": 150},
    "teacher.trust.SOURCE_IMAGES": 4,
}

settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


def pytest_addoption(parser):
    parser.addoption("--long", action="store_true", help="run the long tests without bfloat16 too")


def pytest_collection_modifyitems(config, items):
    if fast_dtype() != torch.bfloat16 and device().type == "cpu" and not config.getoption("long"):
        for item in items:
            if item.get_closest_marker("long"):
                item.add_marker(pytest.mark.skip(reason="minutes without bfloat16; add --long"))


@pytest.fixture(scope="module")
def brief():
    """Fewer views and smaller batches, for tests of wiring."""
    with pytest.MonkeyPatch.context() as patch:
        for name, value in BRIEF.items():
            patch.setattr(f"cropsynth.{name}", value)
        yield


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


@pytest.fixture(scope="session")
def leaves(tmp_path_factory):
    """Drawn leaves, `healthy` or `=spotted`: `references`, `val` and `test`. Not to be changed."""
    root, random = tmp_path_factory.mktemp("leaves"), np.random.default_rng(0)
    for split, count in (("references", 3), ("val", 5), ("test", 8)):
        for name, spots in (("healthy", 0), ("=spotted", 25)):
            for number in range(count):
                pixels = random.normal(150, 8, (256, 256, 1)).repeat(3, 2).astype(np.uint8)
                shape = ((128, 128), random.uniform(160, 220, 2).tolist(), random.uniform(0, 180))
                cv2.ellipse(pixels, shape, (60, int(random.integers(120, 170)), 50), cv2.FILLED)
                for tip in random.integers(60, 196, (12, 2)).tolist():
                    cv2.line(pixels, (128, 128), tip, (120, 190, 100), 2)
                for centre in random.integers(70, 186, (spots, 2)).tolist():
                    cv2.circle(pixels, centre, 5, (110, 50, 30), cv2.FILLED)
                write_image(root / split / name / f"{split}_{number}.jpg", pixels)
    return root
