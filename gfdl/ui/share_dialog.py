"""The Share button, and its dialog for the HTML export."""

from functools import partial

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from gfdl.animation.views import VIEWS, list_views
from gfdl.runs.results import RunResults
from gfdl.ui import html_export, job_status, query_params, session, widgets
from gfdl.workspace.project import Project

_MAX_TRANSITIONS = 12


def render_results_heading(title: str) -> DeltaGenerator:
    """Render the page `title` with a Share button. Returns the container, for further buttons."""
    project = session.get_project()
    container = widgets.render_heading(title, project)
    if project.snapshot.results and container.button("Share", icon=":material/ios_share:"):
        _render_dialog(project)
    return container


@st.dialog("Share")
def _render_dialog(project: Project) -> None:
    snapshot = project.snapshot
    assert snapshot.results
    if snapshot.is_outdated:
        st.markdown("Train again first, so that the page shows your latest changes.")
        return
    st.markdown(
        "One web page with the map, the graph and these transitions. It opens in any browser, with "
        "no network. It holds small copies of the photos, and their file names."
    )
    geodesic_params = query_params.get_last_values("geodesic")
    pairs = _select_transitions(snapshot.results, geodesic_params)
    view = _select_view(snapshot.results, pairs, geodesic_params.get("view"))
    columns = widgets.select_shared_columns(snapshot.photos)
    if st.button("Make the page", type="primary"):
        write_page = partial(html_export.write_page, project, pairs, view, columns)
        job_status.start_file_generation(project.name, ".html", write_page)
        st.rerun()


def _select_view(
    results: RunResults, pairs: list[html_export.StatePair], last_view: str | None
) -> str:
    """Return the selected view, of those that can work for any of `pairs`."""
    transitions = [html_export.get_default_transition(results, *pair) for pair in pairs]
    view_lists = [list_views(transition) for transition in transitions]
    options = [view for view in VIEWS if any(view in views for views in view_lists)] or ["real"]
    view = st.segmented_control(
        "Frames",
        options,
        default=last_view if last_view in options else "real",
        format_func=VIEWS.__getitem__,
        required=True,
    )
    if not all(view in views for views in view_lists):
        st.caption(f"Where {VIEWS[view]} cannot work, the page shows real photos.")
    return view


def _select_transitions(
    results: RunResults, geodesic_params: dict[str, str]
) -> list[html_export.StatePair]:
    """Return the selected pairs. The default is the pair in `geodesic_params`, if it is valid."""
    pairs = html_export.suggest_transitions(results)
    predictor = results.predictor
    last_pair = predictor.complete_pair(geodesic_params.get("from"), geodesic_params.get("to"))
    if set(last_pair) <= set(predictor.states):
        pairs = [last_pair, *pairs]
    pairs_by_label = {" → ".join(pair): pair for pair in pairs}
    labels = list(pairs_by_label)
    selected_labels = st.multiselect(
        "Transitions", labels, labels[:1], max_selections=_MAX_TRANSITIONS
    )
    return [pairs_by_label[label] for label in selected_labels]
