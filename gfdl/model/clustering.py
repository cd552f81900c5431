"""Clustering of unlabeled samples into states: k-means, refined by k-subspaces."""

from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.metrics import silhouette_score
from sklearn.preprocessing import normalize
from sklearn.utils import check_array, check_scalar
from threadpoolctl import threadpool_limits

from gfdl.model.subspaces import compute_principal_directions

MAX_PROPOSED_STATES = 12

_FEATURE_WEIGHT_POWER = 0.3  # Of a feature's variance over its mean square.
_MIN_MEAN_SQUARE = 1e-30
_N_COMPONENTS = 60
_WHITENING_POWER = 0.25  # Of each component's variance; 0.5 would whiten fully.
_MIN_VARIANCE_RATIO = 1e-3  # To the first component's variance.

_MAX_SELECTION_SAMPLES = 3000  # Used to select the number of clusters.
_MIN_SAMPLES_PER_CLUSTER = 4  # On average.
_SEPARATED_SILHOUETTE = 0.2  # Real photos, whose states overlap, score below this.
_CLUSTER_PENALTY = 0.0175  # The fraction of total variance that another cluster must explain.
_SMALL_SAMPLE_PENALTY = 3  # Divided by n_samples: in a small sample, any split lowers the inertia.

_MAX_DECISION_SAMPLES = 1000  # Used to decide whether to center each object.
_PROBE_CLUSTER_COUNT = 4  # Of the clusterings that decide whether to center, without `n_states`.
_DECISION_MARGIN = 1.5  # The factor by which one shared variance must exceed another.

_SUBSPACE_RANK = 2
_BIAS_COORDINATE = 1.5
_MAX_SUBSPACE_ITERATIONS = 10


def discover_states(
    X: ArrayLike,
    n_states: int | None = None,
    objects: ArrayLike | None = None,
    random_state: int | None = 0,
) -> np.ndarray:
    """Cluster `X` (n_samples, n_features) and return a state index for each sample.

    States are numbered by descending size, from 0. If `n_states` is None, their number is
    estimated. Photos tend to cluster by object rather than by state, so pass `objects`, an object
    name for each sample, where they are known. Each object is then centered, unless the data show
    that states differ between objects instead of within them. `random_state` seeds PCA and k-means.

    >>> discover_states([[5, 1, 0], [4, 0, 1], [5, 0, 0], [0, 4, 5], [1, 5, 4]], 2).tolist()
    [0, 0, 0, 1, 1]
    """
    samples = check_array(X, dtype=[np.float32, np.float64], ensure_min_samples=2)
    if n_states is not None:
        check_scalar(n_states, "n_states", Integral, min_val=1, max_val=len(samples))
    object_indices = _encode_objects(objects, len(samples))
    samples = _scale_features(samples)
    # The OpenMP threads of k-means synchronize, which triples its time if a core is busy.
    with threadpool_limits(1, "openmp"):
        if _has_states_within_objects(samples, object_indices, n_states, random_state):
            samples = _subtract_object_means(samples, object_indices)
        points = _project_samples(samples, random_state)
        n_distinct = _count_distinct_points(points)
        n_clusters = n_states or _estimate_cluster_count(points, n_distinct, random_state)
        k_means = KMeans(min(n_clusters, n_distinct), n_init=20, random_state=random_state)
        labels = k_means.fit_predict(points)
    labels = _refine_with_k_subspaces(points, labels)
    _, cluster_indices, cluster_sizes = np.unique(labels, return_inverse=True, return_counts=True)
    size_order = np.argsort(-cluster_sizes, kind="stable")
    size_ranks = np.argsort(size_order)
    return size_ranks[cluster_indices]


def _encode_objects(objects: ArrayLike | None, n_samples: int) -> np.ndarray:
    """Return an index of shape (n_samples,) for the names in `objects`. Missing names share one."""
    if objects is None:
        return np.zeros(n_samples, int)
    names = np.asarray(objects, dtype=object)
    if len(names) != n_samples:
        raise ValueError(f"objects must name each of the {n_samples} samples; got {len(names)}.")
    return np.unique([str(name) for name in names], return_inverse=True)[1]


def _scale_features(X: np.ndarray) -> np.ndarray:
    """Return `X` centered, with features weighted by their variance over their mean square."""
    # Features with little variance relative to their magnitude (textures) mostly encode lighting.
    mean_squares = np.maximum(np.mean(X**2, axis=0), _MIN_MEAN_SQUARE)
    X = X * (X.var(axis=0) / mean_squares) ** _FEATURE_WEIGHT_POWER
    return X - X.mean(axis=0)


def _project_samples(X: np.ndarray, random_state: int | None) -> np.ndarray:
    """Return `X` reduced by PCA, partially whitened and L2-normalized."""
    if not np.ptp(X, axis=0).any():
        return np.zeros((len(X), 1))
    pca = PCA(min(_N_COMPONENTS, *X.shape), random_state=random_state)
    points = pca.fit_transform(X)
    min_variance = pca.explained_variance_[0] * _MIN_VARIANCE_RATIO
    variances = np.maximum(pca.explained_variance_, min_variance)
    return normalize(points / variances**_WHITENING_POWER)


