"""Dimensionality reduction for the maps: PCA and t-SNE."""

import itertools
import math

import numpy as np
import pandas as pd
from scipy.linalg import orthogonal_procrustes
from sklearn.decomposition import PCA
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import normalize

from gfdl.analysis.cross_validation import Folds
from gfdl.progress import ProgressCallback, ignore_progress

_MAX_PERPLEXITY = 30
_EARLY_EXAGGERATION_ITERATIONS = 75
_MAIN_ITERATIONS = 275
_PROGRESS_INTERVAL = 25  # In iterations.
_MIN_FFT_SAMPLES = 4000  # With fewer, Barnes-Hut is faster than FFT interpolation.
_MAX_EXACT_KNN_SAMPLES = 60_000
_N_NEIGHBORS = 10
_RANK_DECAY = 3  # A neighbor's weight falls by a factor of e over this many ranks.
_KERNEL_BANDWIDTH = 0.08  # In map coordinates, which span [-1, 1].


def compute_pca(features: np.ndarray, max_components: int = 50) -> np.ndarray:
    """Return the PCA of the centered, L2-normalized `features` (n_samples, n_features).

    The result has shape (n_samples, n_components), with at most `max_components` columns.
    """
    unit_features = normalize(features - features.mean(axis=0), copy=False)
    n_components = min(max_components, *unit_features.shape)
    return PCA(n_components, copy=False, random_state=0).fit_transform(unit_features)


def center_scores(scores: np.ndarray) -> np.ndarray:
    """Subtract each row's mean from the out-of-fold `scores` (n_samples, n_states).

    Uncentered scores would cluster by each sample's similarity to its fold's training set.
    """
    return scores - scores.mean(axis=1, keepdims=True)


def compute_tsne(
    points: np.ndarray, stage: str = "", progress: ProgressCallback = ignore_progress
) -> np.ndarray:
    """Return the t-SNE of `points` (n_samples, n_dimensions), of shape (n_samples, 2), in [-1, 1].

    `progress` is called with `stage` and the number of completed iterations.
    """
    from openTSNE import TSNE  # Slow to import, and not needed to display a stored map.

    n_samples = len(points)
    if not np.ptp(points, axis=0).any():  # t-SNE would divide by a zero standard deviation.
        return np.zeros((n_samples, 2))
    iteration_counter = itertools.count(0, _PROGRESS_INTERVAL)

    def report_progress(*_: object) -> None:
        progress(stage, next(iteration_counter), _EARLY_EXAGGERATION_ITERATIONS + _MAIN_ITERATIONS)

    report_progress()
    tsne = TSNE(
        perplexity=min(_MAX_PERPLEXITY, (n_samples - 1) / 3),
        early_exaggeration_iter=_EARLY_EXAGGERATION_ITERATIONS,
        n_iter=_MAIN_ITERATIONS,
        neighbors="exact" if n_samples <= _MAX_EXACT_KNN_SAMPLES else "annoy",
        negative_gradient_method="fft" if n_samples >= _MIN_FFT_SAMPLES else "bh",
        theta=0.8,
        min_num_intervals=10,
        ints_in_interval=1.5,
        callbacks=report_progress,
        callbacks_every_iters=_PROGRESS_INTERVAL,
        n_jobs=1,  # Its threads synchronize, which is slow if a core is busy.
        random_state=0,
    )
    coordinates = np.asarray(tsne.fit(points))
    return normalize_coordinates(coordinates)


def normalize_coordinates(coordinates: np.ndarray) -> np.ndarray:
    """Center the bounding box of `coordinates` (n_samples, 2), and scale uniformly to [-1, 1]."""
    center = (coordinates.min(axis=0) + coordinates.max(axis=0)) / 2
    centered_coordinates = coordinates - center
    return centered_coordinates / (np.abs(centered_coordinates).max() or 1)


def align_coordinates(
    coordinates: np.ndarray, rows: np.ndarray, reference_coordinates: np.ndarray
) -> np.ndarray:
    """Return `coordinates` (n_samples, 2) after orthogonal Procrustes alignment, normalized.

    The rotation or reflection best maps `coordinates[rows]` to `reference_coordinates` (n_rows, 2).
    """
    centered_reference = reference_coordinates - reference_coordinates.mean(axis=0)
    rotation, _ = orthogonal_procrustes(coordinates[rows], centered_reference)
    return normalize_coordinates(coordinates @ rotation)


def compute_knn_accuracy(coordinates: np.ndarray, states: pd.Series, folds: Folds) -> float:
    """Return the balanced accuracy, in percent, of a k-NN classifier cross-validated on `folds`.

    `coordinates` has shape (n_samples, 2), and `states` (n_samples,).
    """
    class_indices, _ = pd.factorize(states)
    predictions = np.full(len(class_indices), -1)
    for train_rows, test_rows in folds.iterate_splits():
        labeled_rows = train_rows[class_indices[train_rows] >= 0]
        classifier = KNeighborsClassifier(min(_N_NEIGHBORS, math.isqrt(len(labeled_rows))))
        classifier.fit(coordinates[labeled_rows], class_indices[labeled_rows])
        predictions[test_rows] = classifier.predict(coordinates[test_rows])
    is_correct = pd.Series(predictions == class_indices)[folds.is_tested]
    recalls = is_correct.groupby(class_indices[folds.is_tested]).mean()
    return float(100 * recalls.mean())


def interpolate_coordinates(coordinates: np.ndarray, similarity: np.ndarray) -> np.ndarray:
    """Return a new sample's map coordinates, of shape (2,): a weighted mean of its neighbors'.

    `coordinates` has shape (n_samples, 2), and `similarity` to the new sample (n_samples,).
    Neighbors far from their medoid get low weights, so the result is not between two clusters.
    """
    neighbor_rows = np.argsort(-similarity)[:_N_NEIGHBORS]
    neighbor_coordinates = coordinates[neighbor_rows]
    weights = np.exp(-np.arange(len(neighbor_rows)) / _RANK_DECAY)
    distances = np.linalg.norm(neighbor_coordinates[:, None] - neighbor_coordinates, axis=2)
    medoid_index = np.argmin(distances @ weights)
    weights *= np.exp(-((distances[medoid_index] / _KERNEL_BANDWIDTH) ** 2))
    return weights @ neighbor_coordinates / weights.sum()
