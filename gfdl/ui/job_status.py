"""The progress and the outcome of background jobs."""

from collections.abc import Callable
from tempfile import TemporaryFile
from typing import IO, NamedTuple

import streamlit as st

from gfdl.progress import ProgressCallback
from gfdl.ui import session
from gfdl.ui.messages import format_markdown, show_error
from gfdl.ui.widgets import render_download_button
from gfdl.workspace.jobs import Job, Worker
from gfdl.workspace.project import Project

_JOIN_TIMEOUT_SECONDS = 0.8  # A job that ends within it shows no progress bar.
_POLL_INTERVAL_SECONDS = 0.7


class GeneratedFile(NamedTuple):
    """A temporary `file`, to be downloaded as `name` with `suffix`."""

    name: str
    suffix: str
    file: IO[bytes]


@st.fragment(run_every=_POLL_INTERVAL_SECONDS)
def render_job_progress(
    job: Job, can_cancel: bool = True, render_details: Callable[[Job], None] | None = None
) -> None:
    """Render the progress bar of `job` above `render_details(job)`, and rerun when it ends.

    The bar has a Cancel button if `can_cancel`.
    """
    if not job.is_alive():
        st.rerun()
    with st.container(horizontal=True, vertical_alignment="center"):
        done_fraction = min(job.done / max(job.total, 1), 1.0)
        st.progress(done_fraction, _format_progress(job))
        if can_cancel and st.button("Cancel", help="It keeps going if you only change page."):
            job.cancel()
    if render_details:
        render_details(job)


def start_file_job(function: Callable[..., Project | GeneratedFile | None]) -> None:
    """Run `function(progress=...)` on the user's worker; `render_file_job` handles its result."""
    worker = session.get_user_context().worker
    job = worker.start(lambda job: function(progress=job.report))
    job.join(_JOIN_TIMEOUT_SECONDS)


def start_file_generation(
    name: str, suffix: str, write_file: Callable[[IO[bytes], ProgressCallback], None]
) -> None:
    """Run `write_file(file, progress)` as a file job, for download as `name` with `suffix`."""

    def generate_file(progress: ProgressCallback) -> GeneratedFile:
        file = TemporaryFile()  # noqa: SIM115  It is closed when the job's result is freed.
        write_file(file, progress)
        return GeneratedFile(name, suffix, file)

    start_file_job(generate_file)


def render_file_job() -> None:
    """Render the progress, error or download of the user's file job, or open its project."""
    worker = session.get_user_context().worker
    job = worker.job
    if job is None:
        return
    if job.is_alive():
        render_job_progress(job)
    elif isinstance(job.result, GeneratedFile):
        _render_generated_file(job.result, worker)
    else:
        worker.clear()
        if job.error:
            show_error(job.error)
        elif job.result:
            session.switch_project(job.result.id)
            st.query_params.clear()
            st.rerun()


def _format_progress(job: Job) -> str:
    seconds = job.estimate_remaining_seconds()
    if seconds is None:
        return format_markdown(t"{job.stage}")
    duration = f"{seconds / 60:.0f} min" if seconds > 90 else f"{max(seconds, 1):.0f} s"
    return format_markdown(t"{job.stage}: {job.done:,} of {job.total:,}, about {duration} left")


def _render_generated_file(generated_file: GeneratedFile, worker: Worker) -> None:
    name, suffix, file = generated_file

    def consume_file() -> bytes:
        worker.clear()
        file.seek(0)
        return file.read()

    with st.container(border=True, horizontal=True, vertical_alignment="center"):
        st.markdown(format_markdown(t"“{name}” is ready."), width="stretch")
        render_download_button("Save the file", name, suffix, consume_file, is_primary=True)
        st.button("Close", on_click=worker.clear)
