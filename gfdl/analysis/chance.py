"""Whether out-of-fold accuracy exceeds chance, counting independent units and not photos."""

from itertools import combinations

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.preprocessing import normalize

from gfdl.analysis.independence import find_cells

# Standard errors above chance. Folds share training photos, so the variance exceeds the binomial.
_CRITICAL_Z_SCORE = 2.7
_ROUNDING_TOLERANCE = 1e-9
_REPLICATION_ALPHA = 0.02
_MAX_REPLICATION_UNITS = 40  # With more, the test of accuracy has enough power by itself.
_MIN_PAIR_COUNT = 3


def is_above_chance(
    table: pd.DataFrame, predictions: np.ndarray, groups: np.ndarray, features: np.ndarray | None
) -> bool:
    """Return whether `predictions` of the states in `table` are better than chance.

    `table`, `predictions` and the independent units `groups` have a row for each tested photo, and
    `features` for each photo of the collection, by the index of `table`. The photos of one unit in
    one state count as one observation. A few observations cannot be significant even if all are
    right, so it also suffices that the photos are predicted well and the states differ in the same
    direction of `features` from unit to unit.
    """
    states = table.state.reset_index(drop=True)
    if _has_significant_accuracy(states, predictions, find_cells(groups, states)):
        return True
    if features is None or len(np.unique(groups)) > _MAX_REPLICATION_UNITS:
        return False
    if not _has_significant_accuracy(states, predictions, pd.factorize(table.digest)[0]):
        return False
    return compute_replication_p_value(features[table.index], states, groups) < _REPLICATION_ALPHA


def compute_replication_p_value(
    features: np.ndarray, states: pd.Series, groups: np.ndarray
) -> float:
    """Return the p-value that the differences between `states` agree across `groups` by chance.

    `features` has shape (n_photos, n_features). The result is NaN if there are too few units.
    """
    variances = features.var(axis=0, dtype=float)
    standardized = pd.DataFrame(features / np.sqrt(variances + (variances.mean() or 1)))
    cell_means = standardized.groupby([groups, states.to_numpy()]).mean()
    cosines = _correlate_contrasts(cell_means)
    if len(cosines) >= _MIN_PAIR_COUNT:
        return float(stats.ttest_1samp(cosines, 0, alternative="greater").pvalue)

    # Units with one state each: those in the same state must lie closer together than the others.
    vectors = normalize(cell_means - cell_means.mean())
    units, cell_states = (cell_means.index.get_level_values(level).to_numpy() for level in (0, 1))
    first, second = np.triu_indices(len(vectors), 1)
    is_eligible = units[first] != units[second]
    is_same_state = cell_states[first] == cell_states[second]
    similarities = (vectors @ vectors.T)[first, second]
    same = similarities[is_eligible & is_same_state]
    different = similarities[is_eligible & ~is_same_state]
    if min(len(same), len(different)) < _MIN_PAIR_COUNT:
        return np.nan
    return float(stats.ttest_ind(same, different, alternative="greater").pvalue)


def _has_significant_accuracy(
    states: pd.Series, predictions: np.ndarray, observations: np.ndarray
) -> bool:
    """Apply a z-test to balanced accuracy, against permuting `predictions` over `observations`."""
    recalls = (states == predictions).groupby(states).mean()
    prediction_rates = pd.Series(predictions).value_counts(normalize=True)
    prediction_rates = prediction_rates.reindex(recalls.index, fill_value=0)
    # Kish's effective sample size, since accuracy weights an observation by its photos.
    sizes = states.groupby([states, observations]).size()
    effective_counts = sizes.groupby(level=0).sum() ** 2 / (sizes**2).groupby(level=0).sum()
    variances = prediction_rates * (1 - prediction_rates) / effective_counts
    standard_error = np.sqrt(variances.sum()) / len(recalls)
    excess_accuracy = recalls.mean() - prediction_rates.mean()
    return bool(excess_accuracy > _CRITICAL_Z_SCORE * standard_error + _ROUNDING_TOLERANCE)


def _correlate_contrasts(cell_means: pd.DataFrame) -> list[float]:
    """Return, for each two units, the cosine between their deviations across shared states.

    `cell_means` has a row of features for each unit and state, indexed by both.
    """
    by_unit = [means.droplevel(0) for _, means in cell_means.groupby(level=0) if len(means) > 1]
    cosines = []
    for pair in combinations(by_unit, 2):
        shared_states = pair[0].index.intersection(pair[1].index)
        if len(shared_states) > 1:
            means = np.array([unit.loc[shared_states] for unit in pair])
            contrasts = normalize((means - means.mean(axis=1, keepdims=True)).reshape(2, -1))
            cosines.append(float(contrasts[0] @ contrasts[1]))
    return cosines
