"""The training settings form, and the history of a project's runs."""

from copy import replace

import streamlit as st
from sklearn.base import clone

from gfdl.features.backbones import PRECOMPUTED, SELECTABLE_BACKBONES, get_backbone_title
from gfdl.features.focus import can_locate_objects
from gfdl.runs.run import TrainingSettings
from gfdl.ui import session, widgets
from gfdl.ui.messages import show_errors_as_toast
from gfdl.ui.payloads.run_history import build_runs_table
from gfdl.workspace.project import Project
from gfdl.workspace.storage import MAX_SAVED_RUNS
from gfdl.workspace.tasks import get_last_settings

_VARIANT_LABELS = {"default": "GF-DL, improved", "paper": "GF-DL, exactly as in the paper"}
_MAX_ATOM_COUNT = 100
_MAX_ETA = 100.0


def get_next_settings(project: Project) -> TrainingSettings:
    """Return the settings for the next run of `project`. They default to its current run's."""
    return _get_form_state(project)["settings"]


def set_next_settings(project: Project, settings: TrainingSettings) -> None:
    """Store `settings` for the next run of `project`, until the project changes."""
    _get_form_state(project)["settings"] = settings


def select_settings(project: Project) -> TrainingSettings:
    """Render the settings form in an expander, and return the next settings of `project`."""
    expander = st.expander("Settings", icon=":material/tune:", key="settings", on_change="rerun")
    if expander.open:
        with expander:
            set_next_settings(project, _render_settings_form(project, get_next_settings(project)))
    settings = get_next_settings(project)
    needs_object = settings.focus == "object" or settings.object_point
    if needs_object and not can_locate_objects(settings.backbone or ""):
        return replace(settings, focus="auto", object_point=None)
    return settings


def has_changed_settings(project: Project) -> bool:
    """Return whether the next settings of `project` differ from those of its current run."""
    next_values, last_values = (
        vars(settings) | {"estimator": settings.estimator.get_params()}
        for settings in (get_next_settings(project), get_last_settings(project))
    )
    return next_values != last_values


def render_run_history(project: Project) -> None:
    """Render the saved runs of `project` and a selector for the current one, if it has several."""
    summaries = project.storage.load_run_summaries()
    current_number = project.run_number
    if len(summaries) < 2:
        return
    st.subheader("Runs", anchor=False)
    widgets.render_table(build_runs_table(summaries, current_number))
    key = session.make_widget_key(f"run {project.version}")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        st.segmented_control(
            "Current run",
            sorted(summaries),
            default=current_number,
            format_func="Run {}".format,
            required=True,
            key=key,
            on_change=lambda: _select_run(session.get_value(key)),
        )
        st.caption(f"Every page shows the current run. The last {MAX_SAVED_RUNS} are kept.")


def _get_form_state(project: Project) -> dict[str, TrainingSettings]:
    initial_state = {"settings": get_last_settings(project)}
    return session.get_project_state(f"settings {project.version}", initial_state)


@show_errors_as_toast()
def _select_run(run_number: int) -> None:
    session.get_writable_project().select_run(run_number)


def _render_settings_form(project: Project, settings: TrainingSettings) -> TrainingSettings:
    """Render the form for `project`, and return `settings` with the form's values applied."""

    def make_key(name: str) -> str:
        return session.make_widget_key(f"{name} {project.version}")

    photos = project.snapshot.photos
    initial_estimator = settings.estimator
    last_settings = get_last_settings(project)
    last_estimator = last_settings.estimator  # The library accepts values past the form's limits.
    backbones = list(SELECTABLE_BACKBONES)
    if photos.features or last_settings.backbone == PRECOMPUTED:
        backbones.append(PRECOMPUTED)
    reference_states = [None, *photos.states]

    backbone_column, variant_column, reference_column = st.columns(3)
    backbone = backbone_column.selectbox(
        "Backbone",
        backbones,
        index=backbones.index(settings.backbone or backbones[0]),
        format_func=get_backbone_title,
        help="The network that turns a photo into numbers. DINOv2-B is about 2 points more "
        "accurate and three times slower, with a 350 MB download. The paper used a CNN.",
        key=make_key("backbone"),
    )
    variant = variant_column.selectbox(
        "Method",
        _VARIANT_LABELS,
        index=list(_VARIANT_LABELS).index(initial_estimator.variant),
        format_func=_VARIANT_LABELS.__getitem__,
        key=make_key("variant"),
    )
    reference_index = reference_column.selectbox(
        "Reference state",
        range(len(reference_states)),
        index=reference_states.index(initial_estimator.reference),
        format_func=lambda index: reference_states[index] or "Random",
        disabled=variant != "paper",
        help="The paper ties every state to this one. The improved method needs none.",
        key=make_key("reference"),
    )

    atoms_column, sparsity_column, eta_column = st.columns(3)
    n_atoms = atoms_column.number_input(
        "Atoms for each state",
        min_value=1,
        max_value=max(_MAX_ATOM_COUNT, last_estimator.n_atoms),
        value=initial_estimator.n_atoms,
        help="Directions in each state's subspace.",
        key=make_key("n_atoms"),
    )
    n_nonzero = sparsity_column.number_input(
        "Atoms for one photo (T0)",
        min_value=1,
        max_value=max(_MAX_ATOM_COUNT, last_estimator.n_nonzero),
        value=initial_estimator.n_nonzero,
        help="How many of a state's atoms may rebuild a photo; all of them at most.",
        key=make_key("n_nonzero"),
    )
    eta = eta_column.number_input(
        "Geodesic weight (η)",
        min_value=0.0,
        max_value=max(_MAX_ETA, float(last_estimator.eta)),
        value=float(initial_estimator.eta),
        step=0.1,
        help="Weight of the geodesic term.",
        key=make_key("eta"),
    )

    training_objects = list(settings.train_on)
    if len(photos.objects) > 1:
        training_objects = st.multiselect(
            "Train on these objects",
            photos.objects,
            default=settings.train_on,
            placeholder="All of them",
            help="The model learns from these alone, and is tested on the others.",
            key=make_key("train_on"),
        )
    estimator = clone(initial_estimator).set_params(
        n_atoms=n_atoms,
        n_nonzero=n_nonzero,
        eta=eta,
        variant=variant,
        reference=reference_states[reference_index],
    )
    return replace(
        settings, backbone=backbone, estimator=estimator, train_on=tuple(training_objects)
    )
