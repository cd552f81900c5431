"""The controls of the Geodesic page. Query parameters hold their values across reloads."""

from collections.abc import Callable
from functools import partial

import streamlit as st

from gfdl.animation import views
from gfdl.animation.encoding import FORMATS
from gfdl.animation.external_photo import ExternalPhoto
from gfdl.animation.transition import Transition
from gfdl.datasets.collection import Collection
from gfdl.runs.predictor import Predictor
from gfdl.runs.results import RunResults
from gfdl.ui import components, playback, query_params, session, widgets
from gfdl.ui.messages import format_markdown
from gfdl.ui.payloads import player
from gfdl.ui.payloads.common import describe_photos
from gfdl.ui.photo_dialog import request_external_photos
from gfdl.workspace.project import Project

_MAX_START_PHOTOS = 400
_MAX_OTHER_STATES = 7  # Listed after the likeliest.
_EXTERNAL_PHOTO_PREFIX = "own-"  # In the `photo` query parameter.
_EXTERNAL_PHOTO_COUNT_KEY = "external photo count"
_HEATMAP_KEY = "heatmap"
_FORMAT_LABELS = {"gif": "GIF", "webp": "WebP", "mp4": "MP4", "png": "Film strip (PNG)"}


def select_state_pair(predictor: Predictor) -> tuple[str, str]:
    """Return the source and the target that the user selects among the states of `predictor`."""
    # A change resets `view`, because the suggested view depends on the pair.
    default_source = predictor.end_states[0]
    source = query_params.render_bound_widget(
        _render_source_selector, "from", predictor.states, default_source, "From", ["view"]
    )
    if query_params.get_value("to") == source:
        query_params.set_values(to=None)
    target_options = [state for state in predictor.states if state != source]
    default_target = predictor.get_default_target(source)
    target = query_params.render_bound_widget(
        st.selectbox, "to", target_options, default_target, "To", ["view"], width=150
    )
    return source, target


def select_view(transition: Transition) -> str:
    """Return the selected view, of those that can work for `transition`."""
    labels = {view: views.VIEWS[view] for view in views.list_views(transition)}
    if query_params.get_value("view") in views.VIEWS.keys() - labels.keys():
        query_params.set_values(view=None)  # The page's caption gives the reason.
    return _select_option("view", labels, views.suggest_view(transition))


def select_via_graph(predictor: Predictor, source: str, target: str) -> bool:
    """Return whether the path from `source` to `target` follows the state graph of `predictor`."""
    if len(predictor.find_state_path(source, target)) < 3 or predictor.estimator.smooth:
        return False
    labels = {"straight": "Straight", "through": "Via graph"}
    tooltip = "One geodesic from end to end, or one for each step of the state graph between them."
    return _select_option("path", labels, "straight", tooltip) == "through"


def select_heatmap() -> bool:
    """Return whether the heatmap is enabled, by a toggle bound to the `parts` query parameter."""

    def update_query_parameter() -> None:
        query_params.set_values(parts="on" if session.get_value(_HEATMAP_KEY) else None)

    session.set_value(_HEATMAP_KEY, query_params.get_value("parts") == "on")
    return st.toggle(
        "Parts",
        key=_HEATMAP_KEY,
        help="Colour the object's parts from early (purple) to late (yellow).",
        on_change=update_query_parameter,
    )


def request_start_photos(results: RunResults) -> list[ExternalPhoto]:
    """Return the uploaded photos, scored with `results`. A new upload becomes the start photo."""

    def select_first_upload() -> None:
        query_params.set_values(photo=f"{_EXTERNAL_PHOTO_PREFIX}1")

    return request_external_photos(results, "Start from a photo of your own", select_first_upload)


