"""The Graph page: the nearest-neighbor graph of the states, and their pairwise similarity."""

from functools import partial
from typing import Any

import streamlit as st

from gfdl.runs import result_files
from gfdl.ui import components, page_guards, query_params, share_dialog, widgets
from gfdl.ui.panels.graph import (
    render_object_graph,
    render_pair_panel,
    render_similarity_matrix,
    select_neighbor_count,
    select_object,
)
from gfdl.ui.payloads.graph import build_graph_payload


def set_state_pair(state_pair: list[str] | list[None]) -> None:
    """Store the two states of `state_pair` in the query parameters. None removes one."""
    query_params.set_values(first=state_pair[0], second=state_pair[1])


def handle_graph_click(event: dict[str, Any]) -> None:
    """Select the pair of states in `event`, if it has one."""
    if "pair" in event:
        set_state_pair(event["pair"])


share_dialog.render_results_heading("Graph")
project, results = page_guards.require_results(
    "Each state points to its nearest. Click a link to watch the change, or two states "
    "to compare them."
)
source = query_params.get_valid_value("first", results.predictor.states, "")
target = query_params.get_valid_value("second", results.predictor.states, "")
has_state_pair = bool(source and target and source != target)

with st.container(horizontal=True, vertical_alignment="center"):
    neighbor_count = select_neighbor_count(results)
    object_name = select_object(results)

column_widths = [1, 1] if object_name else [4, 3]
graph_column, detail_column = widgets.create_result_columns(results, column_widths)
with graph_column:
    with st.spinner("Resampling the photos"):
        payload = build_graph_payload(results, neighbor_count)
    state_path = results.predictor.find_state_path(source, target) if has_state_pair else []
    click_event = components.mount(
        "graph", project, "graph", handle_graph_click, **payload, route=state_path
    )
    st.caption(
        "A solid link joins states that are more alike than unrelated ones would be; its number is "
        "how often it survives resampling. A dotted link with a “?” may be chance, or have too few "
        "objects to tell. Closer states have a shorter geodesic. Arrows show likeness, not time."
    )
with detail_column:
    if object_name:
        render_object_graph(project, results, neighbor_count, object_name)
    elif has_state_pair:
        render_pair_panel(project, results, source, target, lambda: set_state_pair([None, None]))
    else:
        render_similarity_matrix(project, results, set_state_pair)
if click_event and "play" in click_event:
    widgets.open_transition_page(*click_event["play"])

widgets.render_formula(
    "A state is the subspace that its atoms span, with an orthonormal basis $P$. Two states "
    r"overlap by the mean squared cosine of their $d$ principal angles $\theta_k$, and the "
    r"geodesic between them has length $\|\theta\|$:",
    r"\frac{1}{d} \sum_k \cos^2 \theta_k = \frac{1}{d} \|P_1^\top P_2\|_F^2",
)
widgets.render_download_button(
    "Graph as GraphML",
    f"{project.name} state graph",
    ".graphml",
    partial(result_files.encode_graphml, results.run),
)
