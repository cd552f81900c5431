"""Assigns labels to photos by applying complete LoadOptions to their paths and tables."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import pandas as pd

from gfdl.datasets.labels import time_parsing, vocabulary
from gfdl.datasets.labels.column_inference import TRUE_VALUES, is_one_hot
from gfdl.datasets.labels.options import ROLES, LoadOptions
from gfdl.datasets.labels.path_patterns import describe_pattern, get_field_names, parse_path
from gfdl.datasets.labels.tables import Row, Table
from gfdl.errors import UserError
from gfdl.io import limits
from gfdl.io.filesystem import make_unique_name
from gfdl.io.spreadsheets import convert_numeric_column
from gfdl.text import format_count, unify_spelling

_RESERVED_COLUMN_NAMES = {"path", "digest", *ROLES}
# The number of items that a message lists.
_MAX_LISTED_TABLES = 3
_MAX_LISTED_COLUMNS = 3
_MAX_LISTED_VALUES = 4

type Labels = dict[str, str]  # One photo's values, by role or by the name of an extra column.
type LabelsByPath = dict[str, Labels]


class LabelAssignment(NamedTuple):
    """The result of `assign_labels`.

    Attributes:
        table: One row per photo: path, state and object, then any time, split and extra columns.
        unlabeled_reasons: The reason that each photo without a state has none, by path.
        unmatched_rows: A message for each table row that matches no photo, by its file reference.
        time_unit: The unit of the time column, or "".
        load_summary: The load summary shown to the user.
    """

    table: pd.DataFrame
    unlabeled_reasons: dict[str, str]
    unmatched_rows: dict[str, str]
    time_unit: str
    load_summary: str


def assign_labels(
    paths: list[str], tables: list[Table], load_options: LoadOptions
) -> LabelAssignment:
    """Label `paths` by the patterns in `load_options`, then by `tables`, which take precedence."""
    patterns = load_options.pattern or ()
    labels_by_path = {path: _parse_path_labels(path, patterns) for path in paths}
    table_labels, location_by_path, unmatched_rows = _collect_table_labels(tables, load_options)
    for path, labels in labels_by_path.items():
        labels |= table_labels.get(path, {})
    if patterns and paths and not tables:
        _validate_any_path_matches(paths, patterns)
    labeled_paths = (path for path, labels in labels_by_path.items() if "state" in labels)
    example_path = next(labeled_paths, None)

    def describe_missing_state(path: str) -> str:
        if not load_options.columns.get("state"):
            return f"Its state is unclear: most photos lie like {example_path}."
        if path in location_by_path:
            return f"{location_by_path[path]} gives it no state."
        titles = [table.title for table in tables[:_MAX_LISTED_TABLES]]
        return f"It has no row in {' or '.join(titles)}."

    unlabeled_reasons = {
        path: describe_missing_state(path)
        for path, labels in labels_by_path.items()
        if example_path and "state" not in labels
    }
    label_table, time_unit = _build_label_table(labels_by_path, load_options)
    limits.check_state_count(label_table.state.nunique())
    load_summary = _summarize_load(label_table, tables, load_options, example_path)
    return LabelAssignment(label_table, unlabeled_reasons, unmatched_rows, time_unit, load_summary)


def iterate_row_labels(
    table: Table, columns: Mapping[str, tuple[str, ...]]
) -> Iterator[tuple[Row, Labels]]:
    """Yield each row of `table` with its non-empty labels.

    `columns` has the column names for each role. Extra columns are keyed by their own names.
    """
    names_by_role = {
        role: [name for name in columns.get(role, ()) if name in table.column_names]
        for role in ROLES
    }
    state_columns = names_by_role["state"]
    excluded_names = {*state_columns, *names_by_role["object"], *names_by_role["split"]}
    excluded_names.update(columns.get("nothing", ()))
    # A time column is also retained as an extra column, unless the role already has its name.
    if "time" in names_by_role["time"]:
        excluded_names.add("time")
    extra_columns = {
        name: make_unique_name(name, _RESERVED_COLUMN_NAMES)
        for name in table.column_names
        if name not in excluded_names
    }
    state_cells = pd.DataFrame(
        [row.cells for row in table.rows], columns=state_columns, dtype="str"
    )
    is_state_one_hot = is_one_hot(state_cells)
    for row in table.rows:
        labels = {
            role: " ".join(row.cells[name] for name in names if name in row.cells)
            for role, names in names_by_role.items()
        }
        if is_state_one_hot:
            true_columns = [
                name for name in state_columns if row.cells.get(name, "").casefold() in TRUE_VALUES
            ]
            labels["state"] = " + ".join(true_columns)
        for name, unique_name in extra_columns.items():
            labels[unique_name] = row.cells.get(name, "")
        yield row, {name: value for name, value in labels.items() if value}


def _validate_any_path_matches(paths: list[str], patterns: tuple[str, ...]) -> None:
    if all(parse_path(path, patterns) is None for path in paths):
        raise UserError(f"The pattern {patterns[0]} fits no photo, such as {paths[0]}.")


def _parse_path_labels(path: str, patterns: tuple[str, ...]) -> Labels:
    field_values = parse_path(path, patterns) or {}
    if vocabulary.UNLABELED_DIRECTORY_NAME.fullmatch(field_values.get("state", "")):
        del field_values["state"]
    return {
        name if name in ROLES else make_unique_name(name, _RESERVED_COLUMN_NAMES): value
        for name, value in field_values.items()
    }


def _collect_table_labels(
    tables: list[Table], load_options: LoadOptions
) -> tuple[LabelsByPath, dict[str, str], dict[str, str]]:
    """Return each photo's labels, the location of its first row, and the unmatched rows."""
    labels_by_path: LabelsByPath = {}
    location_by_path: dict[str, str] = {}
    unmatched_rows = {}
    splits = [
        vocabulary.find_split_name(table.sheet or posixpath.basename(table.file))
        for table in tables
    ]
    has_several_splits = len(set(splits) - {None}) > 1
    for table, split in zip(tables, splits, strict=True):
        default_labels = {"split": split} if split and has_several_splits else {}
        for row, labels in iterate_row_labels(table, load_options.columns):
            location = f"Line {row.line_number} of {table.title}"
            reference = row.cells.get(table.file_column)
            if row.path is None:
                row_name = reference or f"{table.file}:{row.line_number}"
                unmatched_rows[row_name] = f"{location} names no file that is there."
                continue
            existing_labels = labels_by_path.setdefault(row.path, default_labels.copy())
            first_location = location_by_path.setdefault(row.path, location)
            for role in {"state", "object"} & existing_labels.keys() & labels.keys():
                if existing_labels[role].casefold() != labels[role].casefold():
                    raise UserError(
                        f"{location} labels {reference} differently from {first_location}. "
                        "Keep one."
                    )
            existing_labels |= labels
    return labels_by_path, location_by_path, unmatched_rows


