"""The Train page: start a training run, and show its held-out evaluation."""

from functools import partial

import streamlit as st

from gfdl.ui import job_status, label_editor, page_guards, session, widgets
from gfdl.ui.messages import format_markdown, show_error
from gfdl.ui.panels.train import focus, scores, settings
from gfdl.workspace import tasks

widgets.render_heading("Train", session.get_project())
project = page_guards.require_project()
job = project.worker.job
if job and project.worker.is_busy:
    render_preview = partial(scores.render_training_preview, project)
    job_status.render_job_progress(job, not project.is_read_only, render_preview)
    st.stop()

snapshot = project.snapshot
photos = snapshot.photos
results = snapshot.results
is_up_to_date = results is not None and not snapshot.is_outdated
with st.container(key="notices-of-chance"):
    page_guards.show_chance_warning(results)
goal = "Learn what each state looks like" if photos.states else "Find the stages of a change"
st.markdown(format_markdown(t"{goal}, from {photos.summarize()}."))
if validation_error := tasks.find_validation_error(project):
    show_error(validation_error)
    if not photos.states and st.button("Or let the app find states", type="primary"):
        st.switch_page("pages/discover.py")
    if st.button("Go to the collection"):
        st.switch_page("pages/collection.py")
    st.stop()

button_row = st.container(horizontal=True, vertical_alignment="center")
training_settings = settings.select_settings(project)
needs_training = not is_up_to_date or settings.has_changed_settings(project)
with button_row:
    if is_up_to_date and st.button(
        "Explore the map",
        type="secondary" if needs_training else "primary",
        icon=":material/scatter_plot:",
    ):
        st.switch_page("pages/map.py")
    if st.button(
        "Train again" if results else "Train",
        type="primary" if needs_training else "secondary",
        icon=":material/model_training:",
        key="train",
    ):
        page_guards.start_training(training_settings)
        st.rerun()
    if snapshot.is_outdated:
        label_editor.render_undo_button(project)
        st.markdown("**These results are from before your last changes.**")
if job and job.error:
    show_error(job.error)
elif job and job.is_cancelled:
    st.info("Cancelled. Nothing was changed, and the photos read so far will not be read again.")
if not results:
    st.caption(
        "The first time, the backbone is downloaded (about 90 MB). Each photo is read once, "
        "so a run that was stopped carries on where it was."
    )
    st.stop()

run = results.run
if run.report.has_accuracy:
    scores.render_metrics(run)
outline_container = focus.render_focus(project, run)
scores.render_duplicates(run)
if run.report.has_accuracy:
    confusion_column, comparison_column = widgets.create_result_columns(results, [1, 1])
    with confusion_column:
        scores.render_confusion_matrix(project, run)
    with comparison_column:
        scores.render_method_comparison(project, run)
scores.render_downloads(project, run)
settings.render_run_history(project)
scores.render_objective(project, run)

widgets.render_formula(
    "Each state $i$ has a dictionary $D_i$ of unit atoms, and each photo a code with at most "
    "$T_0$ entries. $W_i$ carries the reference state to state $i$ along the geodesic.",
    r"\min_{D, A} \sum_i \|X_i - D_i A_i\|_F^2"
    r" - \eta \sum_{i \ne \mathrm{ref}} \|(W_i D_\mathrm{ref})^\top D_i\|_F^2",
    "The improved method whitens the features first, and takes the second term on "
    "orthonormal bases, so that it cannot be won by merging atoms.",
)
if outline_container:
    focus.render_example_outlines(project, run, outline_container)
