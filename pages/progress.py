"""The Progress page: each photo's sequence position, against time or by a column."""

import streamlit as st

from gfdl.ui import page_guards, session, widgets
from gfdl.ui.panels import progress

widgets.render_heading("Progress", session.get_project())
project, results = page_guards.require_results(
    "How far along each photo is, judged from the picture alone. Point at a dot to see its photo."
)
if not results.photos.has_time:
    progress.render_progress_by_column(project, results)
    st.stop()

timeline = progress.select_timeline(results)
progress.render_timeline(project, results, timeline)
progress.render_rates(project, results, timeline)
progress.render_object_series(project, results, timeline)
