"""Cross-validation folds that keep the independent units of a collection whole.

`table` has one row per photo, with the columns state, object and digest. Copies share a digest, and
no model is tested on a copy of its training data.
"""

import warnings
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.ndimage import binary_dilation
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold

from gfdl.analysis.independence import (
    BLOCKS_PER_STATE,
    SamplingUnits,
    UnitKind,
    find_sampling_units,
)
from gfdl.errors import UserError
from gfdl.text import format_count

N_FOLDS = 4
NO_FOLD = -1
_MAX_GAP_FRACTION = 0.5  # Of a block of time. A wider gap would leave too little to train on.

type Split = tuple[np.ndarray, np.ndarray]  # The training rows and the test rows.


class Folds(NamedTuple):
    """An assignment of photos to test folds, with a `description` of the protocol for users."""

    fold_indices: np.ndarray  # (n_photos,): the fold that tests each photo, or NO_FOLD.
    description: str
    # (n_folds, n_photos): what each fold omits from training, besides its test photos.
    is_purged: np.ndarray | None = None

    @property
    def n_folds(self) -> int:
        """The number of folds. It is 1 for a single split into training and test sets."""
        return int(self.fold_indices.max()) + 1 if self.is_purged is None else len(self.is_purged)

    @property
    def is_tested(self) -> np.ndarray:
        """The mask of the photos that are in a test fold, of shape (n_photos,)."""
        return self.fold_indices != NO_FOLD

    def iterate_splits(self) -> Iterator[Split]:
        """Yield each non-empty fold's training rows, with unlabeled photos, and its test rows."""
        for fold_index in range(self.n_folds):
            is_test = self.fold_indices == fold_index
            is_omitted = is_test if self.is_purged is None else is_test | self.is_purged[fold_index]
            if is_test.any():
                yield np.flatnonzero(~is_omitted), np.flatnonzero(is_test)

    def restrict(self, is_tested: np.ndarray, description: str) -> Folds:
        """Return folds with the same training sets that test only the photos in `is_tested`."""
        is_purged = self.fold_indices == np.arange(self.n_folds)[:, None]
        if self.is_purged is not None:
            is_purged |= self.is_purged
        return Folds(np.where(is_tested, self.fold_indices, NO_FOLD), description, is_purged)


def make_folds(table: pd.DataFrame, units: SamplingUnits | None = None, seed: int = 0) -> Folds:
    """Return up to N_FOLDS folds that hold each labeled photo of `table` out once.

    Each of `units` lies in one fold, unless it alone has some state. Such a unit is cut so that
    every fold's model knows that state, and `select_valid_tests` gives it no score. `units` default
    to those that `table` shows, and `seed` shuffles them.
    """
    validate_states(table)
    units = units or find_sampling_units(table)
    is_labeled = table.state.notna().to_numpy()
    fold_indices = np.full(len(table), NO_FOLD)
    fold_indices[is_labeled] = _assign_units(table[is_labeled], units, is_labeled, seed)
    fold_count = max(int(fold_indices.max()) + 1, 2)
    _spread_confined_states(table, units.groups, fold_indices, fold_count)
    _cut_sole_units(table, units, fold_indices, fold_count)
    used_folds, fold_indices[is_labeled] = np.unique(fold_indices[is_labeled], return_inverse=True)
    fold_count = len(used_folds)
    gap = _compute_gap(table, units)
    is_purged = np.array(
        [_purge(table, units, fold_indices == index, gap) for index in range(fold_count)]
    )
    return Folds(fold_indices, _describe_folds(units.kind, fold_count, gap), is_purged)


def make_shot_folds(table: pd.DataFrame, shots: np.ndarray) -> Folds:
    """Return stratified folds of `table` that ignore objects, and keep each of `shots` whole."""
    folds = make_folds(table, SamplingUnits(UnitKind.SHOT, shots, lambda: shots))
    description = (
        f"{folds.n_folds} random folds, stratified by state, as in the paper's second protocol: "
        "each is tested on new photos of the objects that it was trained on."
    )
    return folds._replace(description=description)


def select_valid_tests(table: pd.DataFrame, folds: Folds, units: SamplingUnits) -> Folds:
    """Return `folds` without the photos whose unit or copy is in their own training set."""
    is_valid = folds.is_tested.copy()
    digests = pd.factorize(table.digest)[0]
    for train_rows, test_rows in folds.iterate_splits():
        train_rows = train_rows[folds.is_tested[train_rows]]
        for keys in (units.groups, digests):
            is_valid[test_rows] &= ~np.isin(keys[test_rows], keys[train_rows])
    if np.array_equal(is_valid, folds.is_tested):
        return folds

    unit_counts = pd.Series(units.groups, table.index).groupby(table.state).nunique()
    reason = f"“{unit_counts.idxmin()}” is seen in too few independent {units.kind}s"
    if table.state[is_valid].nunique() < 2:
        description = (
            f"No accuracy can be given: {reason}, so a test could not tell the state from the "
            f"{units.kind} itself. Photograph each state on several objects."
        )
        return folds.restrict(np.zeros(len(table), bool), description)
    untested = format_count(int(np.sum(folds.is_tested & ~is_valid)), "photo")
    description = f"{folds.description} Needed for training, because {reason}: {untested}."
    return folds.restrict(is_valid, description)


