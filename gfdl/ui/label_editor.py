"""Label edits: the actions that apply them, and the widgets that offer them."""

from collections.abc import Callable
from copy import replace
from functools import partial
from typing import Any

import numpy as np
import streamlit as st
from numpy.typing import ArrayLike

from gfdl.datasets.collection import Collection
from gfdl.datasets.edits import Edits
from gfdl.text import format_count
from gfdl.ui import components, session, widgets
from gfdl.ui.messages import escape_markdown, format_html, format_markdown, show_errors_as_toast
from gfdl.workspace.project import Project

_MAX_FORM_STATES = 24
_MAX_FORM_THUMBNAILS = 14
_UNLABELED = ""  # The state name that stands for photos with no state.

type _SubmitAction = tuple[str, Callable[[], None]]  # A button's label and its callback.


@show_errors_as_toast()
def apply_edit(title: str, change: Callable[[Edits], Edits], toast_message: str = "") -> None:
    """Apply `change` to the open project as the undo step `title`, and show `toast_message`."""
    session.get_writable_project().edit(title, change)
    if toast_message:
        st.toast(escape_markdown(toast_message), duration=2)


def relabel(ids: ArrayLike, states: ArrayLike) -> None:
    """Label the photos with `ids` as `states`: one name for all, or one for each."""
    state_clause = f" as “{states}”" if isinstance(states, str) and states else ""
    message = f"Relabelled {format_count(np.size(ids), 'photo')}{state_clause}."
    apply_edit("relabel", partial(Edits.relabel, ids=ids, states=states), message)


def exclude_photos(ids: ArrayLike) -> None:
    """Exclude the photos with `ids` from the open project."""
    message = f"Left out {format_count(np.size(ids), 'photo')}."
    apply_edit("leave out", partial(Edits.exclude, ids=ids), message)


def restore_photos(ids: ArrayLike) -> None:
    """Include the excluded photos with `ids` again."""
    message = f"Brought back {format_count(np.size(ids), 'photo')}."
    apply_edit("bring back", partial(Edits.exclude, ids=ids, is_excluded=False), message)


def apply_label_action(request: dict[str, Any]) -> None:
    """Apply a component's `request["action"]` to `request["ids"]`; ignore non-label actions."""
    match request["action"]:
        case "relabel":
            relabel(request["ids"], request["state"])
        case "exclude":
            exclude_photos(request["ids"])
        case "include":
            restore_photos(request["ids"])
        case "confirm":
            apply_edit("keep", partial(Edits.confirm, ids=request["ids"]))
        case "unconfirm":
            apply_edit("keep", partial(Edits.confirm, ids=request["ids"], is_confirmed=False))


def render_undo_button(project: Project) -> None:
    """Render a button that reverts the last step of `project`, if there is one."""
    if undo_title := project.undo_title:
        label = format_markdown(t"Undo: {undo_title}")
        undo_step = show_errors_as_toast()(project.undo)
        st.button(label, icon=":material/undo:", on_click=undo_step, key="undo")


def render_skipped_files(project: Project) -> None:
    """List the skipped files of `project`. A visitor sees only those of their own uploads."""
    photos = project.snapshot.photos
    if not session.is_owner():
        uploads = [source for source in photos.sources if source.path.parent == project.directory]
        photos = replace(photos, sources=[] if project.is_read_only else uploads)
    widgets.render_skipped_files(photos)


def render_unlabeled_photos(photos: Collection) -> None:
    """List the `photos` that have no state, each with the reason."""
    if photo_count := len(photos.unlabelled):
        verb = "has" if photo_count == 1 else "have"
        label = f"{format_count(photo_count, 'photo')} {verb} no state"
        widgets.render_file_reasons(label, photos.unlabelled)


def render_excluded_photos(project: Project) -> None:
    """Render an expander with the excluded photos of `project`, in which a click restores one."""
    collection = project.snapshot.edited_collection
    provenance = collection.provenance
    rows = np.flatnonzero(provenance.is_excluded & ~provenance.is_missing)
    if not len(rows):
        return
    expander = st.expander(
        "Photos that you left out", icon=":material/hide_image:", key="excluded", on_change="rerun"
    )
    if not expander.open:
        return
    with expander:
        st.caption("Click one to bring it back.")
        (section,) = components.build_grid_sections(collection, {"": rows.tolist()})
        components.mount(
            "grid",
            project,
            "excluded_grid",
            lambda row: restore_photos([collection.ids[row]]),
            groups=[section | {"title": "Left out"}],
            overflowMessage="Bring these back to see the rest",
        )
        st.button("Bring them all back", on_click=restore_photos, args=[collection.ids[rows]])


def render_conflicts(photos: Collection) -> None:
    """List the identical `photos` that are labeled with different states."""
    conflicts = photos.conflicts
    photo_count = conflicts.digest.nunique()
    if not photo_count:
        return
    verb = "is" if photo_count == 1 else "are"
    label = f"{format_count(photo_count, 'photo')} {verb} under more than one state"
    with st.expander(label, icon=":material/warning:"):
        column_titles = {"path": "File", "state": "State"}
        st.dataframe(conflicts[list(column_titles)], hide_index=True, column_config=column_titles)
        st.button("Leave these out", on_click=exclude_photos, args=[photos.ids[conflicts.index]])


