"""The training pipeline, from photos to a Run. The library, the commands and the app all use it."""

from collections.abc import Callable, Sequence
from copy import replace
from datetime import datetime
from importlib.metadata import version

import numpy as np
import pandas as pd
from sklearn.base import clone

from gfdl.analysis import background, cross_validation, evaluation, projection, stages, state_graph
from gfdl.datasets import deduplication
from gfdl.datasets.collection import Collection
from gfdl.datasets.edits import Edits
from gfdl.errors import UserError
from gfdl.features.backbones import PRECOMPUTED, SELECTABLE_BACKBONES
from gfdl.features.embedding import Embedding, compute_embedding, get_default_backbone
from gfdl.features.feature_cache import get_recipe_key
from gfdl.features.focus import FocusResult, resolve_focus, validate_focus
from gfdl.features.object_model import ObjectModel
from gfdl.model.clustering import discover_states
from gfdl.model.estimator import GFDL
from gfdl.progress import ProgressCallback, ignore_progress
from gfdl.runs.out_of_fold import TrainingData, build_predictor, predict_out_of_fold
from gfdl.runs.positions import fit_positions
from gfdl.runs.protocol import plan_protocol
from gfdl.runs.run import Run, TrainingSettings, unify_duplicate_digests
from gfdl.text import get_natural_sort_key

_MAX_SIZE_FOR_BASELINES = 40_000  # Photos × states. Past it, the SVM takes most of the time.


def train_run(
    photos: Collection,
    settings: TrainingSettings,
    features: np.ndarray | None = None,
    *,
    previous_run: Run | None = None,
    progress: ProgressCallback = ignore_progress,
    embedding_progress: ProgressCallback | None = None,
    on_focus: Callable[[FocusResult], None] | None = None,
    on_iteration: Callable[[float], None] | None = None,
) -> Run:
    """Fit GF-DL to `photos` with `settings`, and score every photo out of fold.

    `features` of shape (n_photos, n_features) are extracted unless given, reusing those of
    `previous_run`; that step reports to `embedding_progress` if there is one. Given features
    count as those of whole photos. `on_focus` receives the object model before they are
    extracted, and `on_iteration` the objective after each iteration.
    """
    estimator = clone(settings.estimator)
    if stages.needs_stages(photos):
        photos = assign_stages(photos)
        if settings.infers_smooth:
            estimator.set_params(smooth=len(photos.objects) < cross_validation.N_FOLDS)
    backbone = settings.backbone or get_default_backbone(photos)
    settings = replace(settings, backbone=backbone, estimator=clone(estimator))
    validate_settings(photos, settings)
    focus_result, background_features = FocusResult(), None
    if features is None:
        previous_focus = previous_run.focus_result if previous_run else None
        focus_result = resolve_focus(
            photos, backbone, settings.focus, settings.object_point, previous_focus, progress
        )
        if on_focus:
            on_focus(focus_result)
        features, background_features = extract_features(
            photos,
            backbone,
            focus_result.object_model,
            previous_run,
            embedding_progress or progress,
        )

    if estimator.smooth:  # Neighboring frames of a series look the same without being duplicates.
        canonical_indices = deduplication.find_exact_duplicates(photos)
    else:
        canonical_indices = deduplication.find_near_duplicates(photos, progress)
    table = unify_duplicate_digests(photos, canonical_indices)
    has_visible_change = focus_result.has_visible_change(settings.object_point)
    protocol = plan_protocol(table, settings, features, has_visible_change)
    units, cv_folds, scoring_folds, is_training = protocol
    data = TrainingData(
        photos, features, canonical_indices, units, cv_folds, is_training, focus_result.object_model
    )

    _fit_estimator(estimator, data, progress, on_iteration)
    scores, fold_projections = predict_out_of_fold(estimator, data, progress)
    predictor, out_of_fold = build_predictor(backbone, estimator, data, scores, progress)
    curve, curve_positions = fit_positions(data, predictor.state_sequence, progress)
    predictor = replace(predictor, position_curve=curve)
    predictions = estimator.classes_[scores.argmax(axis=1)]
    run = Run(
        photos=photos,
        digests=photos.table.digest.to_numpy(str),
        settings=settings,
        predictor=predictor,
        features=features,
        pca_features=projection.compute_pca(features),
        groups=units.groups,
        cv_folds=cv_folds,
        folds=scoring_folds,
        out_of_fold=out_of_fold,
        fold_projections=fold_projections,
        method_predictions={evaluation.get_method_name(estimator): predictions},
        version=version("gfdl-explorer"),
        trained_at=datetime.now().astimezone().isoformat(timespec="seconds"),
        curve_positions=curve_positions,
        focus_result=focus_result,
        background_features=background_features,
        background_predictions=background.predict_from_background(
            background_features, table.state, scoring_folds
        ),
    )
    if table.state.count() * len(predictor.classes) > _MAX_SIZE_FOR_BASELINES:
        return run
    return add_baselines(run, evaluation.QUICK_BASELINES, progress)


