"""Payloads for the state graph, and for the photos that distinguish two of its states."""

import networkx as nx

from gfdl.analysis import state_graph
from gfdl.runs.results import RunResults
from gfdl.ui.payloads.common import Payload, describe_photos, round_to_list

_DISTINCTIVE_PHOTO_COUNT = 6


def build_graph_payload(results: RunResults, neighbor_count: int | None) -> Payload:
    """Return the graph of each state's `neighbor_count` nearest, or for None the spanning tree."""
    graph = results.graphs.get_graph(neighbor_count)
    return {"nodes": _build_nodes(results), "edges": _build_edges(results, graph)}


def build_object_graph_payload(
    results: RunResults, neighbor_count: int | None, object_name: str
) -> Payload:
    """Return `build_graph_payload` for the photos of `object_name` alone, in the same layout.

    An edge is `shared` if the graph of all objects has it too.
    """
    predictor = results.predictor
    similarity = predictor.estimator.similarity_
    overall_graph = state_graph.build_graph(predictor.classes, similarity, neighbor_count)
    overall_edges = overall_graph.to_undirected().edges
    edges = _build_edges(results, results.graphs.build_object_graph(neighbor_count, object_name))
    for edge in edges:
        edge["shared"] = (edge["source"], edge["target"]) in overall_edges

    table = results.photos.table
    object_states = table.state[table.object == object_name].drop_duplicates()
    first_row_by_state = dict(zip(object_states, object_states.index, strict=True))
    nodes = _build_nodes(results)
    for node in nodes:
        if node["state"] in first_row_by_state:
            node.update(results.photos.describe_photo(first_row_by_state[node["state"]]))
        else:
            node["isAbsent"] = True
    return {"nodes": nodes, "edges": edges}


def build_pair_payload(results: RunResults, source: str, target: str) -> Payload:
    """Return the path from state `source` to `target`, and the most distinctive photos of each."""
    groups = []
    for state, other_state in [(source, target), (target, source)]:
        rows = results.rankings.rank_distinctive(state, other_state)[:_DISTINCTIVE_PHOTO_COUNT]
        groups.append({"state": state, "photos": describe_photos(results.photos, rows)})
    return {"route": results.predictor.find_state_path(source, target), "groups": groups}


def _build_nodes(results: RunResults) -> list[Payload]:
    nodes = []
    for state in results.predictor.states:
        typical_row = results.rankings.rank_typical(state)[0]
        coordinates = round_to_list(results.graphs.node_coordinates[state])
        nodes.append(results.photos.describe_photo(typical_row) | {"coordinates": coordinates})
    return nodes


def _build_edges(results: RunResults, graph: nx.Graph) -> list[Payload]:
    """Return one edge for each linked pair of `graph`, in display order, with its directions."""
    edges = {}
    for *endpoints, attributes in graph.edges(data=True):
        source, target = sorted(endpoints, key=results.predictor.states.index)
        edges[source, target] = {
            "source": source,
            "target": target,
            "similarity": round_to_list(attributes["similarity"]),
            "support": attributes.get("support"),
            "isSignificant": attributes.get("significant"),
            "forward": graph.is_directed() and graph.has_edge(source, target),
            "backward": graph.is_directed() and graph.has_edge(target, source),
        }
    return list(edges.values())
