import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import sqrtm
from scipy.spatial.distance import pdist
from sklearn.metrics.pairwise import polynomial_kernel

from cropsynth.image_quality.distributions import diversity, fid, kid


@given(st.integers(0, 2**31))
def test_agree_with_their_definitions(seed):
    random = np.random.default_rng(seed)
    a, b = random.normal(size=(30, 6)), random.normal(1, 2, size=(20, 6))
    x, y = np.cov(a.T), np.cov(b.T)
    frechet = np.square(a.mean(0) - b.mean(0)).sum() + np.trace(x + y - 2 * sqrtm(x @ y).real)
    within = sum((k.sum() - k.trace()) / (k.size - len(k)) for k in map(polynomial_kernel, (a, b)))
    assert fid(a, b) == pytest.approx(frechet)
    assert kid(a, b) == pytest.approx(within - 2 * polynomial_kernel(a, b).mean())
    assert diversity(b / np.linalg.norm(b, axis=1, keepdims=True)) == pytest.approx(
        pdist(b, "cosine").mean()
    )


def test_fid_with_fewer_images_than_features():
    a = np.random.default_rng(0).normal(size=(5, 100))
    assert fid(a, a + 0.5) == pytest.approx(25)
