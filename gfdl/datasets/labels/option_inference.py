"""Infers the unspecified fields of LoadOptions from a collection's files."""

import string
from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

import pandas as pd

from gfdl.datasets.labels import table_selection, time_parsing, vocabulary
from gfdl.datasets.labels.column_inference import infer_column_roles
from gfdl.datasets.labels.file_matching import normalize_column_name
from gfdl.datasets.labels.options import AmbiguityError, ColumnsByRole, LoadOptions
from gfdl.datasets.labels.path_inference import infer_patterns
from gfdl.datasets.labels.path_patterns import get_field_names, parse_path
from gfdl.datasets.labels.tables import Table
from gfdl.errors import UserError
from gfdl.io.filesystem import FileSystem
from gfdl.text import normalize_name

_UNUSED_TABLE_MESSAGE = "It is not the table of labels. Choose it, if it should be."


class InferenceHints(NamedTuple):
    """Context from an existing project. The fields are parameters of `infer_patterns`."""

    single_directory_is_state: bool = False
    known_states: Collection[str] = ()


class InferredOptions(NamedTuple):
    """The result of `infer_options`."""

    load_options: LoadOptions  # With the patterns, tables and columns specified.
    tables: list[Table]
    unused_reasons: dict[str, str]  # Why each other table file is not used, by path.


def infer_options(
    files: FileSystem,
    paths: list[str],
    table_paths: list[str],
    explicit_options: LoadOptions,
    hints: InferenceHints,
) -> InferredOptions:
    """Complete `explicit_options` for the photos at `paths` and the tables at `table_paths`.

    Both are paths in `files`. `hints` are passed to `infer_patterns`. Raises AmbiguityError if
    several sets of options are about equally likely.
    """
    patterns = explicit_options.pattern
    pattern_ambiguity = None
    if patterns is None:
        patterns, pattern_ambiguity = _infer_provisional_patterns(paths, hints)
    paths_have_states = "state" in get_field_names(patterns)
    tables, error_messages = table_selection.read_label_tables(
        files, paths, table_paths, explicit_options, paths_have_states
    )
    columns = _infer_columns(tables, explicit_options, paths_have_states)
    load_options = replace(explicit_options, pattern=patterns, columns=columns)

    is_table_inferred = explicit_options.table is None
    are_conventional = all(table_selection.has_conventional_name(table.file) for table in tables)
    if is_table_inferred and not are_conventional:
        tables, columns = table_selection.resolve_state_source(tables, paths, load_options)
        load_options = replace(load_options, columns=columns)
    if explicit_options.sheet is None and columns["state"]:
        table_selection.validate_tables_agree(
            tables, load_options, compare_across_files=is_table_inferred
        )

    if explicit_options.pattern is None:
        if columns["state"]:
            patterns = _extract_split_patterns(patterns)
        elif pattern_ambiguity:
            raise pattern_ambiguity
        if not columns["time"] and "time" not in get_field_names(patterns):
            patterns = _add_time_field(patterns, paths)

    used_paths = tuple(dict.fromkeys(table.file for table in tables))
    sheet_titles = tuple(dict.fromkeys(table.sheet for table in tables if table.sheet))
    encodings = (table.encoding for table in tables if table.encoding)
    load_options = replace(
        load_options,
        pattern=patterns,
        table=used_paths,
        sheet=sheet_titles or None,
        encoding=next(encodings, explicit_options.encoding),
    )
    unused_reasons = {
        path: error_messages.get(path, _UNUSED_TABLE_MESSAGE)
        for path in table_paths
        if path not in used_paths
    }
    return InferredOptions(load_options, tables, unused_reasons)


def _infer_provisional_patterns(
    paths: list[str], hints: InferenceHints
) -> tuple[tuple[str, ...], AmbiguityError | None]:
    """Return the first candidate patterns, and any ambiguity, which a table may yet resolve."""
    try:
        return infer_patterns(paths, hints.single_directory_is_state, hints.known_states), None
    except AmbiguityError as error:
        first_overrides = next(iter(error.candidate_options.values()))
        return first_overrides["pattern"], error


def _infer_columns(
    tables: list[Table], explicit_options: LoadOptions, paths_have_states: bool
) -> ColumnsByRole:
    """Return the column names of `tables` for every role."""
    all_names = (name for table in tables for name in [table.file_column, *table.column_names])
    column_names = list(dict.fromkeys(all_names))
    # A role in an explicit pattern is not inferred from the tables.
    pattern_roles = get_field_names(explicit_options.pattern or ()) & {"state", "object", "time"}
    columns: ColumnsByRole = dict.fromkeys(pattern_roles, ())
    columns["file"] = tuple(dict.fromkeys(table.file_column for table in tables))
    for role, requested_names in explicit_options.columns.items():
        columns[role] = tuple(_resolve_column_name(name, column_names) for name in requested_names)

    matched_rows = [row.cells for table in tables for row in table.rows if row.path]
    cells = pd.DataFrame(matched_rows, columns=column_names, dtype="str")
    has_required_table = any(table_selection.is_required_table(table.file) for table in tables)
    requires_state = not paths_have_states or bool(explicit_options.table) or has_required_table
    label_column_names = set(column_names) - set(columns["file"])
    is_single_schema = any(label_column_names <= set(table.column_names) for table in tables)
    return infer_column_roles(cells, columns, requires_state, is_single_schema)


def _resolve_column_name(requested_name: str, column_names: list[str]) -> str:
    """Return the item of `column_names` that matches `requested_name`, exactly if possible."""
    if (exact_name := normalize_name(requested_name)) in column_names:
        return exact_name
    for name in column_names:
        if normalize_column_name(name) == normalize_column_name(requested_name):
            return name
    available_names = ", ".join(column_names) or "none"
    raise UserError(f"There is no column {requested_name}. There are: {available_names}.")


def _extract_split_patterns(patterns: tuple[str, ...]) -> tuple[str, ...]:
    """Return the `patterns` that have a split field, truncated after it, without other labels."""
    split_patterns = []
    for pattern in patterns:
        if "{split" in pattern:
            segment_end = pattern.index("/", pattern.index("{split"))
            prefix = pattern[:segment_end].replace("{state}", "*").replace("{object}", "*")
            split_patterns.append(f"{prefix}/**")
    return tuple(dict.fromkeys(split_patterns))


def _add_time_field(patterns: tuple[str, ...], paths: list[str]) -> tuple[str, ...]:
    """Add a time field to `patterns` if every file name has a date, or a step such as day3."""
    stems = [table_selection.get_casefolded_stem(path) for path in paths]
    if not (all(map(time_parsing.is_date, stems)) or all(map(time_parsing.is_time_step, stems))):
        return patterns
    states = {(parse_path(path, patterns) or {}).get("state", "") for path in paths}
    if _are_numbered_objects(states):
        patterns = tuple(pattern.replace("{state}", "{object}") for pattern in patterns)
    time_patterns = [f"{pattern}/{{time}}.*" for pattern in patterns if pattern.endswith("/**")]
    non_recursive_patterns = [pattern for pattern in patterns if pattern.endswith("/*")]
    return (*time_patterns, *non_recursive_patterns, "{time}.*")


def _are_numbered_objects(names: set[str]) -> bool:
    """Return whether `names` are one non-state word with different numbers, such as banana_1."""
    prefixes = {name.rstrip(string.digits) for name in names}
    has_common_prefix = len(prefixes) == 1 and "" not in prefixes
    return has_common_prefix and len(names) > 1 and not vocabulary.score_state_names(names)
