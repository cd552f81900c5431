"""Mounts the browser components of assets/components on a page.

A component renders users' text as text nodes only. It returns the clicked value, or None.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any

import pandas as pd
import streamlit as st

from gfdl.datasets.collection import Collection
from gfdl.ui import session
from gfdl.ui.payloads.common import (
    Payload,
    describe_photos,
    list_state_colors,
    load_component_styles,
    round_to_list,
)
from gfdl.ui.payloads.map import build_preview_payload
from gfdl.workspace.project import Project

MAX_MATRIX_STATES = 30
_MAX_GRID_PHOTOS = 3000
_MIN_SECTION_CAPACITY = 12

type ClickHandler = Callable[[Any], None]
type RowsByState = Mapping[str, Sequence[int]]


def render_photo_grid(
    project: Project, photos: Collection, rows_by_state: RowsByState, key: str
) -> int | None:
    """Render thumbnails of `photos`, grouped as in `rows_by_state`. Returns the clicked row."""
    sections = build_grid_sections(photos, rows_by_state)
    return mount("grid", project, key, groups=sections, overflowMessage="The map has the rest")


def build_grid_sections(photos: Collection, rows_by_state: RowsByState) -> list[Payload]:
    """Return a grid section of `photos` for each entry of `rows_by_state`, truncated to fit."""
    capacity = max(_MIN_SECTION_CAPACITY, _MAX_GRID_PHOTOS // max(len(rows_by_state), 1))
    return [
        {"state": state, "count": len(rows), "photos": describe_photos(photos, rows[:capacity])}
        for state, rows in rows_by_state.items()
    ]


def render_chart(project: Project, figure: Payload) -> int | None:
    """Render a `figure` from `build_chart`. Returns the row of a clicked photo."""
    return mount("chart", project, figure["name"], **figure)


def render_preview_map(project: Project) -> None:
    """Render the latest map preview of the training of `project`, if there is one."""
    if latest_preview := project.preview and project.preview.latest:
        photos, coordinates = latest_preview
        table = build_preview_payload(photos, coordinates)
        colors = list_state_colors(photos.palette)  # The project lacks stages until training ends.
        mount("map", project, "preview_map", table=table, colors=colors, standalone=True)


def render_matrix(
    project: Project,
    cell_texts: pd.DataFrame,
    intensities: pd.DataFrame,
    corner_label: str,
    key: str,
    on_click: ClickHandler | None = None,
) -> list[str] | None:
    """Render `cell_texts`, colored by `intensities` (0 to 1), both of shape (n_states, n_states).

    Returns the row state and the column state of a clicked cell; only cells with text are
    clickable. `key` also names the saved figure.
    """
    return mount(
        "matrix",
        project,
        key,
        on_click,
        states=cell_texts.index.tolist(),
        cellTexts=cell_texts.to_numpy().tolist(),
        intensities=round_to_list(intensities.fillna(0).to_numpy(), 2),
        cornerLabel=corner_label,
        name=key,
    )


def mount(
    name: str, project: Project, key: str, on_click: ClickHandler | None = None, /, **payload: Any
) -> Any:
    """Render the component `name` with `payload` and the colors of `project`, under `key`.

    Returns the value clicked since the last script run. `on_click` receives it before the run.
    """
    clicked_value_key = f"clicked_value_{key}"

    def dispatch_clicks() -> None:
        handled_ids = session.get_tab_state("handled_click_ids", set())
        for click in session.get_value(key).click or []:
            if click["id"] in handled_ids:
                continue
            handled_ids.add(click["id"])
            session.set_value(clicked_value_key, click["value"])
            if on_click:
                on_click(click["value"])

    payload = {"project": project.id, "colors": list_state_colors(project.palette)} | payload
    component = _register_component(name)
    component(key=key, data=payload, on_click_change=dispatch_clicks)
    clicked_value = session.get_value(clicked_value_key)
    session.set_value(clicked_value_key, None)
    return clicked_value


@cache
def _register_component(name: str) -> Any:
    # Streamlit runs this from a blob URL, against which a relative import cannot resolve.
    js = f"""
        const module = await import(`${{location.origin}}/components/{name}.js`);
        export default module.default;
    """
    if name == "chart":
        return st.components.v2.component(f"gfdl_{name}", js=js, isolate_styles=False)
    return st.components.v2.component(f"gfdl_{name}", js=js, css=load_component_styles(name))
