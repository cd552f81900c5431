"""The panels of the Graph page."""

from collections.abc import Callable

import numpy as np
import pandas as pd
import streamlit as st

from gfdl.runs.results import RunResults
from gfdl.ui import components, query_params, widgets
from gfdl.ui.messages import format_markdown
from gfdl.ui.payloads import charts, graph
from gfdl.ui.photo_dialog import show_photo_dialog
from gfdl.workspace.project import Project

# An object has a graph if at least `_MIN_STATE_COUNT` states have this many photos of it each.
_MIN_PHOTOS_PER_STATE = 3
_MIN_STATE_COUNT = 3


def select_neighbor_count(results: RunResults) -> int | None:
    """Return the selected k for the k-NN graph of `results`, or None for the spanning tree."""
    state_count = len(results.predictor.states)
    count_by_label: dict[str, int | None] = {"Nearest": 1}
    count_by_label |= {f"{count} nearest": count for count in (2, 3) if count < state_count}
    count_by_label["Spanning tree"] = None
    selected_label = query_params.render_bound_widget(
        st.segmented_control,
        "links",
        list(count_by_label),
        "Nearest",
        "Links",
        required=True,
        label_visibility="collapsed",
    )
    return count_by_label[selected_label]


def select_object(results: RunResults) -> str | None:
    """Return the selected object of `results`, among those with enough photos for a graph."""
    photo_counts = results.photos.table.groupby(["object", "state"]).size()
    state_counts = (photo_counts >= _MIN_PHOTOS_PER_STATE).groupby(level="object").sum()
    object_names = [
        name for name in results.photos.objects if state_counts.get(name, 0) >= _MIN_STATE_COUNT
    ]
    if len(object_names) < 2:
        return None
    label = "Compare with one object"
    selected_name = query_params.render_bound_widget(
        st.selectbox,
        "object",
        ["", *object_names],
        "",
        label,
        label_visibility="collapsed",
        width=260,
        format_func=lambda name: name or label,
    )
    return selected_name or None


def render_object_graph(
    project: Project, results: RunResults, neighbor_count: int | None, object_name: str
) -> None:
    """Render the state graph of the photos of `object_name` in `results` of `project`.

    Each state links to its `neighbor_count` nearest states. None selects the spanning tree.
    """
    payload = graph.build_object_graph_payload(results, neighbor_count, object_name)
    components.mount("graph", project, "object graph", **payload, standalone=True)
    edge_count = len(payload["edges"])
    shared_count = sum(edge["shared"] for edge in payload["edges"])
    caption = format_markdown(
        t"From the photos of “{object_name}” alone. {shared_count} of its {edge_count} links are "
        t"in the graph of all objects too; any others are dashed. None is tested against "
        t"chance. States it lacks are faded."
    )
    st.caption(caption)


def render_pair_panel(
    project: Project, results: RunResults, source: str, target: str, on_close: Callable[[], None]
) -> None:
    """Render photos and principal angles of states `source` and `target` in `results` of `project`.

    The Close button calls `on_close`.
    """
    with st.container(horizontal=True, vertical_alignment="center"):
        st.subheader(format_markdown(t"{source} to {target}"), anchor=False, width="stretch")
        if st.button("Watch", type="primary", icon=":material/play_arrow:"):
            widgets.open_transition_page(source, target)
        st.button("Close", on_click=on_close)
    payload = graph.build_pair_payload(results, source, target)
    clicked_row = components.mount("pair", project, "pair", **payload)
    angles = results.graphs.compute_angles(source, target)
    components.render_chart(project, charts.build_angles_chart(angles))
    st.caption(
        "A low bar is a direction that both states share. The geodesic is "
        f"{np.linalg.norm(angles):.2f} radians long."
    )
    if clicked_row is not None:
        show_photo_dialog(project, results.photos.ids[clicked_row])


def render_similarity_matrix(project: Project, results: RunResults, on_click: Callable) -> None:
    """Render the state similarities in `results` of `project`. `on_click` gets a clicked pair."""
    is_too_large = len(results.predictor.states) > components.MAX_MATRIX_STATES
    if is_too_large and not st.toggle("Show how alike all states are"):
        return
    st.subheader("How alike the states are", anchor=False)
    similarity = results.graphs.build_similarity_table()
    format_cell = f"{{:.{_choose_decimal_count(similarity)}f}}".format
    cell_texts = (100 * similarity).map(format_cell, na_action="ignore").fillna("")

    min_similarity = similarity.min(axis=None)
    max_similarity = similarity.max(axis=None)
    # The lower bound keeps intensities low when the range is small relative to the values.
    scale = max(max_similarity - min_similarity, min_similarity / 2, 1e-9)
    intensities = 0.08 + 0.92 * (similarity - min_similarity) / scale
    components.render_matrix(project, cell_texts, intensities, "overlap, %", "similarity", on_click)
    st.caption("Overlaps are always small. What matters is which is largest in each row.")


def _choose_decimal_count(similarity: pd.DataFrame) -> int:
    """Return the decimals (1 to 3) that separate each row's two largest percentages."""
    margins = similarity.apply(lambda row: -row.nlargest(2).diff().iloc[-1], axis=1)
    min_margin = margins.min() * 100  # NaN with two states, where a row has one value.
    for decimal_count in (1, 2):
        if np.isnan(min_margin) or min_margin > 10.0**-decimal_count:
            return decimal_count
    return 3
