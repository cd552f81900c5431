"""The scores that the GF-DL map shows: those of fold models, for every photo."""

import numpy as np
import pandas as pd

from gfdl.analysis import evaluation
from gfdl.analysis.cross_validation import NO_FOLD
from gfdl.progress import ProgressCallback, ignore_progress
from gfdl.runs.run import Run


def compute_map_scores(run: Run, progress: ProgressCallback = ignore_progress) -> np.ndarray:
    """Return scores of shape (n_photos, n_classes), each from a fold model of `run`.

    `run.out_of_fold` scores unlabeled photos, and the test set of a single split, with the final
    model. That model has seen more photos, and often the same object, so its scores are on another
    scale, and t-SNE would draw those photos as separate clusters.
    """
    scores = run.out_of_fold.scores.copy()
    needs_scores = ~run.cv_folds.is_tested
    if run.folds.n_folds == 1:
        needs_scores |= run.folds.is_tested
    if not needs_scores.any():
        return scores

    fold_indices = _assign_all_folds(run)
    states = run.photos.table.state
    fold_models = evaluation.fit_fold_models(
        run.predictor.estimator, run.features, states, run.cv_folds, "Drawing the maps", progress
    )
    for fold_index, (model, _) in enumerate(fold_models):
        rows = np.flatnonzero(needs_scores & (fold_indices == fold_index))
        if len(rows):
            scores[rows] = model.transform(run.features[rows])
    return scores


def _assign_all_folds(run: Run) -> np.ndarray:
    """Return a fold index for every photo of `run`, of shape (n_photos,).

    An unlabeled photo joins the fold that holds out its duplicate, or else its group. Groups with
    no labeled photo are distributed over the folds.
    """
    labeled_folds = pd.Series(run.cv_folds.fold_indices).where(run.cv_folds.is_tested)
    folds = labeled_folds
    for keys in (run.out_of_fold.canonical_indices, run.groups):
        folds = folds.fillna(labeled_folds.groupby(keys).transform("first"))
    fold_indices = folds.fillna(NO_FOLD).to_numpy(int, copy=True)
    is_unassigned = fold_indices == NO_FOLD
    group_indices, _ = pd.factorize(run.groups[is_unassigned])
    fold_indices[is_unassigned] = group_indices % run.cv_folds.n_folds
    return fold_indices
