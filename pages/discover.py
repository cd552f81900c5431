"""The Discover page: detect label errors, suggest labels, or cluster photos into states."""

import streamlit as st

from gfdl.ui import label_editor, query_params, session, widgets
from gfdl.ui.panels import discover
from gfdl.workspace.tasks import find_unnamed_photos

TASK_RENDERERS = {
    "Check labels": discover.render_label_check,
    "Suggest labels": discover.render_label_suggestions,
    "Find states": discover.render_state_discovery,
}

project = session.get_project()
with widgets.render_heading("Discover", project):
    label_editor.render_undo_button(project)

snapshot = project.snapshot
has_unlabeled_photos = bool(snapshot.photos.get_state_rows(None))
needs_state_names = find_unnamed_photos(project).any() and not (
    snapshot.results or has_unlabeled_photos
)
if not snapshot.photos.states or needs_state_names:
    default_task = "Find states"
elif has_unlabeled_photos:
    default_task = "Suggest labels"
else:
    default_task = "Check labels"
task = query_params.render_bound_widget(
    st.segmented_control,
    "task",
    list(TASK_RENDERERS),
    session.get_project_state("default task", default_task),
    "Task",
    required=True,
    label_visibility="collapsed",
)
TASK_RENDERERS[task]()
