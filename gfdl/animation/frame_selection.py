"""Selection of real photos along a geodesic, gaps in their coverage, and overlaps with states."""

from itertools import pairwise

import numpy as np

from gfdl.grassmann import PiecewiseGeodesic

# Costs are squared distances between PCA features, which are about 1.5 for unrelated photos.
_TIME_STEP_COST = 40.0  # Per squared step of t.
_DRIFT_COST = 0.3  # Per squared distance of a frame from the start photo.
_OTHER_OBJECT_COST = 3.0  # Equals a step of 0.27 in t, so other objects fill only wide gaps.
# The costs of the last frame's t, in multiples of _TIME_STEP_COST per unit of t.
_SHORTFALL_WEIGHT = 2  # Below _MIN_END_TIME. Exceeds the cost of any step that avoids it.
_REMAINDER_WEIGHT = 0.3  # Below 1.
_MIN_END_TIME = 0.96
_MIN_TIME_STEP = 0.01  # Units of t between consecutive frames.
_TIME_BIN_COUNT = 25
_MAX_CANDIDATES_PER_BIN = 16
_MIN_GAP_WIDTH = 0.12  # Units of t.
_OVERLAP_TIME_COUNT = 37


def select_frames(
    start_row: int,
    start_time: float,
    candidate_rows: np.ndarray,
    positions: np.ndarray,
    pca_features: np.ndarray,
    object_indices: np.ndarray,
    is_target: np.ndarray | None = None,
) -> list[int]:
    """Return the `candidate_rows` on the shortest path from `start_row` at `start_time` to t = 1.

    `positions` (t*), `object_indices` and `is_target` have shape (n_photos,), and `pca_features`
    has shape (n_photos, n_components). The result excludes `start_row`, and its t* is strictly
    increasing. It ends on a row where `is_target` holds, if a later candidate is one.
    """
    node_costs = _DRIFT_COST * np.sum((pca_features - pca_features[start_row]) ** 2, axis=1)
    node_costs += _OTHER_OBJECT_COST * (object_indices != object_indices[start_row])
    is_later = positions[candidate_rows] >= start_time + _MIN_TIME_STEP
    later_rows = candidate_rows[is_later & (candidate_rows != start_row)]
    later_rows = _prune_candidates(later_rows, positions, node_costs)
    rows = np.concatenate([[start_row], later_rows]).astype(int)
    times = np.concatenate([[start_time], positions[rows[1:]]])

    path_costs = np.zeros(len(rows))
    predecessors = np.zeros(len(rows), dtype=int)
    for index in range(1, len(rows)):
        time_steps = times[index] - times[:index]
        distances = np.sum((pca_features[rows[:index]] - pca_features[rows[index]]) ** 2, axis=1)
        costs = path_costs[:index] + distances + _TIME_STEP_COST * time_steps**2
        costs[time_steps < _MIN_TIME_STEP] = np.inf
        predecessors[index] = costs.argmin()
        path_costs[index] = costs.min() + node_costs[rows[index]]

    shortfalls = np.maximum(_MIN_END_TIME - times, 0)
    end_penalties = _SHORTFALL_WEIGHT * shortfalls + _REMAINDER_WEIGHT * (1 - times)
    if is_target is not None and is_target[rows[1:]].any():
        end_penalties[~is_target[rows]] = np.inf
    path = [int(np.argmin(path_costs + _TIME_STEP_COST * end_penalties))]
    while path[0] != 0:
        path.insert(0, predecessors[path[0]])
    return rows[path[1:]].tolist()


def find_gaps(positions: np.ndarray) -> list[tuple[float, float]]:
    """Return the wide intervals (low, high) of [0, 1] without any of `positions` (n_photos,)."""
    boundaries = [0.0, *np.sort(positions).tolist(), 1.0]
    return [(low, high) for low, high in pairwise(boundaries) if high - low > _MIN_GAP_WIDTH]


def compute_overlaps_along(
    geodesic: PiecewiseGeodesic, subspaces: list[np.ndarray], time_count: int = _OVERLAP_TIME_COUNT
) -> np.ndarray:
    """Return the similarity of `geodesic` to each of `subspaces`: (n_subspaces, time_count).

    The times are evenly spaced over [0, 1]. Each subspace is an orthonormal basis of shape
    (n_features, rank).
    """
    bases = np.array([geodesic(t).T for t in np.linspace(0, 1, time_count)])
    _, rank, feature_count = bases.shape
    products = bases.reshape(-1, feature_count) @ np.hstack(subspaces)
    products = products.reshape(time_count, rank, len(subspaces), -1)
    return np.sum(products**2, axis=(1, 3)).T / rank


def _prune_candidates(rows: np.ndarray, positions: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """Return the `rows` of lowest `costs` in each bin of t, sorted by t, to bound the search."""
    rows_by_cost = rows[np.argsort(costs[rows], kind="stable")]
    bin_indices = (positions[rows_by_cost] * _TIME_BIN_COUNT).astype(int)
    rows_per_bin = [
        rows_by_cost[bin_indices == bin_index][:_MAX_CANDIDATES_PER_BIN]
        for bin_index in range(_TIME_BIN_COUNT + 1)
    ]
    retained_rows = np.concatenate(rows_per_bin)
    return retained_rows[np.argsort(positions[retained_rows], kind="stable")]
