"""Single splits into a training set and a test set. `table` is as in `cross_validation`."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from gfdl.analysis.cross_validation import NO_FOLD, Folds, validate_states
from gfdl.analysis.independence import SamplingUnits, UnitKind, find_sampling_units
from gfdl.errors import UserError


def make_scoring_folds(
    table: pd.DataFrame, cv_folds: Folds, units: SamplingUnits | None = None
) -> Folds:
    """Return the predefined split in `table.split`: "test" (else "val") against all other photos.

    If there is none, return `cv_folds`. If it is unusable, return `cv_folds` with the reason
    prepended to their description. `units` default to those that `table` shows.
    """
    if "split" not in table or table.split.isna().all():
        return cv_folds
    is_labeled = table.state.notna()
    split_names = set(table.split[is_labeled].dropna())
    test_name = "test" if "test" in split_names else "val"
    is_candidate = is_labeled & (table.split == test_name)
    is_leaked = _find_leaks(table, is_labeled & ~is_candidate, units or find_sampling_units(table))
    is_test = is_candidate & ~is_leaked
    description = (
        f"The collection's own split: trained on {(is_labeled & ~is_test).sum():,} photos, "
        f"and tested on its {is_test.sum():,} {test_name} photos."
    )
    if leak_count := (is_candidate & is_leaked).sum():
        description += f" {leak_count:,} more repeat training photos, and are not tested."

    if "train" not in split_names or test_name not in split_names:
        fallback_reason = "it needs labelled photos in both train and test"
    elif not is_test.any():
        fallback_reason = f"all its {test_name} photos repeat training photos"
    elif (untrained_state := _find_untrained_state(table, is_test)) is not None:
        fallback_reason = f"its training photos lack the state “{untrained_state}”"
    else:
        return Folds(np.where(is_test, 0, NO_FOLD), description)
    note = f"The collection's own split was not used, because {fallback_reason}."
    return cv_folds._replace(description=f"{note} {cv_folds.description}")


def split_by_training_objects(table: pd.DataFrame, objects: Sequence[str]) -> Folds:
    """Return one fold of `table` that trains on `objects` and tests on all other objects.

    This is the protocol of the paper's Table 1. Raise UserError if the test set is empty, or if
    the training set lacks a state.
    """
    training_digests = table.digest[table.object.isin(objects)]
    is_test = ~table.digest.isin(training_digests) & table.state.notna()
    if not is_test.any():
        raise UserError("No object is left to test on. Train on fewer.")
    validate_states(table)
    untrained_state = _find_untrained_state(table, is_test)
    if untrained_state is not None:
        raise UserError(
            f"None of the training objects has the state “{untrained_state}”. Add one that has."
        )
    description = f"Trained on {', '.join(objects)}; tested on the other objects."
    return Folds(np.where(is_test, 0, NO_FOLD), description)


def _find_leaks(table: pd.DataFrame, is_training: pd.Series, units: SamplingUnits) -> pd.Series:
    """Return the mask of photos whose label follows from recognizing a photo in `is_training`.

    These are its copies, its near-identical shots where no objects are named, and other photos of
    its object if that object has only one state.
    """
    is_leaked = table.digest.isin(table.digest[is_training])
    groups = pd.Series(units.groups, table.index)
    shares_unit = groups.isin(groups[is_training])
    if units.kind is UnitKind.OBJECT:
        shares_unit &= table.state.groupby(groups).transform("nunique") == 1
    return is_leaked | shares_unit


def _find_untrained_state(table: pd.DataFrame, is_test: pd.Series) -> str | None:
    """Return the first state, in sorted order, that lies wholly within `is_test`, or None."""
    return min(set(table.state[is_test]) - set(table.state[~is_test]), default=None)