def select_start_photo(
    project: Project, results: RunResults, rows: list[int], external_photos: list[ExternalPhoto]
) -> int | ExternalPhoto:
    """Return the selected start photo: one of `external_photos`, or one of `rows` of `results`.

    The `photo` query parameter holds the id of a photo of `project`, or the 1-based number of an
    external photo. In the picker component, external photo n has row -n.
    """
    photos = results.photos
    external_count = len(external_photos)
    row_by_value = {
        f"{_EXTERNAL_PHOTO_PREFIX}{number}": -number for number in range(1, external_count + 1)
    }
    row_by_value |= dict(zip(map(str, photos.ids[rows]), rows, strict=True))

    previous_count = session.get_value(_EXTERNAL_PHOTO_COUNT_KEY) or 0
    if external_count < previous_count:
        query_params.set_values(photo=None)  # A removal renumbers the external photos.
    session.set_value(_EXTERNAL_PHOTO_COUNT_KEY, external_count)

    default_value = str(photos.ids[rows[0]])
    selected_value = query_params.get_valid_value("photo", list(row_by_value), default_value)
    start_row = row_by_value[selected_value]
    visible_rows = rows[:_MAX_START_PHOTOS]
    if start_row >= 0 and start_row not in visible_rows:
        visible_rows.append(start_row)

    def set_start_row(row: int) -> None:
        value = photos.ids[row] if row >= 0 else f"{_EXTERNAL_PHOTO_PREFIX}{-row}"
        query_params.set_values(photo=value)

    entries = player.describe_external_photos(external_photos)
    entries += describe_photos(photos, visible_rows)
    components.mount(
        "picker", project, "start", set_start_row, photos=entries, selectedRow=start_row
    )
    return start_row if start_row >= 0 else external_photos[-start_row - 1]


def select_anchor_object(photos: Collection, start: int | ExternalPhoto) -> str | None:
    """Return the object of `photos` that an external `start` follows, or None for the nearest."""
    if not isinstance(start, ExternalPhoto) or len(photos.objects) < 2:
        return None
    return st.selectbox(
        "Changes like",
        photos.objects,
        index=None,
        format_func="Changes like {}".format,
        placeholder="Changes like the nearest object",
        label_visibility="collapsed",
        width=280,
    )


def render_export_menu(transition: Transition, view: str) -> None:
    """Render a popover that downloads `view` of `transition` in each of `FORMATS`."""
    file_stem = f"{transition.states[0]} to {transition.states[-1]} {view}"
    export_animation = playback.make_exporter(transition, view)
    popover = st.popover("Export", icon=":material/download:", key="export", on_change="rerun")
    if not popover.open:
        return
    with popover:
        for file_format in FORMATS:
            label = _FORMAT_LABELS[file_format]
            encode = partial(export_animation, file_format)
            widgets.render_download_button(label, file_stem, f".{file_format}", encode)


def render_prediction(transition: Transition) -> None:
    """Render the likeliest state, probabilities and progress of an external start photo."""
    if not isinstance(transition.start, ExternalPhoto):
        return
    result = transition.score_external_photos([transition.start]).iloc[0]
    probabilities = {state: result[f"p_{state}"] for state in transition.predictor.states}
    other_states = sorted(probabilities, key=probabilities.__getitem__, reverse=True)
    other_states.remove(result.predicted)
    parts = [format_markdown(t"Your photo is **{result.predicted}** ({result.confidence:.0%})")]
    for state in other_states[:_MAX_OTHER_STATES]:
        parts.append(format_markdown(t":gray[{state} {probabilities[state]:.0%}]"))
    parts.append(f"progress **{result.progress:.2f}**")
    unfamiliar_mark = " :orange-badge[Unfamiliar]" if result.unfamiliar else ""
    st.markdown(" · ".join(parts) + unfamiliar_mark)


def _render_source_selector(
    label: str, options: list[str], key: str, on_change: Callable[[], None]
) -> None:
    """Render a selectbox whose change also resets the start photo, unless that is external."""

    def handle_change() -> None:
        on_change()
        if not (query_params.get_value("photo") or "").startswith(_EXTERNAL_PHOTO_PREFIX):
            query_params.set_values(photo=None)

    st.selectbox(label, options, key=key, on_change=handle_change, width=150)


def _select_option(
    parameter_name: str, labels: dict[str, str], default: str, tooltip: str | None = None
) -> str:
    """Return the selected key of `labels`, bound to the query parameter `parameter_name`."""
    return query_params.render_bound_widget(
        st.segmented_control,
        parameter_name,
        list(labels),
        default,
        parameter_name.title(),
        format_func=labels.__getitem__,
        required=True,
        help=tooltip,
    )
