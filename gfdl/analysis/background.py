"""A negative control: how well the background alone predicts the state."""

import numpy as np
import pandas as pd
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from gfdl.analysis import evaluation
from gfdl.analysis.cross_validation import Folds
from gfdl.analysis.metrics import Report

STATIC_SERIES_WARNING = (
    "Only the light or the background changes in this series, so these results are not the "
    "progress of an object. If something does change, point at it and train again."
)
_MAX_MISSING_FRACTION = 0.5
_MIN_EXCESS_ACCURACY = 10  # Percentage points above chance.


def predict_from_background(
    background_features: np.ndarray | None, states: pd.Series, folds: Folds
) -> np.ndarray | None:
    """Return out-of-fold predictions of `states`, or None if too little background is visible.

    `background_features` has shape (n_photos, n_features), with NaN where the object is in the way.
    """
    if background_features is None or not folds.is_tested.any():
        return None
    if np.isnan(background_features).mean() > _MAX_MISSING_FRACTION:
        return None
    classifier = make_pipeline(
        SimpleImputer(strategy="median", keep_empty_features=True),
        StandardScaler(),
        LogisticRegression(class_weight="balanced", tol=1e-3, max_iter=1000),
    )
    methods = {"the background": classifier}
    (predictions,) = evaluation.predict_out_of_fold(
        methods, background_features.astype(float), states, folds
    ).values()
    return predictions


def build_report(predictions: np.ndarray, table: pd.DataFrame, folds: Folds) -> Report:
    """Score the background's `predictions` of the states in `table`.

    Significance counts distinct photos, since the claim is about these photos, not about objects.
    """
    photo_groups = pd.factorize(table.digest)[0]
    return Report({"Background": predictions}, table, folds, photo_groups)


def format_warning(control: Report) -> str:
    """Return a sentence if `control`, the background's report, is well above chance, else ""."""
    if control.warning or control.accuracy < control.chance_accuracy + _MIN_EXCESS_ACCURACY:
        return ""
    return (
        "The states were photographed under different conditions: the background alone tells them "
        f"apart {control.accuracy:.0f}% of the time, where guessing gives "
        f"{control.chance_accuracy:.0f}%."
    )
