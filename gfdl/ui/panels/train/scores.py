"""The evaluation of a run on the Train page: metrics, confusion matrix and baselines."""

from functools import partial

import numpy as np
import pandas as pd
import streamlit as st

from gfdl.runs import result_files
from gfdl.runs.methods_text import describe_methods
from gfdl.runs.run import Run
from gfdl.text import format_count
from gfdl.ui import components, session, widgets
from gfdl.ui.messages import escape_markdown, show_errors_as_toast
from gfdl.ui.payloads import charts
from gfdl.workspace import tasks
from gfdl.workspace.jobs import Job
from gfdl.workspace.project import Project

_MAX_RANKED_CELLS = 500  # Of the confusion matrix, to find the most confused states.
_METRIC_HELP = {
    "Held-out accuracy": (
        "Each photo is judged by a model that never saw it. Every state counts equally."
    ),
    "Background alone": (
        "The same test on the photos' empty corners. It is near guessing if all states were "
        "photographed alike."
    ),
}


def render_training_preview(project: Project, job: Job) -> None:
    """Render the preview map of `project` and the objective of `job`, while it is training."""
    components.render_preview_map(project)
    if job.objective:
        components.render_chart(project, charts.build_objective_chart(job.objective))


def render_metrics(run: Run) -> None:
    """Render the held-out accuracy of `run`, with those of the SVM, the background and chance."""
    report = run.report
    accuracies = {
        "Held-out accuracy": report.accuracy,
        "Within one stage": run.adjacent_accuracy,
        "A linear SVM": report.overall.accuracy.get("Linear SVM"),
        "Background alone": report.background_accuracy,
        "Guessing": report.chance_accuracy,
    }
    with st.container(horizontal=True):
        for label, accuracy in accuracies.items():
            if accuracy is not None:
                st.metric(label, f"{accuracy:.1f}%", help=_METRIC_HELP.get(label), border=True)
    st.caption(escape_markdown(report.protocol))
    if report.background_warning:
        st.info(escape_markdown(report.background_warning), icon=":material/wallpaper:")


def render_duplicates(run: Run) -> None:
    """Render the near-duplicate photos of `run`, each with its canonical photo."""
    duplicate_rows = run.duplicate_rows
    if not len(duplicate_rows):
        return
    if len(duplicate_rows) == 1:
        label = "1 photo is a copy of another"
    else:
        label = f"{len(duplicate_rows):,} photos are copies of others"
    with st.expander(label, icon=":material/content_copy:"):
        st.caption("They look the same, so a copy is never tested on a model that saw the other.")
        paths = run.photos.table.path.to_numpy()
        canonical_rows = run.out_of_fold.canonical_indices[duplicate_rows]
        columns = {"File": paths[duplicate_rows], "Copy of": paths[canonical_rows]}
        st.dataframe(columns, hide_index=True)


def render_confusion_matrix(project: Project, run: Run) -> None:
    """Render the confusion matrix of `run` of `project`. A click on a cell shows its photos."""
    st.subheader("Which states get mixed up", anchor=False)
    st.caption("Click a number to see its photos.")
    confusion = run.report.confusion
    states = run.predictor.states
    if len(states) > components.MAX_MATRIX_STATES:
        states = _find_most_confused_states(confusion, states)
        st.caption(f"These are the {len(states)} that are mixed up most. The predictions have all.")
    counts = confusion.loc[states, states]
    cell_texts = counts.astype(str).where(counts > 0, "")
    fractions = counts.div(confusion.sum(axis=1)[states], axis=0)
    clicked_cell = components.render_matrix(
        project, cell_texts, fractions, "predicted →\ntrue ↓", "confusion"
    )
    if clicked_cell:
        _show_cell_dialog(project, run, clicked_cell[0], clicked_cell[1])


def render_method_comparison(project: Project, run: Run) -> None:
    """Render the accuracy of `run` of `project` and of its baselines, and offer missing ones."""
    st.subheader("Beside other methods", anchor=False)
    if run.folds.n_folds > 1:
        st.caption("The small dots are the folds.")
    else:
        st.caption("All are scored on the same test.")
    components.render_chart(project, charts.build_accuracy_chart(run.report))
    if missing_baselines := run.missing_baselines:
        st.button(f"Add {', '.join(missing_baselines)}", on_click=_start_baseline_job)


def render_objective(project: Project, run: Run) -> None:
    """Render the objective at each iteration of `run` of `project`, in an expander."""
    expander = st.expander("How training went", key="objective-expander", on_change="rerun")
    if not expander.open:
        return
    estimator = run.predictor.estimator
    stop_reason = "Settled after" if estimator.converged_ else "Stopped at the limit of"
    iteration_text = format_count(estimator.n_iter_, "round")
    with expander:
        components.render_chart(project, charts.build_objective_chart(estimator.objective_))
        st.caption(
            f"The objective is what training makes small. {stop_reason} {iteration_text}. "
            "Atom coherence, the likeness of a state's two most similar atoms, is "
            f"{estimator.coherence_.max():.2f}; near 1, they have merged."
        )


def render_downloads(project: Project, run: Run) -> None:
    """Render the methods paragraph and CSV buttons of `run`, with files named after `project`."""
    split_name = "test" if run.folds.n_folds == 1 else "held-out"
    with st.container(horizontal=True):
        if st.button("Methods paragraph", icon=":material/format_quote:"):
            widgets.show_methods_dialog(describe_methods(run))
        if run.report.has_accuracy:
            widgets.render_download_button(
                "Scores as CSV",
                f"{project.name} scores by method",
                ".csv",
                lambda: run.report.as_csv().encode("utf-8-sig"),
            )
        widgets.render_csv_button(
            "Predictions as CSV",
            f"{project.name} {split_name if run.report.has_accuracy else 'untested'} predictions",
            partial(result_files.get_scored_predictions, run),
        )


def _find_most_confused_states(confusion: pd.DataFrame, states: list[str]) -> list[str]:
    """Return those of `states` in the largest off-diagonal cells of `confusion`, in order."""
    is_off_diagonal = ~np.eye(len(confusion), dtype=bool)
    error_counts = confusion.where(is_off_diagonal, 0).stack()
    ranked_pairs = error_counts.nlargest(_MAX_RANKED_CELLS).index.tolist()
    ranked_states = pd.unique(np.ravel(ranked_pairs))
    retained_states = ranked_states[: components.MAX_MATRIX_STATES]
    return [state for state in states if state in retained_states]


@show_errors_as_toast()
def _start_baseline_job() -> None:
    project = session.get_writable_project()
    project.worker.start(lambda job: tasks.add_baselines(project, job.report))


@st.dialog("Photos", width="large")
def _show_cell_dialog(project: Project, run: Run, true_state: str, predicted_state: str) -> None:
    st.text(f"Labelled {true_state}, and predicted {predicted_state} when held out.")
    is_match = (run.predictions == predicted_state) & run.folds.is_tested
    rows = [row for row in run.photos.get_state_rows(true_state) if is_match[row]]
    clicked_row = components.render_photo_grid(project, run.photos, {true_state: rows}, "cell")
    if clicked_row is not None:
        st.text(run.photos.table.path[clicked_row])
