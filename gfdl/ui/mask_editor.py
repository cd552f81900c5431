"""Outlines on photos, the editor of an uploaded photo's mask, and the download of SAM."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

import numpy as np
import streamlit as st
from PIL import Image

from gfdl.animation.external_photo import ExternalPhoto
from gfdl.errors import UserError
from gfdl.features.weights import SEGMENTER_WEIGHTS
from gfdl.runs.results import RunResults
from gfdl.ui import components, job_status, session
from gfdl.ui.messages import show_error, show_errors_as_toast
from gfdl.ui.payloads.outline import describe_outline
from gfdl.ui.photo_dialog import replace_external_photo
from gfdl.ui.playback import cancel_rendering
from gfdl.workspace.jobs import Worker
from gfdl.workspace.project import Project

_TOOL_KEY = "outline_tool"
_TOOL_LABELS = {"toggle": "Add or remove", "pick": "Pick one"}
_TOOL_HINTS = {
    "toggle": "Click a part to add it to the outline, or to take it out.",
    "pick": "Click the one that should change.",
}
_COLUMN_WIDTHS = (1, 3)

# Every tab shares the weights, and so their download.
_DOWNLOAD_WORKER = Worker()

type PointHandler = Callable[[int, float, float], None]


def render_outlines(
    project: Project,
    key: str,
    images: Sequence[Image.Image],
    masks: Sequence[np.ndarray],
    on_point: PointHandler | None = None,
    hint: str = "",
    marker: tuple[int, float, float] | None = None,
) -> None:
    """Render each of `images` with the outline of its entry in `masks`, above the text `hint`.

    `on_point` receives a point that the user selects, before the script runs, and `marker` draws
    one. A point is (index in `images`, x, y), in fractions of the image's sides.
    """

    def handle_click(click: dict[str, float]) -> None:
        assert on_point
        on_point(int(click["index"]), click["x"], click["y"])

    components.mount(
        "outline",
        project,
        key,
        handle_click,
        photos=list(map(describe_outline, images, masks, strict=True)),
        isInteractive=on_point is not None,
        hint=hint,
        marker=marker,
    )


@contextmanager
def render_mask_editor(
    project: Project, results: RunResults, start: int | ExternalPhoto
) -> Iterator[None]:
    """Render the body of the `with` block, beside an editor if `start` is an uploaded photo."""
    if not isinstance(start, ExternalPhoto):
        yield
        return
    editor_column, body_column = st.columns(_COLUMN_WIDTHS, gap="medium")
    with body_column:
        yield  # First, because the mask takes a while.
    with editor_column:
        try:
            _render_editor(project, results, start)
        except UserError as error:
            show_error(error)


def render_segmenter_download() -> None:
    """Download SAM in the background, with a progress bar, unless it is cached.

    After a failure or a cancellation, only a button starts it again.
    """
    if SEGMENTER_WEIGHTS.find_cached():
        return
    if _DOWNLOAD_WORKER.job is None:
        _start_download()
    job = _DOWNLOAD_WORKER.job
    if job and job.is_alive():
        job_status.render_job_progress(job)
        return
    reason = "could not be downloaded" if job and job.error else "is not downloaded"
    with st.container(horizontal=True, vertical_alignment="center"):
        st.caption(f"Outlines are approximate, because SAM 2 {reason}.", width="content")
        st.button("Download it", type="tertiary", on_click=_start_download)


def _start_download() -> None:
    with suppress(UserError):  # Another tab has just started it.
        _DOWNLOAD_WORKER.start(lambda job: SEGMENTER_WEIGHTS.fetch(job.report))


def _render_editor(project: Project, results: RunResults, photo: ExternalPhoto) -> None:
    # Clicks that arrive before the next script run build on each other.
    current_photo = photo

    def set_photo(new_photo: ExternalPhoto) -> None:
        nonlocal current_photo
        replace_external_photo(results, current_photo, new_photo)
        current_photo = new_photo

    def handle_point(index: int, x: float, y: float) -> None:
        cancel_rendering()  # It would compete for the CPU.
        is_exclusive = session.get_value(_TOOL_KEY) == "pick"
        with show_errors_as_toast():
            set_photo(current_photo.edit_mask(results.predictor, (x, y), is_exclusive))

    outline_container = st.container()
    with st.container(horizontal=True, vertical_alignment="center"):
        tool = st.segmented_control(
            "A click will",
            list(_TOOL_LABELS),
            default="toggle",
            format_func=_TOOL_LABELS.__getitem__,
            required=True,
            key=_TOOL_KEY,
            label_visibility="collapsed",
        )
        is_unedited = photo.previous is None
        st.button(
            "Undo", type="tertiary", disabled=is_unedited, on_click=set_photo, args=[photo.previous]
        )
    with outline_container:
        slot = st.container()
        with st.spinner("Finding the object"):
            from gfdl.animation.segmentation import segment_images  # Imports torch.

            (segmented,) = segment_images([photo.image], results.predictor, first_mask=photo.mask)
        with slot:
            hint = _TOOL_HINTS[tool]
            render_outlines(project, "outline", [photo.image], [segmented.mask], handle_point, hint)
