"""Long tasks on a project. Each runs the pipeline on its photos, and saves the outcome."""

from collections.abc import Callable
from copy import replace
from itertools import count, islice

import numpy as np
from sklearn.base import clone

from gfdl.analysis.cross_validation import validate_states
from gfdl.analysis.stages import needs_stages
from gfdl.errors import UserError
from gfdl.features.backbones import PRECOMPUTED, SELECTABLE_BACKBONES
from gfdl.features.embedding import get_default_backbone
from gfdl.progress import ProgressCallback, ignore_progress
from gfdl.runs import training
from gfdl.runs.results import RunResults
from gfdl.runs.run import TrainingSettings
from gfdl.workspace.preview import MapPreview
from gfdl.workspace.project import Project


def find_validation_error(project: Project) -> UserError | None:
    """Return the reason why the photos of `project` cannot be trained on, if there is one."""
    snapshot = project.snapshot
    for source in snapshot.raw_collection.sources:
        if source.ambiguity:
            return UserError(f"{source.ambiguity} Answer that on the Collection page first.")
    try:
        if not needs_stages(snapshot.photos):
            validate_states(snapshot.photos.table)
    except UserError as error:
        return error
    return None


def get_last_settings(project: Project) -> TrainingSettings:
    """Return the current run's settings as far as they still apply, or else the defaults."""
    snapshot = project.snapshot
    photos = snapshot.photos
    if snapshot.results is None:
        return TrainingSettings(get_default_backbone(photos))
    settings = snapshot.results.run.settings
    if settings.backbone not in (*SELECTABLE_BACKBONES, PRECOMPUTED):
        settings = replace(settings, backbone=get_default_backbone(photos))
    if snapshot.results.run.uses_earlier_method:  # Its whole-photo focus was not the user's choice.
        settings = replace(settings, focus="auto")
    estimator = clone(settings.estimator)
    if estimator.reference not in photos.states:
        estimator.reference = None
    train_on = tuple(name for name in settings.train_on if name in photos.objects)
    if settings.object_point and settings.object_point.photo_id not in photos.ids:
        settings = replace(settings, object_point=None)
    return replace(settings, estimator=estimator, train_on=train_on)


def train_project(
    project: Project,
    settings: TrainingSettings | None = None,
    progress: ProgressCallback = ignore_progress,
    on_iteration: Callable[[float], None] | None = None,
) -> RunResults:
    """Train on the photos of `project`, and save the run as its current one.

    `settings` default to the last ones. On failure or cancellation the project is unchanged.
    """
    snapshot = project.snapshot
    photos, previous = snapshot.photos, snapshot.results
    settings = settings or get_last_settings(project)
    backbone = settings.backbone or get_default_backbone(photos)
    project.preview = preview = MapPreview(training.assign_stages(photos), backbone, progress)
    try:
        run = training.train_run(
            photos,
            settings,
            previous_run=previous.run if previous else None,
            progress=progress,
            embedding_progress=preview.report,
            on_focus=preview.set_focus,
            on_iteration=on_iteration,
        )
        results = RunResults(run)
        results.maps.compute(previous.maps if previous else None, progress)
    finally:
        project.preview = None
    if needs_stages(photos):
        project.edit("find stages", training.make_stage_edit(photos))
    return project.save_run(results)


def add_baselines(project: Project, progress: ProgressCallback = ignore_progress) -> None:
    """Score the next baselines on the folds of the current run of `project`, and save them."""
    results, number = project.snapshot.results, project.run_number
    assert results, "add_baselines needs a trained project."
    run = training.add_baselines(results.run, results.run.missing_baselines, progress)
    project.save_run(RunResults(run, results.maps.coordinates), number)


def propose_states(
    project: Project, n_states: int | None = None, progress: ProgressCallback = ignore_progress
) -> None:
    """Cluster the unnamed photos of `project` into `n_states` states, called "group 1" and on."""
    snapshot = project.snapshot
    is_unnamed = find_unnamed_photos(project)
    photos = snapshot.photos.take(is_unnamed)
    if len(photos.table) < 2 * (n_states or 2):
        raise UserError("There are too few unlabelled photos: each state needs two.")
    previous_run = snapshot.results.run if snapshot.results else None
    settings = get_last_settings(project)
    clusters = training.cluster_photos(photos, settings, n_states, previous_run, progress)

    existing_names = set(snapshot.photos.table.state[~is_unnamed].str.casefold())
    candidate_names = (f"group {number}" for number in count(1))
    free_names = (name for name in candidate_names if name not in existing_names)
    states = np.array([*islice(free_names, clusters.max() + 1)], object)[clusters]
    project.edit("find states", lambda edits: edits.relabel(photos.ids, states).set_order([]))


def find_unnamed_photos(project: Project) -> np.ndarray:
    """Return a mask of the photos with no state, or only one that `propose_states` gave them."""
    snapshot = project.snapshot
    states = snapshot.photos.table.state
    is_edited = np.isin(snapshot.photos.ids, list(snapshot.edits.states))
    is_proposed = states.str.fullmatch(r"group \d+") & is_edited
    return (states.isna() | is_proposed).to_numpy()
