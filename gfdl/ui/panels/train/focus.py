"""What a run's features describe, the object or the whole photo, and the controls to change it."""

from copy import replace

import numpy as np
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from gfdl.features.backbones import PRECOMPUTED
from gfdl.features.focus import can_locate_objects
from gfdl.features.object_model import ObjectPoint
from gfdl.runs.run import Run, TrainingSettings
from gfdl.ui import mask_editor, session
from gfdl.ui.messages import show_error
from gfdl.ui.panels.train.settings import get_next_settings, set_next_settings
from gfdl.workspace.example_outlines import ExampleOutlines, request_outlines
from gfdl.workspace.project import Project

_FOCUS_LABELS = {"auto": "Automatic", "object": "Object", "photo": "Whole photo"}
_POINT_OPTION = "point"
_OPTION_LABELS = _FOCUS_LABELS | {_POINT_OPTION: "My point"}
_FOCUS_KEY = "focus"
_OUTLINE_HEIGHT = 150  # Pixels, as in outline.css.


def render_focus(project: Project, run: Run) -> DeltaGenerator | None:
    """Render the focus of `run` of `project` and the selector for the next run.

    Returns the container for `render_example_outlines`, or None for precomputed features.
    """
    if run.predictor.backbone == PRECOMPUTED:
        return None
    settings = get_next_settings(project)
    with st.container(horizontal=True, vertical_alignment="center"):
        subject = "the outlined object" if run.focus == "object" else "the whole photo"
        st.markdown(f"**The model looks at {subject}.**", width="stretch")
        if can_locate_objects(settings.backbone or ""):
            _render_focus_selector(project, settings)
    with st.container(key="example-outlines"):
        outline_container = st.container()
        st.caption(_format_hint(run, settings))
    return outline_container


def render_example_outlines(project: Project, run: Run, container: DeltaGenerator) -> None:
    """Render example photos of `run` of `project` in `container`. A click sets `object_point`.

    It blocks until the masks are computed, so call it after the rest of the page.
    """
    job = request_outlines(run)
    with container.skeleton(height=_OUTLINE_HEIGHT):
        job.join()
        if job.error:
            show_error(job.error)
        else:
            _render_outlines(project, job.result)


def _render_outlines(project: Project, outlines: ExampleOutlines) -> None:
    def set_point(index: int, x: float, y: float) -> None:
        point = ObjectPoint(outlines.photo_ids[index], x, y)
        new_settings = replace(get_next_settings(project), focus="object", object_point=point)
        set_next_settings(project, new_settings)

    settings = get_next_settings(project)
    point = settings.object_point
    marker = None
    if point and point.photo_id in outlines.photo_ids:
        marker = outlines.photo_ids.index(point.photo_id), point.x, point.y
    on_point = set_point if can_locate_objects(settings.backbone or "") else None
    masks = outlines.masks or [np.ones((1, 1), bool)] * len(outlines.images)
    hint = "" if outlines.masks else "Outlines need the backbone, which training downloads."
    mask_editor.render_outlines(project, "examples", outlines.images, masks, on_point, hint, marker)


def _render_focus_selector(project: Project, settings: TrainingSettings) -> None:
    def set_focus() -> None:
        focus = session.get_value(_FOCUS_KEY)
        if focus != _POINT_OPTION:
            new_settings = replace(get_next_settings(project), focus=focus, object_point=None)
            set_next_settings(project, new_settings)

    session.set_value(_FOCUS_KEY, _POINT_OPTION if settings.object_point else settings.focus)
    st.segmented_control(
        "Look at",
        list(_OPTION_LABELS if settings.object_point else _FOCUS_LABELS),
        format_func=_OPTION_LABELS.__getitem__,
        required=True,
        key=_FOCUS_KEY,
        on_change=set_focus,
        label_visibility="collapsed",
    )


def _format_hint(run: Run, settings: TrainingSettings) -> str:
    """Return the next step, given the current `run` and the `settings` of the next one."""
    if not can_locate_objects(settings.backbone or ""):
        return "To look at the object alone, choose a DINOv2 backbone under Settings."
    if settings.object_point and settings.object_point != run.settings.object_point:
        return "Press **Train again** to look at what you pointed at."
    if (settings.focus, settings.object_point) != (run.settings.focus, run.settings.object_point):
        return f"Press **Train again** to use “{_FOCUS_LABELS[settings.focus]}”."
    if run.focus == "object":
        return "If the outline is on the wrong thing, click the right one and train again."
    return "To look at one thing alone, click it and train again."
