"""One immutable training: its photos, settings, predictor and out-of-fold results."""

from copy import replace
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import softmax

from gfdl.analysis import background, evaluation, geodesic_positions, label_errors
from gfdl.analysis.cross_validation import Folds
from gfdl.analysis.geodesic_positions import FoldProjection
from gfdl.analysis.metrics import Report
from gfdl.analysis.stages import compute_elapsed_time
from gfdl.datasets.collection import Collection
from gfdl.errors import UserError
from gfdl.features.backbones import PRECOMPUTED
from gfdl.features.focus import FocusResult
from gfdl.features.object_model import ObjectPoint
from gfdl.model.estimator import GFDL
from gfdl.runs.predictor import Predictor

type TrainingLabels = dict[str, list[str]]


@dataclass(frozen=True)
class TrainingSettings:
    """What to train. With no `backbone`, it is the collection's default."""

    backbone: str | None = None
    estimator: GFDL = field(default_factory=GFDL)  # Only its parameters count; a clone is fitted.
    train_on: tuple[str, ...] = ()  # The training objects. The others are then the test set.
    stratified: bool = False  # Folds that ignore objects, and any split of the collection's.
    focus: str = "auto"  # One of FOCUS_OPTIONS.
    object_point: ObjectPoint | None = None  # The user's example of the object.
    infers_smooth: bool = True  # Whether a series with no states sets the estimator's `smooth`.


class OutOfFoldResults(NamedTuple):
    """Arrays with a row for each photo, from a model that never saw its label."""

    scores: np.ndarray  # Of shape (n_photos, n_classes).
    inverse_temperature: np.ndarray  # Of the row's softmax, fitted on the other folds.
    label_error_scores: np.ndarray  # Log odds against the photo's label.
    suggested_classes: np.ndarray  # The index of the class that those odds favor.
    is_ood: np.ndarray
    canonical_indices: np.ndarray  # The row of the first photo that looks the same.


