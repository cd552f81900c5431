import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gfdl import UserError
from gfdl.analysis.cross_validation import make_folds, select_valid_tests
from gfdl.analysis.holdout import split_by_training_objects
from gfdl.analysis.independence import UnitKind, find_sampling_units
from tests.factories import make_label_table

STATES = ["raw", "ripe"] * 12


def list_test_rows(splits):
    return [test_rows.tolist() for _, test_rows in splits]


@given(st.integers(0, 10**6), st.integers(2, 9), st.integers(2, 5))
def test_no_tested_photo_shares_its_object_or_content_with_training(
    seed, object_count, state_count
):
    rng = np.random.default_rng(seed)
    states = [*"abcde"[:state_count] * 2, *rng.choice(list("abcde"[:state_count]), 14)]
    objects = ["0", "1", *rng.integers(object_count, size=len(states) - 2).astype(str)]
    table = make_label_table(states, objects)
    table.loc[len(table) - 1, ["object", "digest"]] = None, "0"  # An unnamed copy.
    units = find_sampling_units(table)
    cv_folds = make_folds(table, units)
    assert cv_folds.is_tested.all()
    for train_rows, _ in cv_folds.iterate_splits():
        assert set(table.state[train_rows]) == set(states)
    for train_rows, test_rows in select_valid_tests(table, cv_folds, units).iterate_splits():
        for column in (table.object, table.digest):
            assert set(column[train_rows].dropna()).isdisjoint(column[test_rows])


@pytest.mark.parametrize(("object_count", "expected_fold_count"), [(2, 2), (3, 3), (6, 4)])
def test_each_object_lies_in_one_fold(object_count, expected_fold_count):
    table = make_label_table(STATES, np.repeat(list("abcdef"[:object_count]), 24 // object_count))
    folds = make_folds(table)
    assert folds.n_folds == expected_fold_count
    assert pd.Series(folds.fold_indices).groupby(table.object).nunique().eq(1).all()


def test_a_photo_with_no_object_leaves_the_others_grouped():
    table = make_label_table(STATES, [None, *np.repeat(list("abcdef"), 4)[1:]])
    assert pd.Series(make_folds(table).fold_indices).groupby(table.object).nunique().eq(1).all()


def test_a_single_series_is_held_out_in_contiguous_blocks():
    table = make_label_table(np.repeat(["raw", "ripe"], 12)).assign(time=range(24))
    assert find_sampling_units(table).kind is UnitKind.TIME_BLOCK
    assert make_folds(table).fold_indices.tolist() == np.tile(np.repeat(range(4), 3), 2).tolist()


def test_many_photos_at_each_time_are_no_series():
    table = make_label_table(STATES).assign(time=np.arange(24) % 4)
    assert find_sampling_units(table).kind is UnitKind.SHOT


def test_duplicates_share_a_fold():
    table = make_label_table(STATES).assign(digest=list("abcdefghijkl") * 2)
    fold_indices = make_folds(table).fold_indices
    assert (fold_indices[:12] == fold_indices[12:]).all()


def test_two_photos_per_state_give_two_folds():
    assert make_folds(make_label_table(STATES[:4])).n_folds == 2


@pytest.mark.parametrize(
    ("states", "expected_message"),
    [(["ripe"] * 5, "one more"), (STATES[:3], "“ripe” needs at least 2")],
)
def test_insufficient_data_error_states_the_requirement(states, expected_message):
    with pytest.raises(UserError, match=expected_message):
        make_folds(make_label_table(states))


def test_split_by_training_objects_tests_all_other_objects():
    table = make_label_table(STATES, np.repeat(list("abc"), 8))
    folds = split_by_training_objects(table, ["a", "b"])
    assert list_test_rows(folds.iterate_splits()) == [list(range(16, 24))]
    with pytest.raises(UserError, match="No object is left"):
        split_by_training_objects(table, ["a", "b", "c"])
