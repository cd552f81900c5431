"""Groups near-identical shots by their features: bursts, and slightly rotated or cropped copies."""

import numpy as np
import pandas as pd
from sklearn.metrics import euclidean_distances
from sklearn.neighbors import NearestNeighbors
from sklearn.utils import gen_batches

# A class's scale is this quantile of the distances from a typical member to the other members.
# Above 0.5, so that it measures the distance between bursts in a class that has only two.
_SCALE_QUANTILE = 0.6
_SCALE_SAMPLE_SIZE = 300  # Photos of each class.
# A link's limit is a ratio times the distance to the neighbor of rank _ISOLATION_RANK, clipped to
# _LINK_LIMIT_RANGE. Weak links count only at a photo that also has a strong one.
_STRONG_LINK_RATIO = 0.7
_WEAK_LINK_RATIO = 0.85
_ISOLATION_RANK = 10
_LINK_LIMIT_RANGE = (0.5, 0.7)  # Fractions of the scale.
_MAX_GROUP_DISTANCE = 0.75  # Between the members of two groups, as a fraction of the scale.
_CANDIDATE_COUNT = 15
_SEARCH_DIMENSION = 96
_BATCH_SIZE = 8  # Photos, so that their neighbors' features fit in the CPU cache.


def find_similar_shots(features: np.ndarray, class_indices: np.ndarray) -> np.ndarray:
    """Return a group index for each photo, from 0 in order of appearance; shape (n_photos,).

    `features` has shape (n_photos, n_features), in any unit. Photos share a group if they are much
    closer than photos of one class usually are. `class_indices` (-1 if unlabeled) sets only that
    scale: photos are linked whether or not their labels agree. A class that consists of a single
    burst cannot be told from a compact class, and is not grouped.
    """
    if len(features) < 2:
        return np.arange(len(features))
    scales = _compute_scales(features, class_indices)
    links = _find_links(features, scales)
    return _merge_groups(features, links, _MAX_GROUP_DISTANCE * scales)


def _compute_scales(features: np.ndarray, class_indices: np.ndarray) -> np.ndarray:
    """Return the scale of each photo's class; shape (n_photos,).

    Photos that are unlabeled or alone in their class get the median of the other photos' scales.
    """
    scales = np.full(len(features), np.nan)
    classes, counts = np.unique(class_indices[class_indices >= 0], return_counts=True)
    for class_index in classes[counts > 1]:
        rows = np.flatnonzero(class_indices == class_index)
        scales[rows] = _estimate_scale(features, rows)
    is_unknown = np.isnan(scales)
    if is_unknown.all():
        scales[:] = _estimate_scale(features, np.arange(len(features)))
    else:
        scales[is_unknown] = np.nanmedian(scales)
    return scales


def _estimate_scale(features: np.ndarray, rows: np.ndarray) -> float:
    """Return the typical distance between two of `rows`, unaffected by a few wrong labels."""
    sampled_rows = np.random.default_rng(0).permutation(rows)[:_SCALE_SAMPLE_SIZE]
    distances = euclidean_distances(features[sampled_rows])
    distances_to_others = np.sort(distances, axis=1)[:, 1:]
    return float(np.median(np.quantile(distances_to_others, _SCALE_QUANTILE, axis=1)))


def _find_links(features: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """Return the pairs of rows that are near-identical, closest first; shape (n_links, 2)."""
    neighbors, distances = _find_neighbors(features)
    radii = np.sort(distances, axis=1)[:, :_ISOLATION_RANK].max(axis=1)
    min_limits, max_limits = np.outer(_LINK_LIMIT_RANGE, scales)

    def select_links(ratio: float) -> np.ndarray:
        limits = np.clip(ratio * radii, min_limits, max_limits)
        return distances <= np.minimum(limits[:, None], limits[neighbors])

    has_strong_link = select_links(_STRONG_LINK_RATIO).any(axis=1)
    is_link = select_links(_WEAK_LINK_RATIO)
    is_link &= has_strong_link[:, None] | has_strong_link[neighbors]
    links = np.column_stack([is_link.nonzero()[0], neighbors[is_link]])
    return links[np.argsort(distances[is_link], kind="stable")]


def _find_neighbors(features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each photo's nearest rows in a random projection, and the exact distances to them.

    Both have shape (n_photos, n_neighbors).
    """
    photo_count, feature_count = features.shape
    rng = np.random.default_rng(0)
    projected = features @ rng.standard_normal((feature_count, _SEARCH_DIMENSION), np.float32)
    search = NearestNeighbors(n_neighbors=min(_CANDIDATE_COUNT, photo_count - 1), algorithm="brute")
    neighbors = search.fit(projected).kneighbors(return_distance=False)
    distances = np.empty(neighbors.shape)
    for batch in gen_batches(photo_count, _BATCH_SIZE):
        differences = features[neighbors[batch]] - features[batch, None]
        distances[batch] = np.sqrt(np.vecdot(differences, differences))
    return neighbors, distances


def _merge_groups(features: np.ndarray, links: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """Return the group indices that result from merging along `links` (n_links, 2), in order.

    Two groups merge only if the root-mean-square distance between their members is within each
    member's entry in `limits`, so that a gradual change does not chain into one group.
    """
    groups = np.arange(len(features))
    members = [[row] for row in groups]
    centers = list(features)
    variances = np.zeros(len(features))
    group_limits = limits.copy()
    for link in links:
        target, source = groups[link]
        if target == source:
            continue
        offset = centers[source] - centers[target]
        squared_offset = offset @ offset
        limit = min(group_limits[target], group_limits[source])
        if squared_offset + variances[target] + variances[source] > limit**2:
            continue
        members[target] += members[source]
        weight = len(members[source]) / len(members[target])
        centers[target] = centers[target] + weight * offset
        variances[target] *= 1 - weight
        variances[target] += weight * (variances[source] + (1 - weight) * squared_offset)
        group_limits[target] = limit
        groups[members[source]] = target
        members[source] = []
    return pd.factorize(groups)[0]
