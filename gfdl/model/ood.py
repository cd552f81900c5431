"""Out-of-distribution (OOD) detection by k-nearest-neighbor distance."""

from typing import NamedTuple, Self

import numpy as np
from sklearn.preprocessing import normalize
from sklearn.utils import gen_batches

_MAX_REFERENCE_SAMPLES = 2048
_N_NEIGHBORS = 5
_BATCH_SIZE = 2048
_THRESHOLD_QUANTILE = 0.98  # The fraction of labeled samples within each threshold.
# DINOv2 cosine distances (all features, class token) within one category of object. Without these
# lower bounds, a collection with a single background would reject every other background.
_MIN_THRESHOLDS = np.array([0.009, 0.35])
# The same for an object's features. Only its mean token is tested: it identifies the category.
_MIN_OBJECT_THRESHOLDS = np.array([np.inf, 0.4])


class OODDetector(NamedTuple):
    """Flags samples whose mean distance to their nearest reference samples exceeds a threshold.

    There are one or two metrics: the cosine distance of all features, and that of the class token,
    which is the first `class_token_size` features (0 if there is none).
    """

    reference_features: np.ndarray  # (n_references, n_features): a subset of the labeled samples.
    reference_rows: np.ndarray  # (n_references,): their row indices, stored instead of a copy.
    class_token_size: int
    thresholds: np.ndarray  # (n_metrics,)

    @classmethod
    def fit(
        cls,
        X: np.ndarray,
        is_labeled: np.ndarray,
        groups: np.ndarray,
        class_token_size: int,
        describes_object: bool = False,
    ) -> tuple[Self, np.ndarray]:
        """Return a detector fitted to the labeled rows of `X`, and the OOD mask of all its rows.

        `X` has shape (n_samples, n_features); `is_labeled`, `groups` and the mask have shape
        (n_samples,). A sample's neighbors exclude its group (its object, or its duplicates).
        `class_token_size` is the number of leading features that form the class token, or the
        object's mean token if `describes_object`.
        """
        shuffled_rows = np.random.default_rng(0).permutation(np.flatnonzero(is_labeled))
        reference_rows = shuffled_rows[:_MAX_REFERENCE_SAMPLES]
        reference_features = X[reference_rows]
        distances = _compute_knn_distances(
            X, reference_features, class_token_size, (groups, groups[reference_rows])
        )
        thresholds = np.quantile(distances[is_labeled], _THRESHOLD_QUANTILE, axis=0)
        if class_token_size:
            min_thresholds = _MIN_OBJECT_THRESHOLDS if describes_object else _MIN_THRESHOLDS
            thresholds = np.maximum(thresholds, min_thresholds)
        detector = cls(reference_features, reference_rows, class_token_size, thresholds)
        return detector, np.any(distances > thresholds, axis=1)

    def is_ood(self, X: np.ndarray) -> np.ndarray:
        """Return the OOD mask, of shape (n_samples,), of `X` (n_samples, n_features)."""
        distances = _compute_knn_distances(X, self.reference_features, self.class_token_size)
        return np.any(distances > self.thresholds, axis=1)


def _compute_knn_distances(
    X: np.ndarray,
    reference_features: np.ndarray,
    class_token_size: int,
    groups: tuple[np.ndarray, np.ndarray] | None = None,
) -> np.ndarray:
    """Return the mean distance to the nearest references, of shape (n_samples, n_metrics).

    `groups` holds the groups of the samples and of the references. Pairs within a group are
    excluded, and a sample with no remaining neighbor gets 0.
    """
    feature_counts = [X.shape[1], class_token_size] if class_token_size else [X.shape[1]]
    knn_distances = np.empty((len(X), len(feature_counts)))
    n_neighbors = min(_N_NEIGHBORS, len(reference_features))
    for metric_index, n_features in enumerate(feature_counts):
        unit_references = normalize(reference_features[:, :n_features])
        for rows in gen_batches(len(X), _BATCH_SIZE):
            distances = 1 - normalize(X[rows, :n_features]) @ unit_references.T
            if groups:
                sample_groups, reference_groups = groups
                distances[sample_groups[rows, None] == reference_groups] = np.inf
            nearest_distances = np.partition(distances, n_neighbors - 1, axis=1)[:, :n_neighbors]
            mean_distances = np.ma.masked_invalid(nearest_distances).mean(axis=1)
            knn_distances[rows, metric_index] = mean_distances.filled(0)
    return knn_distances
