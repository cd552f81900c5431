"""Label error detection, outlier detection and uncertainty sampling from out-of-fold scores."""

import numpy as np
from scipy.stats import median_abs_deviation

from gfdl.model.calibration import fit_inverse_temperature

LABEL_ERROR_ODDS = 25
_LABEL_NOISE_RATE = 0.05
_OUTLIER_Z_SCORE = 2.5  # Robust standard deviations below the median.


def compute_label_error_scores(scores: np.ndarray, class_indices: np.ndarray) -> np.ndarray:
    """Return the calibrated log odds of the predicted class against the label, per sample.

    `scores` (n_samples, n_classes) must be out-of-fold. `class_indices` (n_samples,) is -1 for an
    unlabeled sample, whose result is 0.
    """
    is_labeled = class_indices >= 0
    inverse_temperature = fit_inverse_temperature(
        scores[is_labeled], class_indices[is_labeled], _LABEL_NOISE_RATE
    )
    return compute_log_odds_against_labels(scores, class_indices, inverse_temperature)


def compute_log_odds_against_labels(
    scores: np.ndarray, class_indices: np.ndarray, inverse_temperature: float
) -> np.ndarray:
    """Return `compute_label_error_scores` at a given `inverse_temperature`."""
    label_scores = scores[np.arange(len(scores)), class_indices]
    margins = scores.max(axis=1) - label_scores
    return np.where(class_indices >= 0, inverse_temperature * margins, 0)


def is_label_error(label_error_scores: np.ndarray) -> np.ndarray:
    """Return the mask of `label_error_scores` (n_samples,) whose odds exceed LABEL_ERROR_ODDS."""
    return label_error_scores > np.log(LABEL_ERROR_ODDS)


def is_outlier(scores: np.ndarray, class_indices: np.ndarray) -> np.ndarray:
    """Return the mask of samples whose top score is far below the median of the labeled samples.

    `scores` (n_samples, n_classes) must be out-of-fold. `class_indices` (n_samples,) is -1 for an
    unlabeled sample.
    """
    top_scores = scores.max(axis=1)
    labeled_top_scores = top_scores[class_indices >= 0]
    standard_deviation = median_abs_deviation(labeled_top_scores, scale="normal")
    threshold = np.median(labeled_top_scores) - _OUTLIER_Z_SCORE * standard_deviation
    return top_scores < threshold


def rank_by_uncertainty(probabilities: np.ndarray, class_indices: np.ndarray) -> np.ndarray:
    """Return the rows of the unlabeled samples, the least confident first.

    `probabilities` has shape (n_samples, n_classes). `class_indices` (n_samples,) is -1 for an
    unlabeled sample.
    """
    unlabeled_rows = np.flatnonzero(class_indices < 0)
    sorted_probabilities = np.sort(probabilities[unlabeled_rows])
    # Summing all but the maximum avoids the cancellation in 1 − maximum.
    uncertainties = sorted_probabilities[:, :-1].sum(axis=1)
    return unlabeled_rows[np.argsort(-uncertainties, kind="stable")]
