"""Page preconditions, and the notices shown above or instead of a page's results."""

from functools import partial

import streamlit as st

from gfdl.analysis.stages import needs_stages
from gfdl.runs.methods_text import EARLIER_METHOD_NOTE
from gfdl.runs.results import RunResults
from gfdl.runs.run import TrainingSettings
from gfdl.ui import components, job_status, session
from gfdl.ui.messages import escape_markdown, format_markdown, show_error, show_errors_as_toast
from gfdl.ui.preloading import preload_backbone
from gfdl.ui.widgets import clean_typed_path
from gfdl.workspace import sources, tasks
from gfdl.workspace.jobs import Job
from gfdl.workspace.project import Project, StaleSource


def require_project() -> Project:
    """Return the open project, after rendering any notices about its files."""
    project = session.get_project()
    with st.container(key="notices"):
        job_status.render_file_job()
        if open_error := session.get_value(session.OPEN_ERROR_KEY):
            _render_open_error(*open_error)
        if project.storage.load_errors:
            _render_load_errors(project)
        can_reload = not project.is_read_only and not session.get_user_context().worker.is_busy
        if can_reload and (stale_source := project.find_stale_source()):
            _render_stale_source(project, stale_source)
    return project


def require_results(hint: str = "") -> tuple[Project, RunResults]:
    """Return the open project and its results. With no results, render a notice and stop the page.

    A notice replaces the Markdown `hint`, so that the layout below does not shift.
    """
    project = require_project()
    if _should_train_automatically(project):
        start_training()
    # Read before the snapshot, so that a job that ends in between still triggers a rerun.
    running_job = project.worker.job if project.worker.is_busy else None
    snapshot = project.snapshot
    results = snapshot.results
    with st.container(key="notices-of-chance"):
        show_chance_warning(results)
    with st.container(key="hint" if hint else "notices-of-training", vertical_alignment="center"):
        if running_job:
            _render_training_progress(project, running_job, has_results=results is not None)
        elif results is None:
            _render_untrained_notice(project)
        elif snapshot.is_outdated:
            _render_outdated_notice(project)
        elif hint:
            st.markdown(hint)
    if results is None:
        st.stop()
    preload_backbone(results.predictor.backbone)
    return project, results


def show_chance_warning(results: RunResults | None) -> None:
    """Show a warning if the accuracy of `results` may be chance, and mark an earlier method."""
    if results and (warning := results.run.report.warning):
        st.warning(escape_markdown(warning), icon=":material/casino:")
    if results and results.run.uses_earlier_method:
        st.info(
            f"{EARLIER_METHOD_NOTE} Train again before you quote it.", icon=":material/history:"
        )


@show_errors_as_toast()
def start_training(settings: TrainingSettings | None = None) -> None:
    """Train the open project in the background with `settings`, or for None its last ones."""
    project = session.get_writable_project()
    project.worker.start(
        lambda job: tasks.train_project(project, settings, job.report, job.objective.append)
    )


def _should_train_automatically(project: Project) -> bool:
    """Return whether `project` is an untrained time series, which needs no labeling first."""
    snapshot = project.snapshot
    if snapshot.results or project.worker.job or project.is_read_only:
        return False
    return needs_stages(snapshot.photos) and not tasks.find_validation_error(project)


def _render_training_progress(project: Project, job: Job, has_results: bool) -> None:
    render_preview = None if has_results else lambda job: components.render_preview_map(project)
    job_status.render_job_progress(job, not project.is_read_only, render_preview)


def _render_untrained_notice(project: Project) -> None:
    _show_job_error(project.worker.job)
    with st.container(border=True):
        st.markdown(format_markdown(t"Nothing to show yet: train on “{project.name}” first."))
        if st.button("Go to Train", type="primary", icon=":material/arrow_forward:"):
            st.switch_page("pages/train.py")


def _render_outdated_notice(project: Project) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown("**These results are from before your last changes.**", width="stretch")
        st.button("Train again", type="primary", on_click=start_training)
    _show_job_error(project.worker.job)


def _show_job_error(job: Job | None) -> None:
    if job and job.error:
        show_error(job.error)


def _render_load_errors(project: Project) -> None:
    unreadable_parts = " and ".join(project.storage.load_errors)
    message = (
        t"“{project.name}” is damaged: {unreadable_parts} could not be read. The rest is as it was."
    )
    st.warning(format_markdown(message), icon=":material/broken_image:")


def _render_open_error(project_id: str, message: str) -> None:
    def clear_error() -> None:
        session.set_value(session.OPEN_ERROR_KEY, None)

    @show_errors_as_toast()
    def delete_project() -> None:
        clear_error()
        session.get_repository().delete(project_id)

    with st.container(border=True, horizontal=True, vertical_alignment="center"):
        st.markdown(escape_markdown(message), width="stretch")
        st.button("Delete it for good", on_click=delete_project)
        st.button("Keep it", on_click=clear_error)


def _render_stale_source(project: Project, stale_source: StaleSource) -> None:
    source_index, reason = stale_source
    project_sources = project.snapshot.raw_collection.sources
    path = str(project_sources[source_index].path)
    source_name = path if session.is_owner() else "The shared folder"
    message = format_markdown(t"{source_name} has {reason} since it was read.")
    with st.container(border=True, horizontal=True, vertical_alignment="center"):
        st.markdown(message, width="stretch")
        if reason == "moved" and session.is_owner():
            typed_path = st.text_input("Plug its drive in, or type where it is now", path)
            path = clean_typed_path(typed_path)
        if st.button("Read it again", help="Your edits and results are kept."):
            job_status.start_file_job(partial(sources.reload_source, project, source_index, path))
            st.rerun()
        if reason == "moved" and len(project_sources) > 1:
            remove_source = show_errors_as_toast()(sources.remove_source)
            st.button("Carry on without it", on_click=remove_source, args=[project, source_index])
