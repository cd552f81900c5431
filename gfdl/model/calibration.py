"""Probability calibration by temperature scaling."""

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

_INVERSE_TEMPERATURE_BOUNDS = (0.01, 2000.0)
_MAX_SAMPLES = 5000  # Enough to fit a single parameter.


def fit_inverse_temperature(
    scores: np.ndarray,
    class_indices: np.ndarray,
    label_noise_rate: float = 0,
    observation_count: int | None = None,
) -> float:
    """Return the β that minimizes the cross-entropy of softmax(β·`scores`).

    `scores` holds out-of-fold scores of shape (n_samples, n_classes), and `class_indices` has
    shape (n_samples,). `label_noise_rate` is the fraction of labels assumed to be uniformly
    random, so that a few label errors do not lower β. `observation_count` is the number of
    independent observations among the samples; by default, all.
    """
    stride = 1 + len(class_indices) // _MAX_SAMPLES
    scores = scores[::stride]
    class_indices = class_indices[::stride]
    n_samples, n_classes = scores.shape
    # Laplace's rule of succession keeps β finite when a small sample has no errors.
    label_smoothing = 1 / (min(observation_count or n_samples, n_samples) + 2)

    def compute_loss(log_inverse_temperature: float) -> float:
        log_probabilities = log_softmax(np.exp(log_inverse_temperature) * scores, axis=1)
        log_likelihoods = log_probabilities[np.arange(n_samples), class_indices]
        if label_noise_rate:
            likelihoods = (1 - label_noise_rate) * np.exp(log_likelihoods)
            log_likelihoods = np.log(likelihoods + label_noise_rate / n_classes)
        label_term = (1 - label_smoothing) * log_likelihoods.mean()
        uniform_term = label_smoothing * log_probabilities.mean()
        return -(label_term + uniform_term)

    bounds = np.log(_INVERSE_TEMPERATURE_BOUNDS)
    result = minimize_scalar(compute_loss, bounds=bounds, method="bounded")
    return float(np.exp(result.x))
