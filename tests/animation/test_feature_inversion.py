import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from gfdl.animation.feature_inversion import make_differentiable_whitening
from gfdl.model.whitening import Whitening


@pytest.mark.parametrize("feature_count", [8, 100])  # Fewer and more than the 60 samples.
def test_differentiable_whitening_matches_numpy_whitening(feature_count):
    rng = np.random.default_rng(0)
    mixing_matrix = rng.normal(size=(feature_count, feature_count))
    groups = [rng.normal(mean, size=(20, feature_count)) @ mixing_matrix for mean in (0, 1, 3)]
    whitening = Whitening.fit(groups)
    samples = rng.normal(size=(5, feature_count)) @ mixing_matrix
    (expected,) = whitening([samples])

    whiten = make_differentiable_whitening(whitening)
    actual = [whiten(sample).numpy() for sample in torch.tensor(samples, dtype=torch.float32)]
    assert_allclose(actual, expected, atol=1e-6)


def test_differentiable_whitening_of_none_only_normalizes():
    whiten = make_differentiable_whitening(None)
    assert whiten(torch.tensor([3.0, 4.0])).tolist() == pytest.approx([0.6, 0.8])
