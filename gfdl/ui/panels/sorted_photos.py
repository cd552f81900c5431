"""The Geodesic page's strip of sorted photos."""

import numpy as np
import pandas as pd
import streamlit as st

from gfdl.animation.external_photo import ExternalPhoto
from gfdl.animation.transition import Transition
from gfdl.datasets.collection import Collection
from gfdl.ui import components, widgets
from gfdl.ui.messages import format_markdown
from gfdl.ui.payloads import player
from gfdl.ui.payloads.common import Payload, describe_photos
from gfdl.ui.photo_dialog import show_photo_dialog
from gfdl.workspace.project import Project

_DEFAULT_PHOTO_COUNT = 11
_MAX_PHOTO_COUNT = 1000
_SORT_LABELS = {
    "t": "Position on this path",
    "progress": "Progress",
    "predicted": "Likeliest state",
    "unfamiliar": "Unfamiliar first",
}


def render_sorted_photos(
    project: Project, transition: Transition, external_photos: list[ExternalPhoto]
) -> None:
    """Render the photos of `project` and `external_photos`, by default in the order of their t*."""
    photos = transition.photos
    source, target = transition.states[0], transition.states[-1]
    title = format_markdown(t"Sort photos from {source} to {target}")
    expander = st.expander(title, icon=":material/sort:", key="sorting", on_change="rerun")
    if not expander.open:
        return
    with expander:
        with st.container(horizontal=True, vertical_alignment="bottom"):
            sort_column = st.selectbox("By", _SORT_LABELS, format_func=_SORT_LABELS.__getitem__)
            rows = _filter_rows(photos)
            if external_photos and st.checkbox("Only your photos"):
                rows = []
            is_showing_all = st.toggle("Show every photo")
            table = transition.build_sorted_table(rows, external_photos, sort_column)
            file_stem = f"{project.name} positions from {source} to {target}"
            widgets.render_csv_button("Download as CSV", file_stem, lambda: table)

        max_count = _MAX_PHOTO_COUNT if is_showing_all else _DEFAULT_PHOTO_COUNT
        visible_table = _downsample_table(table, max_count)
        value_column = "progress" if sort_column == "progress" else "t"
        entries = _build_entries(photos, external_photos, visible_table, value_column)
        clicked_row = components.mount(
            "picker", project, "sorted", photos=entries, selectedRow=None
        )
        value_name = "progress" if value_column == "progress" else "t*"
        st.caption(
            f"{len(visible_table):,} of {len(table):,} photos, with their held-out {value_name} "
            "and likeliest state. The CSV has all."
        )
    if clicked_row is not None and clicked_row >= 0:
        show_photo_dialog(project, photos.ids[clicked_row])


def _filter_rows(photos: Collection) -> list[int]:
    """Render the state and object filters, and return the rows of `photos` that match both."""
    table = photos.table
    for column, options in {"state": photos.states, "object": photos.objects}.items():
        if not options:
            continue
        if selected_values := st.multiselect(f"{column.title()}s", options, placeholder="All"):
            table = table[table[column].isin(selected_values)]
    return table.index.tolist()


def _downsample_table(table: pd.DataFrame, max_count: int) -> pd.DataFrame:
    """Return at most `max_count` evenly spaced rows of `table`, plus those of external photos."""
    sample_count = min(max_count, len(table))
    sampled_indices = np.linspace(0, len(table) - 1, sample_count).round()
    is_sampled = np.isin(range(len(table)), sampled_indices)
    is_external = table.index < 0
    return table[is_external | is_sampled]


def _build_entries(
    photos: Collection, external_photos: list[ExternalPhoto], table: pd.DataFrame, value_column: str
) -> list[Payload]:
    """Return the picker entry of each row of `table`, captioned with its `value_column`."""
    entries = describe_photos(photos, table.index[table.index >= 0])
    entries += player.describe_external_photos(external_photos)
    entry_by_row = {entry["row"]: entry for entry in entries}
    captioned_entries = []
    for row, result in table.iterrows():
        lines = [f"{result[value_column]:.2f}", result.predicted]
        if result.unfamiliar:
            lines.append("unfamiliar")
        captioned_entries.append(entry_by_row[row] | {"caption": "\n".join(lines)})
    return captioned_entries
