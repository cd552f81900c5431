"""The parts of the Progress page."""

import pandas as pd
import streamlit as st

from gfdl.analysis.statistics import MIN_OBJECT_COUNT
from gfdl.analysis.timeline import Timeline, find_grouping_columns, is_object_attribute
from gfdl.datasets.labels.time_parsing import DATE_UNIT
from gfdl.runs.predictor import append_columns
from gfdl.runs.results import RunResults
from gfdl.runs.timeline_methods import describe_timeline_methods
from gfdl.ui import components, query_params, widgets
from gfdl.ui.messages import escape_markdown
from gfdl.ui.payloads import player, progress
from gfdl.ui.payloads.common import Payload
from gfdl.ui.photo_dialog import show_photo_dialog
from gfdl.workspace.project import Project

_NO_GROUPING = "Nothing"
_TIME_ORIGINS = {"own": "Each object's first photo", "shared": "One start for all"}
_MAX_OUTLIER_BUTTONS = 5


def render_progress_by_column(project: Project, results: RunResults) -> None:
    """Render progress by state or by another column, for photos that have no times."""
    columns = ["state", *find_grouping_columns(results.photos)]
    column = query_params.render_bound_widget(
        st.selectbox, "by", columns, "state", "Progress by", width=220
    )
    _render_chart(project, results, progress.build_box_chart(results, column, project.palette))
    widgets.render_csv_button(
        "Progress as CSV", f"{project.name} progress", lambda: results.run.table
    )
    st.markdown(
        "**To see how fast things change, give the photos times.** On Collection, open *Change how "
        "it is read*, and mark a column or a part of the file names as the time. Or add a video."
    )


def select_timeline(results: RunResults) -> Timeline:
    """Render the choices of grouping and of time origin, and return their timeline."""
    photos, by, from_first = results.photos, _NO_GROUPING, None
    with st.container(horizontal=True, vertical_alignment="bottom"):
        if columns := find_grouping_columns(photos):
            default = columns[0] if is_object_attribute(photos, columns[0]) else _NO_GROUPING
            by = query_params.render_bound_widget(
                st.selectbox, "by", [*columns, _NO_GROUPING], default, "Group by", width=200
            )
        if photos.table.groupby("object").time.min().nunique() > 1:
            origin = query_params.render_bound_widget(
                st.selectbox,
                "start",
                list(_TIME_ORIGINS),
                "own" if photos.time_unit == DATE_UNIT else "shared",
                "Count time from",
                format_func=_TIME_ORIGINS.get,
                width=240,
            )
            from_first = origin == "own"
    return results.get_timeline(None if by == _NO_GROUPING else by, from_first)


def render_timeline(project: Project, results: RunResults, timeline: Timeline) -> None:
    """Render the conclusion of `timeline`, and its chart."""
    st.markdown(f"**{escape_markdown(timeline.finding())}**")
    name = query_params.get_value("object")
    selected_object = name if name in set(timeline.photos.object) else None
    chart = progress.build_timeline_chart(results, timeline, selected_object)
    _render_chart(project, results, chart)


def render_rates(project: Project, results: RunResults, timeline: Timeline) -> None:
    """Render each group's rate and time to reach a state, if there is a trend, and downloads."""
    state = _render_rate_tables(timeline) if timeline.has_trend else timeline.state_sequence[-1]
    tables = {
        ("Groups", "rates"): lambda: timeline.rates(state),
        ("Objects", "objects"): lambda: timeline.objects,
        ("Photos", "progress"): lambda: _build_photo_table(results, timeline),
    }
    with st.container(horizontal=True):
        if st.button("Methods paragraph", icon=":material/format_quote:"):
            widgets.show_methods_dialog(describe_timeline_methods(results.run, timeline, state))
        for (label, suffix), make_table in tables.items():
            widgets.render_csv_button(f"{label} as CSV", f"{project.name} {suffix}", make_table)


def render_object_series(project: Project, results: RunResults, timeline: Timeline) -> None:
    """Render a choice of object, a button for each outlier, and the chosen object's photos."""
    objects = timeline.objects.drop_duplicates("object")
    names = objects.object.tolist()
    st.subheader("One object", anchor=False)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        name = names[0]
        if len(names) > 1:
            name = query_params.render_bound_widget(
                st.selectbox, "object", names, name, "The oddest come first", width=240
            )
        for outlier in objects[objects.verdict != ""][:_MAX_OUTLIER_BUTTONS].itertuples():
            st.button(
                escape_markdown(f"{outlier.object} {outlier.verdict}"),
                on_click=query_params.set_values,
                kwargs={"object": outlier.object},
            )
    photos = progress.select_series_rows(timeline, name)
    captions = [f"{time:.3g}" for time in photos.time]
    payload = player.build_series_payload(results, photos.index.tolist(), captions)
    components.mount("player", project, "series", **payload, paused=True)
    caption = (
        f"Under each photo: its {progress.format_time_title(timeline).lower()}. Progress is t."
    )
    if timeline.by:
        caption += f" It is in the group “{photos.group.iloc[0]}”."
    st.caption(escape_markdown(caption))


def _render_rate_tables(timeline: Timeline) -> str:
    """Render the tables of rates and of pairs of groups, and return the chosen state to reach."""
    with st.container(horizontal=True, vertical_alignment="bottom"):
        st.subheader("How fast", anchor=False, width="stretch")
        states = timeline.state_sequence[1:]
        state = query_params.render_bound_widget(
            st.selectbox, "reach", states, states[-1], "State to reach", width=200
        )
    widgets.render_table(progress.format_rates_table(timeline, state))
    caption = (
        f"A rate covers only the stretch in which an object changes. “{state}” is reached at a "
        f"progress of {timeline.compute_threshold(state):.2f}. That time is a median, in which "
        "objects that do not arrive count for as long as they were seen. In brackets, 95% "
        f"intervals, which take {MIN_OBJECT_COUNT} objects."
    )
    st.caption(escape_markdown(caption))
    if timeline.pairs.p_value.count() > 1:
        with st.expander("Which groups differ in rate"):
            widgets.render_table(progress.format_pairs_table(timeline))
    return state


def _build_photo_table(results: RunResults, timeline: Timeline) -> pd.DataFrame:
    """Return the results of the photos in `timeline`, with their elapsed time and its unit."""
    table = results.run.table.loc[timeline.photos.index]
    times = timeline.photos.assign(time_unit=timeline.unit)
    columns = {"elapsed": times.time.to_numpy(), "time_unit": times.time_unit.to_numpy()}
    return append_columns(table, columns)


def _render_chart(project: Project, results: RunResults, chart: Payload) -> None:
    """Render `chart`, and open the photo of a clicked point."""
    if (row := components.render_chart(project, chart)) is not None:
        show_photo_dialog(project, results.photos.ids[row])
