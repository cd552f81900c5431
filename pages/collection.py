"""The Collection page: add photos, and inspect and edit their labels."""

import streamlit as st

from gfdl.ui import job_status, label_editor, page_guards, query_params, session
from gfdl.ui.messages import escape_markdown, format_markdown, show_error
from gfdl.ui.panels.collection import load_options, manage
from gfdl.ui.panels.collection.upload import render_upload_tabs
from gfdl.ui.photo_dialog import show_photo_dialog
from gfdl.workspace import tasks
from gfdl.workspace.repository import SAMPLE_ID


def render_navigation_button(label: str, page: str, is_primary: bool = True) -> None:
    """Render a button with the text `label` that opens `page`, highlighted if `is_primary`."""
    if st.button(
        label,
        type="primary" if is_primary else "secondary",
        icon=":material/arrow_forward:",
        icon_position="right",
    ):
        st.switch_page(page)


project = session.get_project()
with st.container(horizontal=True, vertical_alignment="bottom"):
    st.title("Collection", anchor=False, width="stretch")
    manage.select_project(project)
    if st.button("Manage", icon=":material/settings:"):
        manage.show_manage_dialog(project)

project = page_guards.require_project()
if project.worker.job and project.worker.is_busy:
    job_status.render_job_progress(project.worker.job, not project.is_read_only)

is_expanded = project.id == SAMPLE_ID or query_params.get_value("add") is not None
upload_expander = st.container(key=session.make_widget_key("upload-container")).expander(
    "Add your photos",
    is_expanded,
    icon=":material/add_photo_alternate:",
    key=session.make_widget_key("upload-expander"),
    on_change="rerun",
)
if upload_expander.open:
    with upload_expander:
        render_upload_tabs(project)
snapshot = project.snapshot
photos = snapshot.photos

with st.container(horizontal=True, vertical_alignment="center"):
    with st.container(gap=None):
        st.header(escape_markdown(project.name), anchor=False)
        st.markdown(format_markdown(t"{photos.summarize()}. {project.note}"))
        st.caption(escape_markdown(photos.reading))
    label_editor.render_undo_button(project)
    validation_error = tasks.find_validation_error(project)
    if snapshot.results and not snapshot.is_outdated:
        render_navigation_button("Explore the map", "pages/map.py", is_primary=False)
    elif not photos.states and not photos.has_time:
        render_navigation_button("Next: find states", "pages/discover.py")
    elif not validation_error:
        render_navigation_button("Next: train", "pages/train.py")

with st.container(gap="small"):
    load_options.render_ambiguities(project)
    is_ambiguous = any(source.ambiguity for source in photos.sources)
    if validation_error and photos.states and not is_ambiguous:
        show_error(validation_error)
    label_editor.render_skipped_files(project)
    label_editor.render_unlabeled_photos(photos)
    label_editor.render_conflicts(photos)
    load_options.render_options_editor(project)
    label_editor.render_state_editor(project)
    label_editor.render_excluded_photos(project)
clicked_row = label_editor.render_photos_by_state(project)
if clicked_row is not None:
    show_photo_dialog(project, photos.ids[clicked_row])
