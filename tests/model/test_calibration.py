import numpy as np
import pytest
from scipy.special import softmax

from gfdl.model.calibration import fit_inverse_temperature


@pytest.mark.parametrize("inverse_temperature", [3, 40, 300])
def test_true_inverse_temperature_is_recovered(inverse_temperature):
    rng = np.random.default_rng(0)
    scores = 2 * rng.normal(size=(3000, 4)) / inverse_temperature
    probabilities = softmax(inverse_temperature * scores, axis=1)
    class_indices = rng.multinomial(1, probabilities).argmax(axis=1)
    estimate = fit_inverse_temperature(scores, class_indices)
    assert estimate == pytest.approx(inverse_temperature, rel=0.1)


def test_small_sample_without_errors_is_not_overconfident():
    class_indices = np.array([0, 0, 1, 1])
    scores = np.eye(2)[class_indices] / 10
    inverse_temperature = fit_inverse_temperature(scores, class_indices)
    assert softmax(inverse_temperature * scores[0])[0] < 0.95