def validate_states(table: pd.DataFrame) -> None:
    """Raise UserError unless `table` has at least 2 states, each with 2 distinct photos or more."""
    labeled_photos = table.dropna(subset="state")
    states = labeled_photos.state.unique()
    if not len(states):
        raise UserError(
            "These photos have no states. Put them in one folder for each state (such as "
            "unripe/ and ripe/), or add a labels.csv with the columns file and state."
        )
    if len(states) < 2:
        raise UserError(
            f"All of these photos are “{states[0]}”. GF-DL compares states, so add photos of "
            "at least one more."
        )
    unique_photos = labeled_photos.drop_duplicates("digest")
    photo_counts = unique_photos.state.value_counts().reindex(states, fill_value=0)
    if photo_counts.min() < 2:
        raise UserError(
            f"The state “{photo_counts.idxmin()}” needs at least 2 different photos of its own: "
            "one to learn from and one to test on. Copies count once. Give it more, or merge it, "
            "or leave it out."
        )


def _assign_units(
    labeled: pd.DataFrame, units: SamplingUnits, is_labeled: np.ndarray, seed: int
) -> np.ndarray:
    """Return a fold for each row of `labeled`, balancing the states and keeping units whole."""
    groups = pd.factorize(units.groups[is_labeled])[0]
    unit_count = groups.max() + 1
    is_by_object = units.kind is UnitKind.OBJECT
    if is_by_object and unit_count <= N_FOLDS:
        return groups  # Leave one out.
    if units.kind is UnitKind.TIME_BLOCK:
        start_times = labeled.time.groupby(groups).transform("min").fillna(np.inf)
        block_ranks = start_times.groupby(labeled.state).rank(method="dense")
        return (block_ranks.to_numpy(int) - 1) % N_FOLDS

    # StratifiedGroupKFold loops over units in Python, too slowly for a unit for each photo.
    samples = np.arange(len(groups)) if is_by_object else np.unique(groups, return_index=True)[1]
    states = labeled.state.iloc[samples]
    fold_count = min(N_FOLDS, states.value_counts().max())
    if fold_count < 2:
        return groups % 2  # Each state is one unit.
    fold_by_unit = np.empty(unit_count, int)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # About small states.
        if is_by_object:
            splitter = StratifiedGroupKFold(fold_count, shuffle=True, random_state=seed)
            splits = splitter.split(samples, states, groups)
        else:
            splitter = StratifiedKFold(fold_count, shuffle=True, random_state=seed)
            splits = splitter.split(samples, states)
        for fold_index, (_, test_samples) in enumerate(splits):
            fold_by_unit[groups[samples[test_samples]]] = fold_index
    return fold_by_unit[groups]


def _find_confined_states(table: pd.DataFrame, fold_indices: np.ndarray) -> list[str]:
    """Return the states that lie in a single fold, whose model would not know them."""
    fold_counts = pd.Series(fold_indices, table.index).groupby(table.state).nunique()
    return fold_counts.index[fold_counts < 2].tolist()


def _spread_confined_states(
    table: pd.DataFrame, groups: np.ndarray, fold_indices: np.ndarray, fold_count: int
) -> None:
    """For each confined state that has several units, move one to the next fold, in place."""
    for state in _find_confined_states(table, fold_indices):
        rows = np.flatnonzero(table.state == state)
        if np.ptp(groups[rows]) and not np.ptp(fold_indices[rows]):
            is_moved = (groups == groups[rows[0]]) & (fold_indices != NO_FOLD)
            fold_indices[is_moved] = (fold_indices[rows[0]] + 1) % fold_count


def _cut_sole_units(
    table: pd.DataFrame, units: SamplingUnits, fold_indices: np.ndarray, fold_count: int
) -> None:
    """Spread each confined state over the folds by its shots, or else its photos, in place."""
    for state in _find_confined_states(table, fold_indices):
        photos = table[table.state == state].assign(row=np.flatnonzero(table.state == state))
        if "time" in photos:
            photos = photos.sort_values("time", kind="stable")
        pieces = pd.factorize(units.find_shots()[photos.row])[0]
        if not pieces.any():
            pieces = pd.factorize(photos.digest)[0]
        fold_indices[photos.row] = fold_count * pieces // (pieces.max() + 1)


def _compute_gap(table: pd.DataFrame, units: SamplingUnits) -> int:
    """Return how many frames on each side of a test block are omitted from training."""
    block_length = table.state.value_counts().median() / BLOCKS_PER_STATE
    return min(units.memory, int(_MAX_GAP_FRACTION * block_length))


def _purge(table: pd.DataFrame, units: SamplingUnits, is_test: np.ndarray, gap: int) -> np.ndarray:
    """Return the mask of the copies of the photos in `is_test`, and of frames within `gap`."""
    is_purged = table.digest.isin(table.digest[is_test]).to_numpy(copy=True)
    if gap and units.frame_indices is not None:
        has_time = np.isfinite(units.frame_indices)
        frames = units.frame_indices[has_time].astype(int)
        is_test_frame = np.bincount(frames, is_test[has_time]) > 0
        is_purged[has_time] |= binary_dilation(is_test_frame, iterations=gap)[frames]
    trained_states = table.state[~is_purged & ~is_test]
    return is_purged & ~is_test & table.state.isin(trained_states).to_numpy()


def _describe_folds(kind: UnitKind, fold_count: int, gap: int) -> str:
    if kind is UnitKind.OBJECT:
        return f"{fold_count} folds, each tested on objects it never saw."
    if kind is UnitKind.SHOT:
        return (
            f"{fold_count} folds, stratified by state. Copies and near-identical shots share a "
            "fold."
        )
    omitted = (
        f", with {format_count(gap, 'frame')} on each side left out of training" if gap else ""
    )
    return f"{fold_count} folds, each tested on a block of time from every state{omitted}."