def add_baselines(
    run: Run, names: Sequence[str], progress: ProgressCallback = ignore_progress
) -> Run:
    """Return `run` with the baselines in `names` scored on its folds."""
    missing_names = [name for name in names if name not in run.method_predictions]
    methods = evaluation.make_baselines(run.predictor.estimator, missing_names)
    states = run.photos.table.state
    predictions = evaluation.predict_out_of_fold(methods, run.features, states, run.folds, progress)
    return replace(run, method_predictions=run.method_predictions | predictions)


def validate_settings(photos: Collection, settings: TrainingSettings) -> None:
    """Raise whatever is wrong with `settings` for `photos`, before any photo is decoded."""
    settings.estimator.validate_parameters()
    if settings.train_on and settings.stratified:
        raise UserError("Training on some objects and stratified folds are two tests. Choose one.")
    photos.validate_names("object", settings.train_on)
    backbone = settings.backbone or get_default_backbone(photos)
    if backbone not in (choices := [*SELECTABLE_BACKBONES, PRECOMPUTED]):
        raise ValueError(f"backbone must be one of {choices}; got {backbone!r}.")
    validate_focus(photos, backbone, settings.focus, settings.object_point)
    plan_protocol(photos.table, settings)


def make_stage_edit(photos: Collection) -> Callable[[Edits], Edits]:
    """Return the edit that labels `photos`, which have times but no states, with their stages."""
    names = stages.find_stages(photos)
    order = sorted(set(names) - {""}, key=get_natural_sort_key)
    return lambda edits: edits.relabel(photos.ids, names).set_order(order)


def assign_stages(photos: Collection) -> Collection:
    """Return `photos` with stages as their states if they need them, and else unchanged."""
    if not stages.needs_stages(photos):
        return photos
    return make_stage_edit(photos)(Edits()).apply(photos)


def extract_features(
    photos: Collection,
    backbone: str,
    object_model: ObjectModel | None = None,
    previous_run: Run | None = None,
    progress: ProgressCallback = ignore_progress,
) -> Embedding:
    """Return the features of `object_model`'s object in `photos`, or of the whole photos.

    Those of `previous_run` are reused, since an imported project has only downsized photos.
    """
    feature_key = get_recipe_key(backbone, object_model)
    if (
        not previous_run
        or backbone == PRECOMPUTED
        or previous_run.predictor.feature_key != feature_key
    ):
        return compute_embedding(photos, backbone, progress, object_model)
    features, background_features = previous_run.features, previous_run.background_features
    if np.array_equal(previous_run.digests, photos.table.digest):
        return Embedding(features, background_features)
    row_by_digest = {digest: row for row, digest in enumerate(previous_run.digests.tolist())}
    rows = photos.table.digest.map(row_by_digest).fillna(-1).to_numpy(int)
    embedding = Embedding(
        features[rows], None if background_features is None else background_features[rows]
    )
    if (is_new := rows < 0).any():
        new_embedding = compute_embedding(photos.take(is_new), backbone, progress, object_model)
        for values, new_values in zip(embedding, new_embedding, strict=True):
            if values is not None:
                values[is_new] = new_values
    return embedding


def cluster_photos(
    photos: Collection,
    settings: TrainingSettings,
    n_states: int | None = None,
    previous_run: Run | None = None,
    progress: ProgressCallback = ignore_progress,
) -> np.ndarray:
    """Return a cluster index for each of `photos`, numbered so that neighbors are consecutive.

    The number of clusters is proposed if `n_states` is None.
    """
    backbone = settings.backbone or get_default_backbone(photos)
    if previous_run and previous_run.predictor.backbone == backbone:
        object_model = previous_run.predictor.object_model
    else:
        object_model = resolve_focus(
            photos, backbone, settings.focus, progress=progress
        ).object_model
    features = extract_features(photos, backbone, object_model, previous_run, progress).features
    progress("Looking for states", 0, 1)
    clusters = discover_states(features, n_states, photos.table.object)
    if clusters.max() == 0:
        return clusters
    names = clusters.astype(str)
    estimator = GFDL().fit(features, names)
    tree = state_graph.build_spanning_tree(estimator.classes_.tolist(), estimator.similarity_)
    clustered_photos = replace(photos, table=photos.table.assign(state=names))
    sequence = stages.orient_by_time(state_graph.find_state_sequence(tree), clustered_photos)
    return pd.Index(state_graph.order_states(tree, sequence)).get_indexer(names)


def _fit_estimator(
    estimator: GFDL,
    data: TrainingData,
    progress: ProgressCallback,
    on_iteration: Callable[[float], None] | None,
) -> None:
    def report_iteration(objective: float) -> None:
        if on_iteration:
            on_iteration(objective)
        progress("Learning the states", estimator.n_iter_, estimator.max_iter)

    progress("Learning the states", 0, estimator.max_iter)
    X = data.features if data.is_training.all() else data.features[data.is_training]
    y = data.photos.table.state[data.is_training].to_numpy(str)
    estimator.fit(X, y, on_round=report_iteration)
