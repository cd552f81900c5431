"""Infers which columns of a table are the state, the object, the time and the split."""

from collections.abc import Collection, Mapping

import pandas as pd

from gfdl.datasets.labels import time_parsing, vocabulary
from gfdl.datasets.labels.file_matching import FILE_COLUMN_NAMES, normalize_column_name
from gfdl.datasets.labels.options import ROLES, AmbiguityError, ColumnsByRole, OptionOverrides

# Each role's column names, in tiers of decreasing priority. A string is one tier.
_NAME_TIERS_BY_ROLE = {
    "state": [
        "state|states",
        "label|labels|class|class name|class id|label name|category|stage|target",
        "ripeness|maturity|condition|grade|status|quality|diagnosis|disease",
    ],
    "object": ["object|objects|object id", "specimen|individual|subject|fruit id|plant id"],
    "time": [
        "day|days|hour|hours|week|weeks|minute|minutes|second|seconds|age|elapsed",
        "date|time|datetime|date time|timestamp|taken",
    ],
    "split": ["split", "set|subset|partition"],
}
KNOWN_COLUMN_NAMES = {
    *FILE_COLUMN_NAMES,
    *(name for tiers in _NAME_TIERS_BY_ROLE.values() for tier in tiers for name in tier.split("|")),
}
TRUE_VALUES = {"1", "1.0", "true", "yes", "x"}
_FALSE_VALUES = {"0", "0.0", "false", "no"}
_BOOLEAN_VALUES = TRUE_VALUES | _FALSE_VALUES

_MIN_ONE_HOT_FRACTION = 0.7  # Of rows with exactly one true value.
_MIN_ROWS_FOR_REPEATS = 4  # With fewer rows, a table's only column need not repeat its values.
_MAX_CATEGORY_COUNT = 12  # A numeric column with more distinct values is continuous.
_TIME_SAMPLE_SIZE = 50  # Distinct values parsed to test a time column.
_STATE_SAMPLE_SIZE = 200  # Distinct values scored to test a state column.
_MAX_CANDIDATE_COUNT = 8  # Columns offered in an AmbiguityError.


def infer_column_roles(
    cells: pd.DataFrame,
    explicit_columns: Mapping[str, tuple[str, ...]],
    requires_state: bool,
    is_single_schema: bool,
) -> ColumnsByRole:
    """Return `explicit_columns`, with inferred column names for each role that it omits.

    Args:
        cells: The tables' text, with one row per photo.
        explicit_columns: Column names by role, which are not changed.
        requires_state: Whether a column with an unrecognized name may be the state.
        is_single_schema: Whether one table has all the columns. If so, they compete for a role;
            otherwise each table may name the role's column differently.
    """
    columns = dict(explicit_columns)
    # The state is inferred last, because it depends on the object and time columns.
    for role in sorted(set(ROLES) - explicit_columns.keys(), key=lambda role: role == "state"):
        assigned_names = {name for names in columns.values() for name in names}
        unassigned_cells = cells.drop(columns=list(assigned_names), errors="ignore")
        matches = _match_column_names(unassigned_cells, role)
        if role == "time":
            columns[role] = _select_time_columns(unassigned_cells, matches)
        elif role != "state":
            columns[role] = matches[:1] if is_single_schema else matches
        elif matches and is_single_schema:
            varying_names = [name for name in matches if unassigned_cells[name].nunique() > 1]
            columns[role] = _select_state_column(varying_names or matches[:1], unassigned_cells)
        elif not matches and requires_state:
            columns[role] = _infer_state_from_values(unassigned_cells, cells, columns)
        else:
            columns[role] = matches
    return columns


def is_one_hot(cells: pd.DataFrame) -> bool:
    """Return whether `cells` has several columns, all boolean, with one true value in most rows."""
    values = cells.apply(lambda column: column.str.casefold())
    if len(cells.columns) < 2 or not (values.isin(_BOOLEAN_VALUES) | values.isna()).all(axis=None):
        return False
    true_counts = values.isin(TRUE_VALUES).sum(axis=1)
    return bool((true_counts == 1).mean() > _MIN_ONE_HOT_FRACTION)


