"""The transition player, and the render job behind it."""

from collections.abc import Callable
from functools import lru_cache

import streamlit as st

from gfdl.animation.transition import Transition
from gfdl.ui import components, session
from gfdl.ui.messages import show_error
from gfdl.ui.payloads.common import Payload
from gfdl.ui.payloads.player import (
    ANIMATION_SIZES,
    CHARTS,
    build_frames_payload,
    build_player_payload,
    render_heatmap_view,
    render_view,
)
from gfdl.workspace.project import Project
from gfdl.workspace.render_jobs import RenderJob


def render_player(
    project: Project, transition: Transition, view: str, show_heatmap: bool = False
) -> None:
    """Render the player for `view` of `transition`, with a heatmap overlay if `show_heatmap`.

    The browser fetches each draft of a synthesized view as soon as it is rendered.
    """
    job = _ensure_render_job(transition, view)
    if job and job.error:
        show_error(job.error)
        cancel_rendering()  # The next script run retries.
        job = None
        view = "real"
    payload = build_player_payload(transition, CHARTS)
    player_container = st.container()  # Above the spinner, so that the player does not shift.
    is_rendering = job and job.is_working
    if show_heatmap and not is_rendering:
        with st.spinner("Learning which parts are early and which late"):
            payload |= _build_heatmap_payload(transition, view)
    elif job:
        payload |= {"renderJobUrl": f"/animations/{job.id}", "shouldReportEnd": show_heatmap}
    with player_container:
        components.mount("player", project, "player", **payload)


def make_exporter(transition: Transition, view: str) -> Callable[[str], bytes]:
    """Return a function that encodes `view` of `transition` in a file format.

    A download calls it outside any script run, where it cannot access the session.
    """
    render_state = _get_render_state()

    def export_animation(file_format: str) -> bytes:
        job = render_state.get("job")
        if job and job.is_alive():
            job.join()  # Avoids rendering the same animation twice.
        return render_view(transition, view).encode(file_format)

    return export_animation


def cancel_rendering() -> None:
    """Cancel this tab's render job, which would otherwise compete for the CPU."""
    if job := _get_render_state().get("job"):
        job.cancel()


def _get_render_state() -> dict[str, RenderJob]:
    """Return the mutable mapping that holds this tab's latest render job under "job"."""
    return session.get_project_state("render_state", {})


def _ensure_render_job(transition: Transition, view: str) -> RenderJob | None:
    """Return the job for `view` of `transition`. A cancelled one restarts with its last draft."""
    render_state = _get_render_state()
    previous_job = render_state.get("job")
    draft = None
    if previous_job and (previous_job.transition, previous_job.view) == (transition, view):
        if not previous_job.is_cancelled:
            return previous_job
        draft = previous_job.animation
    cancel_rendering()
    if view == "real":
        return None
    job = RenderJob(transition, view, ANIMATION_SIZES[view], draft)
    render_state["job"] = job
    session.get_user_context().render_jobs[job.id] = job
    return job


@lru_cache(maxsize=4)
def _build_heatmap_payload(transition: Transition, view: str) -> Payload:
    return build_frames_payload(render_heatmap_view(transition, view))
