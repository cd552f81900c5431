"""Out-of-fold predictions of GF-DL and the paper's baselines."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone

from gfdl.analysis.cross_validation import Folds
from gfdl.model.baselines import KSVD, PCASubspaces, make_linear_svm, make_normalized_pipeline
from gfdl.model.discriminative import FDDL, LCKSVD
from gfdl.model.estimator import GFDL
from gfdl.progress import ProgressCallback, ignore_progress, track_progress

QUICK_BASELINES = ("Linear SVM", "PCA subspaces")
SLOW_BASELINES = ("K-SVD", "LC-KSVD", "FDDL")


def get_method_name(estimator: GFDL) -> str:
    """Return the name of `estimator` in result tables, which depends on its variant."""
    return "GF-DL (paper)" if estimator.variant == "paper" else "GF-DL"


def make_baselines(estimator: GFDL, names: Sequence[str]) -> dict[str, Any]:
    """Return the unfitted baselines in `names`, with the n_atoms and n_nonzero of `estimator`."""
    n_atoms = estimator.n_atoms
    n_nonzero = estimator.n_nonzero
    baselines = {
        "Linear SVM": make_linear_svm(),
        "PCA subspaces": PCASubspaces(n_atoms=n_atoms),
        "K-SVD": KSVD(n_atoms=n_atoms, n_nonzero=n_nonzero),
        "LC-KSVD": make_normalized_pipeline(LCKSVD(n_atoms=n_atoms, n_nonzero=n_nonzero)),
        "FDDL": make_normalized_pipeline(FDDL(n_atoms=n_atoms)),
    }
    return {name: baselines[name] for name in names}


def fit_fold_models[Estimator: BaseEstimator](
    estimator: Estimator,
    X: np.ndarray,
    states: pd.Series,
    folds: Folds,
    stage: str = "",
    progress: ProgressCallback = ignore_progress,
) -> Iterator[tuple[Estimator, np.ndarray]]:
    """Yield, for each of `folds`, a clone of `estimator` fitted without it, and its test rows.

    `X` has shape (n_samples, n_features), and `states` (n_samples,). Samples whose state is missing
    are excluded from training. `progress` is called with `stage` for each fold.
    """
    y = states.fillna("").to_numpy(str)
    is_labeled = states.notna().to_numpy()
    splits = track_progress(folds.iterate_splits(), stage, folds.n_folds, progress)
    for train_rows, test_rows in splits:
        labeled_rows = train_rows[is_labeled[train_rows]]
        yield clone(estimator).fit(X[labeled_rows], y[labeled_rows]), test_rows


def predict_out_of_fold(
    estimators: Mapping[str, Any],
    X: np.ndarray,
    states: pd.Series,
    folds: Folds,
    progress: ProgressCallback = ignore_progress,
) -> dict[str, np.ndarray]:
    """Return the out-of-fold predictions, of shape (n_samples,), of each of `estimators` by name.

    `X`, `states`, `folds` and `progress` are as in `fit_fold_models`. Untested samples get "".
    """
    method_predictions = {}
    for name, estimator in estimators.items():
        predictions = np.full(len(X), "", object)
        fold_models = fit_fold_models(estimator, X, states, folds, f"Testing {name}", progress)
        for model, test_rows in fold_models:
            predictions[test_rows] = model.predict(X[test_rows])
        method_predictions[name] = predictions.astype(str)
    return method_predictions
