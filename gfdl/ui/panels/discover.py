"""The tasks of the Discover page: label error review, label suggestion and state discovery."""

from functools import partial

import numpy as np
import pandas as pd
import streamlit as st

from gfdl.analysis.label_errors import LABEL_ERROR_ODDS
from gfdl.datasets.edits import Edits
from gfdl.runs.results import RunResults, map_state_names
from gfdl.text import format_count
from gfdl.ui import components, job_status, label_editor, page_guards, session
from gfdl.ui.messages import show_error, show_errors_as_toast
from gfdl.ui.payloads.label_review import build_review_cards
from gfdl.ui.photo_dialog import show_photo_dialog
from gfdl.workspace import tasks
from gfdl.workspace.project import Project

_MIN_CONFIDENCE = 0.9  # Of a suggestion that is accepted in bulk.
_REDIRECT_KEY = "redirect to train"
_STATE_COUNT_KEY = "state count"


def render_label_check() -> None:
    """Render the probable label errors and the outliers of the open project, one tab each."""
    project, results = page_guards.require_results(
        "A model that never saw these photos strongly disagrees with their labels."
    )
    label_error_rows = results.rankings.label_errors
    outlier_rows = results.rankings.outliers
    label_error_tab, outlier_tab = st.tabs(
        [f"May be mislabelled ({len(label_error_rows):,})", f"Fit no state ({len(outlier_rows):,})"]
    )
    with label_error_tab:
        _render_review(project, results, label_error_rows, "suspects")
    with outlier_tab:
        _render_review(project, results, outlier_rows, "outliers", is_outlier_review=True)
    st.caption(
        f"A photo is listed if another state is {LABEL_ERROR_ODDS} times as likely as its own. "
        "About 2% of right labels get here too, so look before you change one."
    )


def render_label_suggestions() -> None:
    """Render the predicted states of the open project's unlabeled photos, least certain first."""
    snapshot = session.get_project().snapshot
    photos = snapshot.photos
    unlabeled_rows = photos.get_state_rows(None)
    run_has_unlabeled_photos = snapshot.results and snapshot.results.photos.get_state_rows(None)
    if not unlabeled_rows and not run_has_unlabeled_photos:
        st.markdown("Every photo has a state. Add photos without one, and the app will suggest it.")
        return
    project, results = page_guards.require_results(
        "The least certain come first: labelling these teaches the model most."
    )
    run = results.run
    current_state_names = map_state_names(results.photos, photos)
    predictions = pd.Series(run.predictions).map(current_state_names)
    is_confident = (run.confidence >= _MIN_CONFIDENCE) & ~run.out_of_fold.is_ood
    is_confident &= predictions.notna().to_numpy()

    rows = results.rankings.uncertain_rows
    is_unlabeled = np.isin(results.photos.ids[rows], photos.ids[unlabeled_rows])
    confident_rows = rows[is_confident[rows] & is_unlabeled]
    count_text = format_count(len(confident_rows), "suggestion")
    st.button(
        f"Accept the {count_text} that are {_MIN_CONFIDENCE:.0%} sure",
        disabled=not len(confident_rows),
        on_click=label_editor.relabel,
        args=(results.photos.ids[confident_rows], predictions[confident_rows]),
    )
    _render_review(project, results, rows, "suggestions")


def render_state_discovery() -> None:
    """Render the controls that cluster the open project's photos and name the clusters."""
    project = page_guards.require_project()
    if session.get_value(_REDIRECT_KEY):
        session.set_value(_REDIRECT_KEY, False)
        st.switch_page("pages/train.py")
    job = project.worker.job
    if job and project.worker.is_busy:
        job_status.render_job_progress(job, not project.is_read_only)
        return

    snapshot = project.snapshot
    photos = snapshot.photos
    is_unnamed = tasks.find_unnamed_photos(project)
    has_proposed_states = (is_unnamed & photos.table.state.notna()).any()
    has_untrained_edits = project.undo_title and not snapshot.results and photos.states
    is_naming_states = bool(has_proposed_states or has_untrained_edits)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        instructions = _format_instructions(int(is_unnamed.sum()), is_naming_states)
        st.markdown(instructions, width="stretch")
        # A form submits a number that has been typed but not yet committed.
        with (
            st.form("clustering", border=False, width="content"),
            st.container(horizontal=True, vertical_alignment="bottom"),
        ):
            st.number_input(
                "Number of states",
                min_value=2,
                max_value=100,
                value=None,
                placeholder="Automatic",
                width=170,
                key=_STATE_COUNT_KEY,
            )
            st.form_submit_button(
                "Try again" if has_proposed_states else "Find states",
                type="secondary" if is_naming_states else "primary",
                on_click=_start_clustering,
            )
    if job and job.error:
        show_error(job.error)
    if is_naming_states:
        label_editor.render_order_control(project)
        label_editor.render_state_form(project, ("Train", _train_and_redirect))
    elif (clicked_row := label_editor.render_photos_by_state(project)) is not None:
        show_photo_dialog(project, photos.ids[clicked_row])


def _train_and_redirect() -> None:
    page_guards.start_training()
    session.set_value(_REDIRECT_KEY, True)  # A callback cannot call `st.switch_page`.


def _format_instructions(unnamed_count: int, is_naming_states: bool) -> str:
    if is_naming_states:
        return (
            "These groups are proposals, made from looks alone. Name or merge them, then train. "
            "A high score will then mean that they are distinct, not that they are right."
        )
    if unnamed_count:
        count_text = format_count(unnamed_count, "unlabelled photo")
        return f"Sort the {count_text} into groups that may be states."
    return "Every photo has a state. To see what the app finds by itself, it will work on a copy."


@show_errors_as_toast()
def _start_clustering() -> None:
    """Start a clustering job. A fully labeled project is copied, and the copy's labels cleared."""
    project = session.get_project()
    state_count = session.get_value(_STATE_COUNT_KEY)
    if not tasks.find_unnamed_photos(project).any():
        project = session.copy_project()
        clear_labels = partial(Edits.relabel, ids=project.snapshot.photos.ids, states="")
        project.edit("hide labels", clear_labels)
    project = session.get_writable_project()
    project.worker.start(lambda job: tasks.propose_states(project, state_count, job.report))


def _render_review(
    project: Project,
    results: RunResults,
    rows: np.ndarray,
    key: str,
    is_outlier_review: bool = False,
) -> None:
    """Render a review card for each of `rows` of `results`, in a component with the given `key`."""
    if not len(rows):
        st.container(key=f"no-{key}").markdown("There are none.")
        return
    request = components.mount(
        "review",
        project,
        key,
        label_editor.apply_label_action,
        cards=build_review_cards(project, results.run, rows),
        totalCount=len(rows),
        states=project.snapshot.photos.states,
        isOutlierReview=is_outlier_review,
    )
    if request and request["action"] == "open":
        show_photo_dialog(project, request["ids"][0])
