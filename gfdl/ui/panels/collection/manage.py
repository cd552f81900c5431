"""The project selector, and the dialog that renames, exports or deletes a project."""

from functools import partial

import streamlit as st

from gfdl.text import format_count
from gfdl.ui import job_status, session, widgets
from gfdl.ui.messages import format_markdown
from gfdl.workspace.export import (
    EXPORT_SUFFIX,
    PHOTO_SIZE,
    Export,
    validate_exportable,
    write_export,
)
from gfdl.workspace.project import Project


def select_project(project: Project) -> None:
    """Render a select box that switches from `project` to another one, if there is another."""
    repository = session.get_repository()
    label_by_id: dict[str, str] = {}
    for summary in repository.list_projects():
        if summary.is_read_only:
            size_text = "read-only"
        else:
            size_text = _format_megabytes(repository.measure_disk_usage(summary.id))
        label = f"{summary.name} · {format_count(summary.n_photos, 'photo')} · {size_text}"
        if label in label_by_id.values():
            label = f"{label} · {summary.id[:4]}"
        label_by_id[summary.id] = label
    if len(label_by_id) < 2:
        return
    # Streamlit stores the selection by its label, so a changed label needs a new widget key.
    key = session.make_widget_key(f"project {label_by_id[project.id]}")
    st.selectbox(
        "Open collection",
        label_by_id,
        index=list(label_by_id).index(project.id),
        format_func=label_by_id.__getitem__,
        key=key,
        on_change=lambda: session.switch_project(session.get_value(key)),
        label_visibility="collapsed",
        width=380,
    )


@st.dialog("This collection")
def show_manage_dialog(project: Project) -> None:
    """Show a dialog that exports `project` and, unless it is read-only, renames or deletes it."""
    if not project.is_read_only:
        _render_rename_form(project)
    _render_export_controls(project)
    if not project.is_read_only:
        _render_delete_controls(project)


def _render_rename_form(project: Project) -> None:
    with (
        st.form("rename", border=False),
        st.container(horizontal=True, vertical_alignment="bottom"),
    ):
        name = st.text_input("Name", project.name)
        if st.form_submit_button("Rename"):
            project.rename(name)
            st.rerun()


def _render_export_controls(project: Project) -> None:
    export = Export.from_project(project)
    columns = widgets.select_shared_columns(project.snapshot.photos)
    if st.button("Export", icon=":material/archive:"):
        validate_exportable(export)
        write_file = partial(write_export, export, columns=columns)
        job_status.start_file_generation(project.name, EXPORT_SUFFIX, write_file)
        st.rerun()
    st.caption(
        f"One file with the labels, the model and the photos at {PHOTO_SIZE} px, without "
        "their location or camera data. Add it like a zip to open it elsewhere."
    )


def _render_delete_controls(project: Project) -> None:
    repository = session.get_repository()
    with st.popover("Delete", icon=":material/delete:"):
        prompt = format_markdown(t"Delete “{project.name}”, with its uploads, edits and results?")
        st.markdown(prompt)
        if st.button("Delete for good", type="primary"):
            repository.delete(project.id)
            st.rerun()
    project_size = _format_megabytes(repository.measure_disk_usage(project.id))
    total_size = _format_megabytes(repository.measure_disk_usage())
    st.caption(
        f"Frees {project_size} of the {total_size} "
        "that your collections take. Your own folders and files are never touched."
    )


def _format_megabytes(byte_count: int) -> str:
    megabytes = byte_count / 1e6
    if megabytes >= 10:
        return f"{megabytes:,.0f} MB"
    return f"{max(megabytes, 0.1):.1f} MB"
