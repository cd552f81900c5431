"""How a run is tested: its independent units, its folds, and which photos count in its score."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from gfdl.analysis import cross_validation, holdout
from gfdl.analysis.cross_validation import Folds
from gfdl.analysis.independence import BLOCKS_PER_STATE, SamplingUnits, find_sampling_units
from gfdl.analysis.statistics import SIGNIFICANCE_LEVEL
from gfdl.analysis.trend import compute_series_trend_p_value
from gfdl.runs.run import TrainingSettings

# Frames that stay correlated over more of a block than this also reach across the gap around it.
_MAX_MEMORY_FRACTION = 0.25
_MAX_INTERVAL_RATIO = 4  # Between the 90th and 10th percentile of a time-lapse's frame intervals.
_DRIFT_MESSAGE = (
    "No accuracy can be given: this series changes no more than noise or wandering light would by "
    "chance, and any such drift makes frames resemble their neighbours."
)


class Protocol(NamedTuple):
    """`cv_folds` hold each labeled photo out once, and `scoring_folds` give the accuracy."""

    units: SamplingUnits
    cv_folds: Folds
    scoring_folds: Folds
    is_training: np.ndarray  # The labeled photos, less the test set of a single split.


def plan_protocol(
    table: pd.DataFrame,
    settings: TrainingSettings,
    features: np.ndarray | None = None,
    has_visible_change: bool = False,
) -> Protocol:
    """Return the protocol that `settings` ask for. Raises UserError if `table` allows none.

    Copies share a digest in `table`. Without `features` of shape (n_photos, n_features), similar
    shots and autocorrelation are ignored, which suffices for validation. `has_visible_change` is
    as in `compute_series_trend_p_value`.
    """
    cross_validation.validate_states(table)
    units = find_sampling_units(table, features)
    if settings.stratified:
        cv_folds = cross_validation.make_shot_folds(table, pd.factorize(table.digest)[0])
    else:
        cv_folds = cross_validation.make_folds(table, units)

    if settings.train_on:
        scoring_folds = holdout.split_by_training_objects(table, settings.train_on)
    elif settings.stratified:
        scoring_folds = cv_folds
    elif features is not None and _is_explained_by_drift(
        table, units, features, settings, has_visible_change
    ):
        scoring_folds = cv_folds.restrict(np.zeros(len(table), bool), _DRIFT_MESSAGE)
    else:
        valid_folds = cross_validation.select_valid_tests(table, cv_folds, units)
        scoring_folds = holdout.make_scoring_folds(table, valid_folds, units)

    is_training = table.state.notna().to_numpy()
    if scoring_folds.n_folds == 1:
        is_training = is_training & ~scoring_folds.is_tested
    return Protocol(units, cv_folds, scoring_folds, is_training)


def _is_explained_by_drift(
    table: pd.DataFrame,
    units: SamplingUnits,
    features: np.ndarray,
    settings: TrainingSettings,
    has_visible_change: bool,
) -> bool:
    """Return whether the states are stretches of a time-lapse that has memory but no trend."""
    block_length = table.state.value_counts().median() / BLOCKS_PER_STATE
    if units.memory <= _MAX_MEMORY_FRACTION * block_length:
        return False
    frames = table.reset_index(drop=True).dropna(subset=["state", "time"]).sort_values("time")
    stretch_count = (frames.state != frames.state.shift()).sum()
    if stretch_count >= 2 * frames.state.nunique():  # States that recur are no drift.
        return False
    short_interval, long_interval = np.quantile(np.diff(frames.time.unique()), [0.1, 0.9])
    if not settings.estimator.smooth and long_interval > _MAX_INTERVAL_RATIO * short_interval:
        return False  # Photos taken by hand, in bursts.
    p_value = compute_series_trend_p_value(features[frames.index], has_visible_change)
    return p_value >= SIGNIFICANCE_LEVEL
