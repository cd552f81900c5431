"""Bootstrap support of the edges of the state graph."""

from collections import Counter

import networkx as nx
import numpy as np

from gfdl.analysis.state_graph import build_graph
from gfdl.grassmann import compute_similarity_matrix
from gfdl.model.subspaces import compute_principal_directions

_MAX_SAMPLES_PER_STATE = 160  # In one resample.
_N_RESAMPLES = 40
_N_REDUCED_RESAMPLES = 20  # With more than _MAX_STATES_FOR_ALL_RESAMPLES states.
_MAX_STATES_FOR_ALL_RESAMPLES = 30
_LARGE_GROUP_SIZE = 10  # Above this mean size, samples are also resampled within groups.

# The states, and their similarity matrix of shape (n_states, n_states).
type Similarity = tuple[list[str], np.ndarray]


def compute_pca_similarity(X: np.ndarray, states: np.ndarray, max_dimensions: int) -> Similarity:
    """Return the similarity of the states' principal subspaces, which approximate the dictionaries.

    `X` has shape (n_samples, n_features), and `states` (n_samples,). As in GFDL, the subspaces are
    truncated to a common dimension, of at most `max_dimensions`.
    """
    state_names = np.unique(states).tolist()
    bases = [
        compute_principal_directions(X[states == name], max_dimensions)[0] for name in state_names
    ]
    return state_names, _compute_truncated_similarity(bases)


def bootstrap_similarity(
    X: np.ndarray,
    class_indices: np.ndarray,
    state_names: list[str],
    group_indices: np.ndarray,
    max_dimensions: int,
) -> list[Similarity]:
    """Return `compute_pca_similarity`, with `max_dimensions`, of cluster-bootstrap resamples.

    `X` has shape (n_samples, n_features). `class_indices` (n_samples,) indexes `state_names`, and
    `group_indices` (n_samples,) gives each sample's resampling unit. A resample omits the states
    that it has no sample of, and is skipped if fewer than 2 remain.
    """
    rng = np.random.default_rng(0)
    n_states = len(state_names)
    state_rows = [
        rng.permutation(np.flatnonzero(class_indices == index)) for index in range(n_states)
    ]
    n_resamples = (
        _N_RESAMPLES if n_states <= _MAX_STATES_FOR_ALL_RESAMPLES else _N_REDUCED_RESAMPLES
    )
    resamples = []
    for _ in range(n_resamples):
        draw_counts = _draw_bootstrap_counts(group_indices, rng)
        drawn_states = []
        bases = []
        for name, rows in zip(state_names, state_rows, strict=True):
            drawn_rows = rng.permutation(rows[draw_counts[rows] > 0])[:_MAX_SAMPLES_PER_STATE]
            if len(drawn_rows):
                weights = np.sqrt(draw_counts[drawn_rows, None], dtype=X.dtype)
                basis, _ = compute_principal_directions(X[drawn_rows] * weights, max_dimensions)
                drawn_states.append(name)
                bases.append(basis)
        if len(drawn_states) > 1:
            resamples.append((drawn_states, _compute_truncated_similarity(bases)))
    return resamples


def compute_link_support(
    graph: nx.Graph, resamples: list[Similarity], n_neighbors: int | None
) -> dict[tuple, float]:
    """Return, for each edge of `graph`, the fraction of `resamples` whose graph has that edge.

    Only resamples with both of the edge's states count, and direction is ignored. `n_neighbors`
    is as in `build_graph`.
    """
    edge_counts: Counter[frozenset] = Counter()
    for states, similarity in resamples:
        resampled_graph = build_graph(states, similarity, n_neighbors)
        edge_counts.update({frozenset(edge) for edge in resampled_graph.edges})
    state_sets = [set(states) for states, _ in resamples]
    support = {}
    for edge in graph.edges:
        n_eligible = sum(state_set.issuperset(edge) for state_set in state_sets)
        support[edge] = edge_counts[frozenset(edge)] / max(n_eligible, 1)
    return support


def _draw_bootstrap_counts(group_indices: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return how many times each sample is drawn in one resample, of shape (n_samples,)."""
    n_samples = len(group_indices)
    n_groups = group_indices.max() + 1
    drawn_groups = rng.integers(n_groups, size=n_groups)
    draw_counts = np.bincount(drawn_groups, minlength=n_groups)[group_indices]
    # Resampling only a few large groups would underestimate the variance.
    if n_groups < n_samples / _LARGE_GROUP_SIZE:
        draw_counts *= rng.poisson(size=n_samples)
    return draw_counts


def _compute_truncated_similarity(bases: list[np.ndarray]) -> np.ndarray:
    min_rank = min(basis.shape[1] for basis in bases)
    return compute_similarity_matrix([basis[:, :min_rank] for basis in bases])