def _count_distinct_points(points: np.ndarray) -> int:
    return len(np.unique(points.round(5), axis=0))


def _subtract_object_means(X: np.ndarray, object_indices: np.ndarray) -> np.ndarray:
    """Return `X` with the rows of each index in `object_indices` (n_samples,) centered."""
    centered = X.copy()
    # With a single sample, the object's effect is confounded with the state's.
    for index in np.flatnonzero(np.bincount(object_indices) > 1):
        is_member = object_indices == index
        centered[is_member] -= X[is_member].mean(axis=0)
    return centered


def _has_states_within_objects(
    X: np.ndarray, object_indices: np.ndarray, n_states: int | None, random_state: int | None
) -> bool:
    """Return whether centering each object of `object_indices` exposes the states of `X`.

    States are clusters that recur across objects. Centering removes them if each object has one
    state, so it is used only if the clusters that it leaves recur more than noise does, and not
    clearly less than the clusters of `X` itself.
    """
    object_sizes = np.bincount(object_indices)
    if len(object_sizes) < 2 or object_sizes.max() < 2:
        return False
    rng = np.random.default_rng(0)
    rows = rng.permutation(len(X))[:_MAX_DECISION_SAMPLES]
    centered = _subtract_object_means(X, object_indices)[rows]
    object_indices = object_indices[rows]
    # Random signs for each object keep its own structure, and remove what objects share.
    signs = rng.choice(np.array([-1, 1], X.dtype), (len(object_sizes), X.shape[1]))
    n_clusters = max(n_states or _PROBE_CLUSTER_COUNT, 2)
    uncentered_variance, centered_variance, null_variance = (
        _measure_shared_variance(samples, object_indices, n_clusters, random_state)
        for samples in (X[rows], centered, centered * signs[object_indices])
    )
    exceeds_null = centered_variance > _DECISION_MARGIN * null_variance
    return exceeds_null and uncentered_variance < _DECISION_MARGIN * centered_variance


def _measure_shared_variance(
    X: np.ndarray, object_indices: np.ndarray, n_clusters: int, random_state: int | None
) -> float:
    """Return the fraction of the variance of `X` that `n_clusters` clusters share across objects.

    It is the mean inner product of a sample with the samples of other objects in its cluster, less
    that with all samples of other objects, over the mean squared norm. A cluster of one object
    counts as 0.
    """
    points = _project_samples(X, random_state)
    n_clusters = min(n_clusters, _count_distinct_points(points))
    if n_clusters < 2:
        return 0
    labels = KMeans(n_clusters, n_init=4, random_state=random_state).fit_predict(points)
    gram = X @ X.T
    is_other_object = object_indices[:, None] != object_indices
    is_partner = is_other_object & (labels[:, None] == labels)
    baseline = gram.sum(where=is_other_object, dtype=float) / max(is_other_object.sum(), 1)
    excess_products = np.sum(gram - baseline, axis=1, where=is_partner)
    partner_counts = np.maximum(is_partner.sum(axis=1), 1)
    return float(np.sum(excess_products / partner_counts) / gram.trace())


def _estimate_cluster_count(points: np.ndarray, n_distinct: int, random_state: int | None) -> int:
    """Select k by silhouette if the clusters are well separated, else by penalized inertia."""
    stride = 1 + len(points) // _MAX_SELECTION_SAMPLES
    points = points[::stride]
    max_count = min(MAX_PROPOSED_STATES, len(points) // _MIN_SAMPLES_PER_CLUSTER, n_distinct)
    candidate_counts = range(2, max_count + 1)
    if not candidate_counts:
        return 2
    models = [
        KMeans(n_clusters, n_init=4, random_state=random_state).fit(points)
        for n_clusters in candidate_counts
    ]
    silhouettes = [silhouette_score(points, model.labels_) for model in models]
    if max(silhouettes) > _SEPARATED_SILHOUETTE:
        return candidate_counts[np.argmax(silhouettes)]
    total_inertia = np.sum((points - points.mean(axis=0)) ** 2)
    penalty = max(_CLUSTER_PENALTY, _SMALL_SAMPLE_PENALTY / len(points))
    costs = [model.inertia_ / total_inertia + penalty * model.n_clusters for model in models]
    return candidate_counts[np.argmin(costs)]


def _refine_with_k_subspaces(points: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Alternately fit a subspace per cluster and assign each point to its nearest subspace."""
    augmented_points = np.column_stack([points, np.full(len(points), _BIAS_COORDINATE)])
    clusters = np.unique(labels)
    for _ in range(_MAX_SUBSPACE_ITERATIONS):
        bases = [
            compute_principal_directions(augmented_points[labels == cluster], _SUBSPACE_RANK)[0]
            for cluster in clusters
        ]
        energies = [np.sum((augmented_points @ basis) ** 2, axis=1) for basis in bases]
        new_labels = clusters[np.argmax(energies, axis=0)]
        has_empty_cluster = len(np.unique(new_labels)) < len(clusters)
        if has_empty_cluster or np.array_equal(new_labels, labels):
            break
        labels = new_labels
    return labels