def _build_label_table(
    labels_by_path: LabelsByPath, load_options: LoadOptions
) -> tuple[pd.DataFrame, str]:
    """Return `labels_by_path` as a table with typed columns, and the unit of its times."""
    cells = pd.DataFrame(list(labels_by_path.values()), dtype="str")
    roles = ["state", "object", *(role for role in ("time", "split") if role in cells)]
    extra_columns = cells.columns.difference(roles, sort=False)
    table = cells.reindex(columns=[*roles, *extra_columns])
    for role in ("state", "object"):
        names = _unify_integer_spelling(table[role])
        table[role] = pd.array(unify_spelling(names), "str")
    if "split" in table:
        table["split"] = table.split.map(
            lambda name: vocabulary.find_split_name(name) or name, na_action="ignore"
        )
    time_unit = ""
    if "time" in table:
        table["time"], time_unit = _parse_time_column(table.time, load_options)
    for name in extra_columns:
        table[name] = convert_numeric_column(table[name])
    table.insert(0, "path", pd.array(list(labels_by_path), "str"))
    return table, time_unit


def _parse_time_column(column: pd.Series, load_options: LoadOptions) -> tuple[pd.Series, str]:
    texts = column.dropna()
    column_name = " ".join(load_options.columns.get("time", ()))
    times, time_unit = time_parsing.parse_times(texts, load_options.dates, column_name)
    if not times:
        raise UserError(f"“{texts.iloc[0]}” is no time. Give a number or a date.")
    return column.map(times).astype(float), time_unit


def _unify_integer_spelling(names: pd.Series) -> list[str]:
    """Return `names` with "1.0" replaced by "1" if both occur, and "" for missing values."""
    names = names.astype("str").fillna("")
    spellings = set(names)
    integer_forms = {name: re.sub(r"^(-?\d+)[.,]0+$", r"\1", name) for name in spellings}
    return [integer_forms[name] if integer_forms[name] in spellings else name for name in names]


def _summarize_load(
    label_table: pd.DataFrame,
    tables: list[Table],
    load_options: LoadOptions,
    example_path: str | None,
) -> str:
    """Return the sentences that tell the user where the labels came from."""
    patterns = load_options.pattern or ()
    label_sources = []
    if tables:
        label_sources.append(_describe_tables(tables, load_options.columns))
    if get_field_names(patterns):
        layout = _describe_layout(patterns, example_path or label_table.path.iloc[0])
        label_sources.append(f"paths like {layout}" if tables else layout)
    summary = f"Read as {' and '.join(label_sources) or 'photos with no states'}."
    if "split" in label_table:
        split_counts = label_table.split.value_counts().head(_MAX_LISTED_VALUES)
        splits = ", ".join(f"{count:,} {name}" for name, count in split_counts.items())
        summary += f" Split: {splits}."
    if encoding := next((table.encoding for table in tables if table.encoding), None):
        states = ", ".join(label_table.state.dropna().unique()[:_MAX_LISTED_VALUES])
        summary += f" The table is not Unicode, and was read as {encoding}: {states}."
    if "time" in label_table and label_table.time.isna().any():
        paths_without_time = label_table.path[label_table.time.isna()]
        photo_count = format_count(len(paths_without_time), "photo")
        summary += f" No time for {photo_count}, such as {paths_without_time.iloc[0]}."
    return summary


def _describe_tables(tables: list[Table], columns: Mapping[str, tuple[str, ...]]) -> str:
    titles = ", ".join(table.title for table in tables[:_MAX_LISTED_TABLES])
    roles = ", ".join(
        f"{role}: {' + '.join(columns[role][:_MAX_LISTED_COLUMNS])}"
        for role in ROLES
        if columns.get(role)
    )
    return f"the table {titles} ({roles})" if roles else f"the table {titles}"


def _describe_layout(patterns: tuple[str, ...], example_path: str) -> str:
    matching_patterns = [pattern for pattern in patterns if parse_path(example_path, [pattern])]
    pattern = (matching_patterns or patterns)[0]
    return f"{describe_pattern(pattern)}, as in {example_path}"
