import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st

from cropsynth.data.types import Objects
from cropsynth.models import dense


@given(st.integers(0, 2**31))
def test_a_perfect_map_gives_back_its_objects(seed):
    random = np.random.default_rng(seed)
    corners = random.uniform(0, 20, (3, 2)) + np.array([[0, 0], [80, 10], [30, 80]])
    objects = Objects.of(np.hstack([corners, corners + random.uniform(6, 50, (3, 2))]), [2, 0, 1])
    targets = dense.encode(objects, 20, 8, classes=3)
    found = dense.find_objects(torch.cat([targets.boxes.T, targets.heat]).view(7, 20, 20))
    np.testing.assert_allclose(
        found.boxes[found.classes.argsort()], objects.boxes[[1, 2, 0]], atol=1e-3
    )


def test_a_crowd_region_is_neither_object_nor_background():
    maps = torch.zeros(1, 5, 4, 4, requires_grad=True)
    targets = dense.encode(Objects.of([0, 0, 16, 32], crowd=[True]), 4, 8, classes=1)
    dense.dense_loss(maps, dense.stack([targets]), 8).backward()
    assert (maps.grad[0, 4] != 0).tolist() == [[False, False, True, True]] * 4


@given(st.integers(0, 2**31), st.floats(0, 1))
def test_a_least_score_changes_none_of_the_objects_above_it(seed, least):
    random = np.random.default_rng(seed)
    corners = random.uniform(0, 60, (80, 2))
    boxes = torch.tensor(np.hstack([corners, corners + random.uniform(15, 30, (80, 2))]))
    scores = torch.tensor(random.random((2, 80)))
    every, some = (dense.suppress(scores, boxes, score)[0] for score in (0, least))
    np.testing.assert_allclose(some.boxes, every.boxes[every.scores >= least], rtol=1e-6)
