"""The panels of the Predict page."""

from collections.abc import Callable
from functools import partial

import streamlit as st

from gfdl.progress import ProgressCallback
from gfdl.runs.predictor import Predictor
from gfdl.text import format_count
from gfdl.ui import components, job_status, session, widgets
from gfdl.ui.messages import escape_markdown, format_markdown
from gfdl.ui.payloads.common import Payload
from gfdl.ui.payloads.predictions import describe_prediction
from gfdl.workspace.predictions import PREDICTION_BATCH_ID, PredictionBatch
from gfdl.workspace.project import Project

_MAX_LISTED_STATES = 6
_SORT_LABELS = {"predicted": "By state", "progress": "By progress", "confidence": "By confidence"}
_OOD_EXPLANATION = "may be another kind of thing than the collection shows"


def render_upload_forms(project: Project, predictor: Predictor) -> None:
    """Render the forms that score uploads or a local path with `predictor` of `project`."""
    scored_by = project.id, project.run_number
    upload_column, path_column = st.columns(2) if session.is_owner() else (st.container(), None)
    # Without a form, scoring would start before the last file is uploaded.
    with upload_column.form("prediction upload", border=False, clear_on_submit=True):
        uploads = st.file_uploader("Photos, or a zip of them", accept_multiple_files=True)
        if st.form_submit_button("Score these photos", type="primary") and uploads:
            session.check_disk_quota()
            _start_scoring(partial(PredictionBatch.from_uploads, predictor, scored_by, uploads))
    if path_column is None:
        return
    with path_column.form("prediction path", border=False):
        typed_path = st.text_input(
            "Or a folder or zip on this computer", placeholder="~/Pictures/new"
        )
        if st.form_submit_button("Score this path"):
            path = widgets.clean_typed_path(typed_path)
            _start_scoring(partial(PredictionBatch.from_path, predictor, scored_by, path))


def render_predictions(project: Project, predictor: Predictor, batch: PredictionBatch) -> None:
    """Render each photo of `batch` with the results of `predictor` of `project`."""
    count_text = format_count(len(batch.table), "photo")
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(format_markdown(t"**{count_text}** from {batch.name}"), width="stretch")
        sort_column = st.segmented_control(
            "Sort by",
            list(_SORT_LABELS),
            default="predicted",
            format_func=_SORT_LABELS.__getitem__,
            required=True,
            key="prediction_sort_column",
            label_visibility="collapsed",
        )
        file_stem = f"{project.name} predictions for new photos"
        widgets.render_csv_button("Download as CSV", file_stem, lambda: batch.table)
    st.caption(_format_legend(batch))
    widgets.render_skipped_files(batch.photos)
    clicked_row = components.mount(
        "grid",
        project,
        "predictions",
        project=PREDICTION_BATCH_ID,
        groups=_build_sections(predictor, batch, sort_column),
        overflowMessage="The CSV has the rest",
    )
    if clicked_row is not None:
        _show_prediction_dialog(predictor, batch, clicked_row)


def _format_legend(batch: PredictionBatch) -> str:
    first_state, last_state = batch.end_states
    legend = (
        "The coloured bar shows each state's probability; click a photo for the numbers. "
        f"Progress runs from 0, {first_state}, to 1, {last_state}."
    )
    if ood_count := int(batch.table.unfamiliar.sum()):
        legend += f" {format_count(ood_count, 'photo')} marked “unfamiliar” {_OOD_EXPLANATION}."
    return escape_markdown(legend)


def _build_sections(predictor: Predictor, batch: PredictionBatch, column: str) -> list[Payload]:
    """Return the grid sections of `batch`, sorted by `column`, a key of _SORT_LABELS."""
    if column == "predicted":
        rows_by_state = batch.group_rows_by_state(predictor.states)
        sections = components.build_grid_sections(batch.photos, rows_by_state)
    else:
        sections = components.build_grid_sections(batch.photos, {"": batch.sort_rows(column)})
        sections[0]["title"] = f"Lowest {column} first"
    records = batch.table.to_dict("records")
    for section in sections:
        for photo in section["photos"]:
            photo["prediction"] = describe_prediction(records[photo["row"]], predictor.states)
    return sections


def _start_scoring(score_photos: Callable[..., PredictionBatch]) -> None:
    """Run `score_photos` as a job that stores its batch in the user's context."""
    user_context = session.get_user_context()

    def score_and_store(progress: ProgressCallback) -> None:
        user_context.prediction_batch = score_photos(progress=progress)

    job_status.start_file_job(score_and_store)
    st.rerun()


@st.dialog("Photo", width="medium")
def _show_prediction_dialog(predictor: Predictor, batch: PredictionBatch, row: int) -> None:
    prediction = batch.table.loc[row]
    photo_column, probability_column = st.columns([3, 2])
    with photo_column:
        widgets.render_photo(PREDICTION_BATCH_ID, prediction.digest)
        st.caption(escape_markdown(prediction.path))
    probabilities = {state: prediction[f"p_{state}"] for state in predictor.states}
    ranked_states = sorted(probabilities, key=lambda state: -probabilities[state])
    for state in ranked_states[:_MAX_LISTED_STATES]:
        probability = probabilities[state]
        label = format_markdown(t"{state}: {probability:.0%}")
        probability_column.progress(float(probability), label)
    first_state, last_state = batch.end_states
    progress_text = t"Progress from {first_state} to {last_state}: **{prediction.progress:.2f}**"
    probability_column.markdown(format_markdown(progress_text))
    if prediction.unfamiliar:
        probability_column.caption(f"**Unfamiliar**: this {_OOD_EXPLANATION}.")