@dataclass(frozen=True, eq=False)
class Run:
    """Arrays have a row for each of `photos`, which keep the labels that they were trained with.

    `cv_folds` hold every labeled photo out once. `folds` give the scores and `method_predictions`:
    they are the same folds, or a single split into training and test sets.
    """

    photos: Collection
    digests: np.ndarray  # Of the files at training time. `photos` follows later changes.
    settings: TrainingSettings
    predictor: Predictor
    features: np.ndarray
    pca_features: np.ndarray
    groups: np.ndarray  # Each photo's independent unit; see `gfdl.analysis.independence`.
    cv_folds: Folds
    folds: Folds
    out_of_fold: OutOfFoldResults
    fold_projections: list[FoldProjection]
    method_predictions: dict[str, np.ndarray]
    version: str  # Of the product that trained it.
    trained_at: str
    curve_positions: np.ndarray | None = None  # Out of fold, if the predictor has a curve.
    focus_result: FocusResult = field(default_factory=FocusResult)
    background_features: np.ndarray | None = None  # None for whole-photo features.
    background_predictions: np.ndarray | None = None  # Out of fold. None with no background.
    uses_earlier_method: bool = False  # Saved by 0.3.0 or earlier, whose folds could leak.

    @property
    def focus(self) -> str:
        """What the features describe: "object" or "photo"."""
        return "object" if self.predictor.object_model else "photo"

    @cached_property
    def class_indices(self) -> np.ndarray:
        """Each photo's index in the predictor's `classes`, or −1 if it is unlabeled."""
        return self.predictor.encode_states(self.photos.table.state)

    @cached_property
    def predictions(self) -> np.ndarray:
        """The out-of-fold prediction for each photo. For a tested one, it is what was scored."""
        estimator = self.predictor.estimator
        scored = self.method_predictions[evaluation.get_method_name(estimator)]
        top_classes = estimator.classes_[self.out_of_fold.scores.argmax(axis=1)]
        return np.where(self.folds.is_tested, scored, top_classes)

    @cached_property
    def probabilities(self) -> np.ndarray:
        """Calibrated out-of-fold probabilities, of shape (n_photos, n_classes)."""
        logits = self.out_of_fold.inverse_temperature[:, None] * self.out_of_fold.scores
        return softmax(logits, axis=1)

    @cached_property
    def confidence(self) -> np.ndarray:
        """The probability of each photo's prediction."""
        predicted_indices = self.predictor.encode_states(self.predictions)
        return self.probabilities[np.arange(len(predicted_indices)), predicted_indices]

    @cached_property
    def sequence_positions(self) -> np.ndarray:
        """Each photo's out-of-fold progress, from 0 to 1 along the state sequence."""
        if self.curve_positions is not None:
            return self.curve_positions
        return self.compute_positions(*self.predictor.state_sequence)

    @cached_property
    def report(self) -> Report:
        table = unify_duplicate_digests(self.photos, self.out_of_fold.canonical_indices)
        report = Report(self.method_predictions, table, self.folds, self.groups, self.features)
        if self.background_predictions is not None and report.has_accuracy:
            control = background.build_report(self.background_predictions, table, self.folds)
            report.background_accuracy = control.accuracy
            report.background_warning = background.format_warning(control)
        if self.focus_result.is_static:
            report.warning = background.STATIC_SERIES_WARNING
        return report

    @cached_property
    def adjacent_accuracy(self) -> float | None:
        """The percentage of tested photos predicted at most one state off.

        It is None unless the order of states is known, from time or from the user.
        """
        sequence = pd.Index(self.predictor.state_sequence)
        if len(sequence) < 3 or not (self.photos.order or self.photos.has_time):
            return None
        if not self.report.has_accuracy:
            return None
        true_indices = sequence.get_indexer(self.photos.table.state)
        predicted_indices = sequence.get_indexer(self.predictions)
        is_adjacent = (predicted_indices >= 0) & (np.abs(true_indices - predicted_indices) <= 1)
        is_counted = self.folds.is_tested & (true_indices >= 0)
        return float(100 * is_adjacent[is_counted].mean()) if is_counted.any() else None

    @cached_property
    def duplicate_rows(self) -> np.ndarray:
        """The rows of photos that look the same as an earlier one."""
        canonical_indices = self.out_of_fold.canonical_indices
        return np.flatnonzero(canonical_indices != np.arange(len(canonical_indices)))

    @cached_property
    def table(self) -> pd.DataFrame:
        """The photos' table, with each photo's out-of-fold results."""
        canonical_rows = self.out_of_fold.canonical_indices[self.duplicate_rows]
        copy_of = np.full(len(self.class_indices), None, object)
        copy_of[self.duplicate_rows] = self.photos.table.path.iloc[canonical_rows]
        return self.predictor.tabulate(
            self.photos.table,
            self.predictions,
            self.probabilities,
            progress=self.sequence_positions,
            suspect=label_errors.is_label_error(self.out_of_fold.label_error_scores),
            unfamiliar=self.out_of_fold.is_ood,
            tested=self.folds.is_tested,
            copy_of=copy_of,
        )

    @property
    def missing_baselines(self) -> tuple[str, ...]:
        """The quick baselines if they were not scored, else the slow ones, else none."""
        for names in (evaluation.QUICK_BASELINES, evaluation.SLOW_BASELINES):
            if names[0] not in self.method_predictions:
                return names
        return ()

    def matches(self, photos: Collection) -> bool:
        """Return whether the run was trained on exactly `photos`, with their current labels."""
        is_same = (
            np.array_equal(self.photos.ids, photos.ids)
            and get_training_labels(self.photos) == get_training_labels(photos)
            and np.array_equal(self.digests, photos.table.digest)
        )
        if is_same and self.predictor.backbone == PRECOMPUTED:
            features = (photos.features.get(digest, ()) for digest in photos.table.digest)
            return all(map(np.array_equal, features, self.features, strict=True))
        return is_same

    def is_chronological(self, source: str, target: str) -> bool:
        """Return whether the photos of the state `target` were taken after those of `source`."""
        times = compute_elapsed_time(self.photos)
        source_time = times[self.photos.get_state_rows(source)].median()
        return bool(source_time <= times[self.photos.get_state_rows(target)].median())

    def compute_positions(self, *states: str) -> np.ndarray:
        """Return each photo's out-of-fold t* on the geodesics through `states`, in their order."""
        self.photos.validate_names("state", states)
        if len(set(states)) < 2:
            raise UserError("A transition needs two different states.")
        class_indices = self.predictor.encode_states(states).tolist()
        segment_power = self.predictor.estimator.segment_power
        return geodesic_positions.compute_positions(
            self.fold_projections, class_indices, segment_power
        )


def unify_duplicate_digests(photos: Collection, canonical_indices: np.ndarray) -> pd.DataFrame:
    """Return the table of `photos`, where row i has the digest of row `canonical_indices[i]`."""
    return photos.table.assign(digest=photos.table.digest.to_numpy()[canonical_indices])


def get_training_labels(photos: Collection) -> TrainingLabels:
    """Return the columns of `photos` that training reads. A missing value is an empty string."""
    columns = photos.table.reindex(columns=["state", "object", "split"]).astype("str")
    return {name: columns[name].fillna("").tolist() for name in columns}


def restore_training_photos(
    photos: Collection, ids: np.ndarray, labels: TrainingLabels
) -> Collection:
    """Return the `photos` with these `ids`, and with the `labels` that they were trained with."""
    training_photos = photos.take(photos.get_rows(ids))
    columns = pd.DataFrame(labels, dtype="str").replace("", None)
    table = training_photos.table.assign(**{name: columns[name] for name in columns})
    if "split" in columns and columns.split.isna().all():
        table = table.drop(columns="split")
    return replace(training_photos, table=table)
