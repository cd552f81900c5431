"""Graphs of states from their similarity: k-nearest neighbors, spanning tree and layout."""

from collections.abc import Iterable, Mapping

import networkx as nx
import numpy as np
from scipy.sparse.csgraph import minimum_spanning_tree

from gfdl.datasets.labels.vocabulary import is_initial_state
from gfdl.model.estimator import GFDL
from gfdl.text import get_natural_sort_key

_MIN_LAYOUT_DISTANCE = 0.45  # As a fraction of the range of the geodesic distances.


def state_graph(model: GFDL) -> nx.DiGraph:
    """Return the nearest-neighbor graph of the fitted `model`'s states.

    Each edge has the attribute `similarity`.
    """
    return build_knn_graph(model.classes_.tolist(), model.similarity_)


def build_knn_graph(states: list[str], similarity: np.ndarray, n_neighbors: int = 1) -> nx.DiGraph:
    """Return a graph with an edge from each of `states` to its `n_neighbors` most similar states.

    `similarity` has shape (n_states, n_states).
    """
    dissimilarity = 2 * np.eye(len(states)) - similarity  # The diagonal sorts last.
    order = np.argsort(dissimilarity, axis=1, kind="stable")
    neighbor_indices = order[:, : min(n_neighbors, len(states) - 1)]
    index_pairs = [
        (index, neighbor_index)
        for index in range(len(states))
        for neighbor_index in neighbor_indices[index]
    ]
    return _populate_graph(nx.DiGraph(), states, similarity, index_pairs)


def build_spanning_tree(states: list[str], similarity: np.ndarray) -> nx.Graph:
    """Return the maximum spanning tree of `states` by `similarity` (n_states, n_states).

    It contains every nearest-neighbor edge.
    """
    edge_costs = np.triu(2 - similarity, 1)  # Positive, because SciPy reads 0 as no edge.
    index_pairs = zip(*minimum_spanning_tree(edge_costs).nonzero(), strict=True)
    return _populate_graph(nx.Graph(), states, similarity, index_pairs)


def build_graph(states: list[str], similarity: np.ndarray, n_neighbors: int | None) -> nx.Graph:
    """Return the k-NN graph of `states`, or their spanning tree if `n_neighbors` is None.

    `similarity` has shape (n_states, n_states).
    """
    if n_neighbors is None:
        return build_spanning_tree(states, similarity)
    return build_knn_graph(states, similarity, n_neighbors)


def find_state_sequence(
    tree: nx.Graph, original_names: Mapping[str, str] | None = None
) -> list[str]:
    """Return the longest path in `tree` from an initial state or, if there is none, from a leaf.

    `original_names` maps renamed states to their names at training. Those determine the direction,
    so that renaming a state does not reverse the sequence.
    """
    original_names = original_names or {}
    names = {state: original_names.get(state, state) for state in tree}
    start_states = [
        state for state in tree if is_initial_state(names[state]) or is_initial_state(state)
    ]
    if not start_states:
        leaves = [state for state in tree if tree.degree(state) == 1]
        start_states = sorted(leaves, key=get_natural_sort_key)
    paths = [
        path
        for start_state in start_states
        for path in nx.single_source_shortest_path(tree, start_state).values()
    ]

    def score_path(path: list[str]) -> tuple[int, bool, float]:
        is_ascending = get_natural_sort_key(names[path[0]]) < get_natural_sort_key(names[path[-1]])
        return len(path), is_ascending, nx.path_weight(tree, path, "similarity")

    return max(paths, key=score_path)


def order_states(tree: nx.Graph, state_sequence: list[str]) -> list[str]:
    """Return `state_sequence`, followed by the other states of `tree` in depth-first order."""
    depth_first_order = nx.dfs_preorder_nodes(tree, state_sequence[0])
    return list(dict.fromkeys([*state_sequence, *depth_first_order]))


def compute_layout(
    states: list[str], distances: np.ndarray, tree: nx.Graph
) -> dict[str, np.ndarray]:
    """Return Kamada-Kawai coordinates of shape (2,) for each of `states`, centered on the origin.

    `distances` holds the geodesic distances, of shape (n_states, n_states). They concentrate in
    high dimensions, so they are min-max scaled. The state sequence of `tree` runs left to right.
    """
    off_diagonal = distances[~np.eye(len(states), dtype=bool)]
    distance_range = np.ptp(off_diagonal) or 1
    scaled_distances = _MIN_LAYOUT_DISTANCE + (distances - off_diagonal.min()) / distance_range
    target_distances = {
        state: dict(zip(states, row, strict=True))
        for state, row in zip(states, scaled_distances, strict=True)
    }
    state_sequence = find_state_sequence(tree)
    depth_first_order = list(nx.dfs_preorder_nodes(tree, state_sequence[0]))
    initial_layout = nx.circular_layout(depth_first_order)  # No edges cross in this order.
    layout = nx.kamada_kawai_layout(tree, dist=target_distances, pos=initial_layout)

    # Rotate in the complex plane, so that the sequence's end-to-end vector points along +x.
    points = np.array([complex(*layout[state]) for state in states])
    sequence_vector = layout[state_sequence[-1]] - layout[state_sequence[0]]
    points *= np.exp(-1j * np.angle(complex(*sequence_vector)))
    coordinates = np.column_stack([points.real, points.imag])
    center = (coordinates.min(axis=0) + coordinates.max(axis=0)) / 2
    return dict(zip(states, coordinates - center, strict=True))


def _populate_graph[Graph: nx.Graph](
    graph: Graph, states: list[str], similarity: np.ndarray, index_pairs: Iterable[tuple[int, int]]
) -> Graph:
    graph.add_nodes_from(states)
    for source, target in index_pairs:
        graph.add_edge(states[source], states[target], similarity=float(similarity[source, target]))
    return graph