def render_state_editor(project: Project) -> None:
    """Render an expander to rename, merge, order and exclude the states of `project`."""
    expander = st.expander(
        "Rename, merge, order or leave out states",
        icon=":material/edit:",
        key=session.make_widget_key("state_editor"),
        on_change="rerun",
    )
    if not expander.open:
        return
    with expander:
        render_order_control(project)
        render_state_form(project)
        st.button("Reset to the labels as read", on_click=apply_edit, args=("reset", Edits.reset))


def render_order_control(project: Project) -> None:
    """Render the control for the order of the states of `project`, if it has several."""
    snapshot = project.snapshot
    photos = snapshot.photos
    if len(photos.states) < 2:
        return
    default_order = photos.states
    if snapshot.results and not snapshot.is_outdated:
        default_order = snapshot.results.predictor.state_sequence
    order = [state for state in photos.order if state in photos.states] or default_order
    key = session.make_widget_key(f"state_order_{project.version}")

    def set_order(states: list[str]) -> None:
        if len(states) > 1:
            apply_edit("order the states", partial(Edits.set_order, states=states))

    with st.container(horizontal=True, vertical_alignment="bottom"):
        hint = "Remove a state and add it again to put it last. One that is left off stands apart."
        st.multiselect(
            "Order of the change",
            photos.states,
            order,
            key=key,
            help=hint,
            on_change=lambda: set_order(session.get_value(key)),
        )
        st.button("Reverse", icon=":material/swap_horiz:", on_click=set_order, args=[order[::-1]])


def render_state_form(project: Project, next_action: _SubmitAction | None = None) -> None:
    """Render a form to rename or exclude each state of `project`, beside its thumbnails.

    `next_action` adds a second submit button: its label, and a callback for after the edit.
    """
    photos = project.snapshot.photos
    states = _select_form_states(photos)
    form_key = session.make_widget_key(f"state_form_{project.id}_{hash(tuple(states))}")
    name_keys = {state: f"name_{state}_{form_key}" for state in states}
    exclude_keys = {state: f"exclude_{state}_{form_key}" for state in states}

    def submit_form(on_submitted: Callable[[], None] = lambda: None) -> None:
        new_names = {state: session.get_value(name_keys[state]) for state in states}
        excluded_states = [state for state in states if session.get_value(exclude_keys[state])]
        _apply_state_changes(photos, new_names, excluded_states)
        on_submitted()

    with st.form(form_key, border=False, clear_on_submit=True):
        with st.container(horizontal=True, vertical_alignment="center"):
            st.form_submit_button(
                "Apply", type="secondary" if next_action else "primary", on_click=submit_form
            )
            if next_action:
                label, callback = next_action
                st.form_submit_button(label, type="primary", on_click=submit_form, args=[callback])
            st.caption("Give two states one name to merge them. Your files are not changed.")
        for state in states:
            rows = photos.get_state_rows(state)
            photo_count = format_count(len(rows), "photo")
            label = format_markdown(t"{state or 'Unlabelled'} · {photo_count}")
            with st.container(horizontal=True, vertical_alignment="bottom"):
                st.text_input(label, state, key=name_keys[state], width=210)
                st.checkbox("Leave out", key=exclude_keys[state])
                _render_thumbnails(project.id, photos, rows[:_MAX_FORM_THUMBNAILS])


def render_photos_by_state(project: Project) -> int | None:
    """Render the photos of `project` grouped by state. Returns the clicked row."""
    snapshot = project.snapshot
    photos = snapshot.photos
    states = photos.states
    if snapshot.results and not snapshot.is_outdated:
        states = snapshot.results.predictor.states
    rows_by_state = {
        state: rows for state in [*states, _UNLABELED] if (rows := photos.get_state_rows(state))
    }
    return components.render_photo_grid(project, photos, rows_by_state, "grid")


def _select_form_states(photos: Collection) -> list[str]:
    """Return the states of `photos` in the user's order, with a filter if there are too many."""
    states = [*photos.states, _UNLABELED] if photos.get_state_rows(None) else photos.states
    states = sorted(states, key=lambda state: [*photos.order, state].index(state))
    if len(states) <= _MAX_FORM_STATES:
        return states
    selected_states = st.multiselect(
        "States to change", states, format_func=lambda state: state or "Unlabelled"
    )
    return selected_states or states[:_MAX_FORM_STATES]


def _apply_state_changes(
    photos: Collection, new_names: dict[str, str], excluded_states: list[str]
) -> None:
    """Rename states to `new_names` and exclude `excluded_states`, as one undo step."""
    excluded_ids = photos.ids[photos.table.state.fillna(_UNLABELED).isin(excluded_states)]
    unlabeled_ids = photos.ids[photos.get_state_rows(None)]
    name_for_unlabeled = new_names.get(_UNLABELED)
    renames = {state: name for state, name in new_names.items() if state != _UNLABELED}

    def change_states(edits: Edits) -> Edits:
        edits = edits.exclude(excluded_ids).rename_states(renames)
        return edits.relabel(unlabeled_ids, name_for_unlabeled) if name_for_unlabeled else edits

    has_renames = any(name != state for state, name in renames.items())
    if excluded_states or name_for_unlabeled or has_renames:
        apply_edit("change states", change_states)


def _render_thumbnails(project_id: str, photos: Collection, rows: list[int]) -> None:
    """Render `rows` as static HTML, because a form suppresses a component's click events."""
    images_html = "".join(
        format_html(t'<img alt="" loading="lazy" src="/photos/{project_id}/{digest}/small">')
        for digest in photos.table.digest.iloc[rows]
    )
    st.html(f'<div class="gfdl-strip">{images_html}</div>')
