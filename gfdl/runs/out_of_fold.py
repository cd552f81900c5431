"""Each photo's results from a model that never saw it, and what is calibrated on them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from gfdl.analysis import cross_validation, evaluation, stages, state_graph
from gfdl.analysis.cross_validation import NO_FOLD, Folds
from gfdl.analysis.geodesic_positions import FoldProjection
from gfdl.analysis.independence import SamplingUnits, UnitKind, find_cells
from gfdl.analysis.label_errors import compute_label_error_scores
from gfdl.datasets.collection import Collection
from gfdl.features.backbones import get_class_token_size
from gfdl.features.object_model import ObjectModel
from gfdl.model.calibration import fit_inverse_temperature
from gfdl.model.estimator import GFDL
from gfdl.model.ood import OODDetector
from gfdl.progress import ProgressCallback, ignore_progress
from gfdl.runs.predictor import Predictor
from gfdl.runs.run import OutOfFoldResults, unify_duplicate_digests

_MANY_OBJECTS = 20  # With so many, an unseen object is no harder than an unseen photo.


@dataclass(frozen=True, eq=False)
class TrainingData:
    """The input of a training. Every array has a row for each of `photos`."""

    photos: Collection
    features: np.ndarray
    canonical_indices: np.ndarray  # The row of the first photo that looks the same.
    units: SamplingUnits
    cv_folds: Folds
    is_training: np.ndarray  # Whether the final estimator learns from the photo.
    object_model: ObjectModel | None = None  # What `features` were pooled with.

    @cached_property
    def table(self) -> pd.DataFrame:
        """The photos' table, in which duplicates share one digest."""
        return unify_duplicate_digests(self.photos, self.canonical_indices)

    @cached_property
    def scoring_fold_indices(self) -> np.ndarray:
        """The fold whose model scores each photo, or NO_FOLD for the final model.

        The final model scores a photo only if it has seen neither it nor a duplicate.
        """
        folds = pd.Series(self.cv_folds.fold_indices).where(self.cv_folds.is_tested)
        folds = folds.fillna(folds.groupby(self.canonical_indices).transform("first"))
        is_seen = np.isin(self.canonical_indices, self.canonical_indices[self.is_training])
        return folds.where(is_seen, NO_FOLD).to_numpy(int)


def predict_out_of_fold(
    estimator: GFDL, data: TrainingData, progress: ProgressCallback = ignore_progress
) -> tuple[np.ndarray, list[FoldProjection]]:
    """Return scores of shape (n_photos, n_classes), and each scoring model's projection."""
    table = data.table
    scores = np.empty((len(table), len(estimator.classes_)))
    projections = []

    def score_rows(model: GFDL, mask: np.ndarray) -> None:
        if len(rows := np.flatnonzero(mask)):
            prepared = model.prepare(data.features[rows])
            scores[rows] = model.score_prepared(prepared)
            projections.append(FoldProjection.from_estimator(model, rows, prepared))

    stage = f"Testing {evaluation.get_method_name(estimator)}"
    fold_models = evaluation.fit_fold_models(
        estimator, data.features, table.state, data.cv_folds, stage, progress
    )
    for fold_index, (model, _) in enumerate(fold_models):
        score_rows(model, data.scoring_fold_indices == fold_index)
    score_rows(estimator, data.scoring_fold_indices == NO_FOLD)
    return scores, projections


def build_predictor(
    backbone: str,
    estimator: GFDL,
    data: TrainingData,
    scores: np.ndarray,
    progress: ProgressCallback = ignore_progress,
) -> tuple[Predictor, OutOfFoldResults]:
    """Calibrate the fitted `estimator` on out-of-fold `scores` of shape (n_photos, n_classes)."""
    class_indices = pd.Index(estimator.classes_).get_indexer(data.table.state)
    inverse_temperature, row_temperatures = _fit_temperatures(data, scores, class_indices)
    ood_detector, is_ood = _fit_ood_detector(backbone, data)
    state_sequence = _find_state_sequence(estimator, data.photos)
    audit_scores = _compute_audit_scores(estimator, data, scores, progress)
    out_of_fold = OutOfFoldResults(
        scores=scores,
        inverse_temperature=row_temperatures,
        label_error_scores=compute_label_error_scores(audit_scores, class_indices),
        suggested_classes=audit_scores.argmax(axis=1),
        is_ood=is_ood,
        canonical_indices=data.canonical_indices,
    )
    predictor = Predictor(
        backbone,
        estimator,
        inverse_temperature,
        ood_detector,
        state_sequence,
        object_model=data.object_model,
    )
    return predictor, out_of_fold


def _fit_temperatures(
    data: TrainingData, scores: np.ndarray, class_indices: np.ndarray
) -> tuple[float, np.ndarray]:
    """Return the inverse temperature for new photos, and each row's as set by the other folds."""
    cells = find_cells(data.units.groups, data.table.state)

    def fit_on_rows(mask: np.ndarray) -> float:
        observation_count = len(np.unique(cells[mask]))
        return fit_inverse_temperature(
            scores[mask], class_indices[mask], observation_count=observation_count
        )

    overall = fit_on_rows(data.is_training)
    by_row = np.full(len(scores), overall)
    for fold in range(data.cv_folds.n_folds):
        is_in_fold = data.is_training & (data.cv_folds.fold_indices == fold)
        is_other = data.is_training & ~is_in_fold
        if is_other.any():
            by_row[is_in_fold] = fit_on_rows(is_other)
    return overall, by_row


def _fit_ood_detector(backbone: str, data: TrainingData) -> tuple[OODDetector, np.ndarray]:
    groups = data.units.groups[data.canonical_indices]
    token_size = get_class_token_size(backbone)
    describes_object = data.object_model is not None
    return OODDetector.fit(data.features, data.is_training, groups, token_size, describes_object)


def _find_state_sequence(estimator: GFDL, photos: Collection) -> list[str]:
    """Return the user's order of states or, without one, the longest path in the spanning tree."""
    classes = estimator.classes_.tolist()
    user_sequence = [state for state in photos.order if state in classes]
    if len(user_sequence) >= 2:
        return user_sequence
    tree = state_graph.build_spanning_tree(classes, estimator.similarity_)
    sequence = state_graph.find_state_sequence(tree, photos.original_names)
    return stages.orient_by_time(sequence, photos)


def _compute_audit_scores(
    estimator: GFDL, data: TrainingData, scores: np.ndarray, progress: ProgressCallback
) -> np.ndarray:
    """Return scores for checking labels, from models that saw other photos of the same object."""
    table = data.table
    has_few_objects = data.units.kind is UnitKind.OBJECT and table.object.nunique() < _MANY_OBJECTS
    if not has_few_objects and data.is_training.sum() == table.state.count():
        return scores
    folds = data.cv_folds
    if has_few_objects:
        folds = cross_validation.make_shot_folds(table, data.units.find_shots())
    audit_scores = scores.copy()
    for model, rows in evaluation.fit_fold_models(
        estimator, data.features, table.state, folds, "Checking the labels", progress
    ):
        audit_scores[rows] = model.transform(data.features[rows])
    return audit_scores