def _match_column_names(cells: pd.DataFrame, role: str) -> tuple[str, ...]:
    """Return the columns of `cells` in the first tier of names for `role` that has any."""
    for tier in _NAME_TIERS_BY_ROLE[role]:
        tier_names = tier.split("|")
        # Ignore a unit in parentheses, as in "Age (days)".
        matches = [
            name for name in cells if normalize_column_name(name.split("(")[0]) in tier_names
        ]
        if role == "split" and tier != "split":
            matches = [name for name in matches if _has_only_split_names(cells[name])]
        if matches:
            return tuple(matches)
    return ()


def _select_time_columns(cells: pd.DataFrame, column_names: tuple[str, ...]) -> tuple[str, ...]:
    """Return a date column with its time column, or else the first column that has times."""
    if {normalize_column_name(name) for name in column_names} == {"date", "time"}:
        return tuple(sorted(column_names, key=normalize_column_name))
    return tuple(name for name in column_names if _has_times(cells[name]))[:1]


def _infer_state_from_values(
    unassigned_cells: pd.DataFrame, cells: pd.DataFrame, columns: ColumnsByRole
) -> tuple[str, ...]:
    """Return the state columns of `unassigned_cells`, none of which has a recognized name."""
    boolean_names = [name for name in unassigned_cells if _is_boolean(cells[name])]
    if is_one_hot(cells[boolean_names]):
        return tuple(boolean_names)
    row_count, column_count = unassigned_cells.shape
    is_minimal_table = column_count == 1 and row_count < _MIN_ROWS_FOR_REPEATS
    max_state_count = row_count if is_minimal_table else row_count / 2
    candidates = [
        name for name in unassigned_cells if 2 <= cells[name].nunique() <= max_state_count
    ]
    if not columns["time"]:
        return _select_state_column(candidates, cells)
    # In a time series the state varies within an object. A group, such as storage, is constant.
    object_columns = [name for name in columns["object"] if name in cells]
    if object_columns:
        max_value_counts = cells.groupby(object_columns)[candidates].nunique().max()
        candidates = [name for name in candidates if max_value_counts[name] > 1]
    candidates = [name for name in candidates if not _is_continuous(cells[name])]
    return _select_state_column(candidates, cells, is_optional=True)


def _select_state_column(
    column_names: Collection[str], cells: pd.DataFrame, is_optional: bool = False
) -> tuple[str, ...]:
    """Return at most one of `column_names`, or raise AmbiguityError.

    Among columns that partition the rows identically, text is preferred to numbers. Among the
    rest, the only column whose values resemble states is chosen. If `is_optional`, having no state
    column is a candidate too.
    """
    name_by_partition: dict[bytes, str] = {}
    for name in sorted(column_names, key=lambda name: _is_numeric(cells[name])):
        codes, _ = pd.factorize(cells[name])
        name_by_partition.setdefault(codes.tobytes(), name)
    candidates = list(name_by_partition.values())
    likely_names = [name for name in candidates if _has_state_names(cells[name])]
    if len(likely_names) == 1:
        return tuple(likely_names)
    if len(candidates) < (1 if is_optional else 2):
        return tuple(candidates)
    answers: dict[str, OptionOverrides] = {
        f"the column {name}": {"columns": {"state": name}}
        for name in candidates[:_MAX_CANDIDATE_COUNT]
    }
    if is_optional:
        answers["none of them"] = {"columns": {"state": ""}}
    raise AmbiguityError("Which column of the table is the state?", answers)


def _get_unique_values(column: pd.Series) -> list[str]:
    """Return the distinct values of `column`, or [""] if all are missing."""
    return column.dropna().unique().tolist() or [""]


def _has_only_split_names(column: pd.Series) -> bool:
    return all(map(vocabulary.find_split_name, _get_unique_values(column)))


def _has_times(column: pd.Series) -> bool:
    times, _ = time_parsing.parse_times(_get_unique_values(column)[:_TIME_SAMPLE_SIZE], "dmy")
    return bool(times)


def _has_state_names(column: pd.Series) -> bool:
    score = vocabulary.score_state_names(_get_unique_values(column)[:_STATE_SAMPLE_SIZE])
    return score >= vocabulary.WEAK_STATE_SCORE


def _is_boolean(column: pd.Series) -> bool:
    return {value.casefold() for value in _get_unique_values(column)} <= _BOOLEAN_VALUES


def _is_numeric(column: pd.Series) -> bool:
    return bool(column.dropna().str.fullmatch(r"[-+]?[\d.,]+").all())


def _is_continuous(column: pd.Series) -> bool:
    return _is_numeric(column) and column.nunique() > _MAX_CATEGORY_COUNT
