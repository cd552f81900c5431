"""Fits the curve that reads progress, and reads each training photo without having seen it."""

import numpy as np

from gfdl.analysis.sequence_position import fit_position_curve, make_position_targets
from gfdl.analysis.stages import compute_elapsed_time
from gfdl.model.principal_curve import PrincipalCurve
from gfdl.progress import ProgressCallback, ignore_progress
from gfdl.runs.out_of_fold import TrainingData

_MIN_TRAINING_COUNT = 8


def fit_positions(
    data: TrainingData, state_sequence: list[str], progress: ProgressCallback = ignore_progress
) -> tuple[PrincipalCurve, np.ndarray] | tuple[None, None]:
    """Return the curve along `state_sequence` for new photos, and each photo's held-out progress.

    Both are None if time does not order the photos within their states. Progress is then the
    position on the geodesics.
    """
    if not data.photos.has_time:
        return None, None
    table = data.photos.table
    state_indices = table.state.map({state: index for index, state in enumerate(state_sequence)})
    times = compute_elapsed_time(data.photos)
    targets = make_position_targets(state_indices.astype(float), table.object, times)
    splits = list(data.cv_folds.iterate_splits())
    fold_targets = [targets[targets.index.isin(training_rows)] for training_rows, _ in splits]
    final_targets = targets[data.is_training[targets.index]]
    if min(map(len, [final_targets, *fold_targets])) < _MIN_TRAINING_COUNT:
        return None, None

    curve = fit_position_curve(data.features, final_targets)
    positions = curve.predict(data.features)
    for fold_index in range(len(splits)):
        progress("Measuring progress", fold_index, len(splits))
        is_held_out = data.scoring_fold_indices == fold_index
        fold_curve = fit_position_curve(data.features, fold_targets[fold_index])
        positions[is_held_out] = fold_curve.predict(data.features[is_held_out])
    return curve, positions
