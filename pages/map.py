"""The Map page: t-SNE projections of the photos, with actions on a selection of them."""

from functools import partial
from typing import Any

import streamlit as st

from gfdl.runs import result_files
from gfdl.ui import (
    components,
    job_status,
    label_editor,
    page_guards,
    photo_dialog,
    session,
    share_dialog,
    widgets,
)
from gfdl.ui.payloads.map import locate_external_photo

heading_row = share_dialog.render_results_heading("Map")
project, results = page_guards.require_results(
    "Each dot is a photo. Scroll to zoom in on them, and draw around some to work on them."
)
with heading_row:
    label_editor.render_undo_button(project)
    external_photos = photo_dialog.request_external_photos(results, "See where a new photo lands")


def handle_map_action(request: dict[str, Any]) -> None:
    """Apply the label action in `request`, or start generating the archive that it asks for."""
    if request["action"] != "download":
        label_editor.apply_label_action(request)
    elif not session.get_user_context().worker.is_busy:
        collection = project.snapshot.edited_collection
        selected_photos = collection.take(collection.get_rows(request["ids"]))
        write_archive = partial(result_files.write_photo_archive, selected_photos, results.run)
        job_status.start_file_generation(f"{project.name} selection", ".zip", write_archive)


request = components.mount(
    "map",
    project,
    "map",
    handle_map_action,
    table=f"/tables/{project.id}/{project.version}",
    predictedPhotos=[locate_external_photo(results, photo) for photo in external_photos],
)
if request and request["action"] == "open":
    photo_dialog.show_photo_dialog(project, request["ids"][0])
elif request and request["action"] == "play":
    start_row = results.photos.get_rows(request["ids"])[0]
    photo_dialog.open_photo_transition(results, start_row)

caption = (
    "No photo was placed by its label. On the second map, each is scored by a model that never "
    "saw it."
)
if results.run.report.has_accuracy:
    caption += (
        " The percentages say how often neighbours from other folds vote for a photo's state, with "
        f"every state counting equally; guessing gets {results.run.report.chance_accuracy:.3g}%."
    )
st.caption(caption)
widgets.render_formula(
    "Both maps are t-SNE, which keeps near things near; sizes and long distances mean little. "
    "The first is of the backbone's features $x$. The second is of the share of $x$ that each "
    "of the $K$ states' dictionaries rebuilds, less the mean share:",
    r"\big(f_1(x), \dots, f_K(x)\big), \quad f_i(x) = 1 - \|x - D_i a_i\|^2 / \|x\|^2",
    "The improved method averages $f_i$ with a fit that weighs directions by their use.",
)
widgets.render_csv_button(
    "Coordinates as CSV",
    f"{project.name} map coordinates",
    partial(result_files.build_coordinates_table, results),
)
