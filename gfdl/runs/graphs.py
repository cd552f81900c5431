"""The state graphs of a run, with the significance and bootstrap support of their links."""

from functools import cached_property

import networkx as nx
import numpy as np
import pandas as pd

from gfdl import grassmann
from gfdl.analysis import link_significance, link_support, state_graph
from gfdl.runs.run import Run


class RunGraphs:
    """How the states of `run` relate. `neighbor_count` None stands for the spanning tree."""

    def __init__(self, run: Run) -> None:
        self._run, self._predictor = run, run.predictor
        self._estimator = run.predictor.estimator
        self._graphs: dict[int | None, nx.Graph] = {}

    @cached_property
    def node_coordinates(self) -> dict[str, np.ndarray]:
        """Each state's point in a planar layout that follows the geodesic distances."""
        distances = grassmann.compute_distance_matrix(self._estimator.subspaces_)
        return state_graph.compute_layout(self._predictor.classes, distances, self._predictor.tree)

    def build_similarity_table(self) -> pd.DataFrame:
        """Return the similarity between states, in display order, with NaN on the diagonal."""
        classes, states = self._predictor.classes, self._predictor.states
        similarity = np.where(np.eye(len(classes)), np.nan, self._estimator.similarity_)
        return pd.DataFrame(similarity, classes, classes).loc[states, states]

    def compute_angles(self, source: str, target: str) -> np.ndarray:
        """Return the principal angles between the states `source` and `target`, in radians."""
        subspaces = self._estimator.subspaces_
        source_index, target_index = self._predictor.encode_states([source, target])
        return grassmann.principal_angles(subspaces[source_index], subspaces[target_index])

    def get_graph(self, neighbor_count: int | None) -> nx.Graph:
        """Return the graph of each state's `neighbor_count` nearest.

        Each link has `p_value` and `significant`. Only a significant link has `support`, because a
        link that was selected by chance also recurs in most resamples.
        """
        if neighbor_count not in self._graphs:
            similarity = self._estimator.similarity_
            graph = state_graph.build_graph(self._predictor.classes, similarity, neighbor_count)
            support = link_support.compute_link_support(graph, self._resamples, neighbor_count)
            for source, target, attributes in graph.edges(data=True):
                attributes.update(self.get_link_significance(source, target))
                if attributes["significant"]:
                    attributes["support"] = support[source, target]
            self._graphs[neighbor_count] = graph
        return self._graphs[neighbor_count]

    def get_link_significance(self, source: str, target: str) -> dict[str, float | bool]:
        """Return `p_value` and `significant` for the similarity of states `source` and `target`."""
        classes = self._predictor.classes
        p_value = float(self._p_values[classes.index(source), classes.index(target)])
        # States that may be chance, such as the stages of a still video, have no real neighbors.
        is_significant = p_value < link_significance.SIGNIFICANCE_LEVEL
        return {"p_value": p_value, "significant": is_significant and not self._run.report.warning}

    def build_object_graph(self, neighbor_count: int | None, object_name: str) -> nx.Graph:
        """Return the same kind of graph from the photos of `object_name` alone."""
        labeled = self._run.photos.table.dropna(subset="state")
        object_photos = labeled[labeled.object == object_name]
        X = self._estimator.prepare(self._run.features[object_photos.index])
        states = object_photos.state.to_numpy(str)
        names, similarity = link_support.compute_pca_similarity(X, states, self._rank)
        return state_graph.build_graph(names, similarity, neighbor_count)

    @cached_property
    def _p_values(self) -> np.ndarray:
        run = self._run
        return link_significance.compute_link_p_values(run.features, run.class_indices, run.groups)

    @cached_property
    def _resamples(self) -> list[link_support.Similarity]:
        X = self._estimator.prepare(self._run.features)
        return link_support.bootstrap_similarity(
            X, self._run.class_indices, self._predictor.classes, self._run.groups, self._rank
        )

    @property
    def _rank(self) -> int:
        return self._estimator.mixtures_[0].shape[1]
