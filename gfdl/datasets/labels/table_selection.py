"""Selects the label tables among a collection's files, and resolves conflicts between sources."""

import posixpath
from itertools import combinations

from gfdl.datasets.labels import vocabulary
from gfdl.datasets.labels.assignment import iterate_row_labels
from gfdl.datasets.labels.file_matching import FileMatcher
from gfdl.datasets.labels.options import AmbiguityError, ColumnsByRole, LoadOptions, OptionOverrides
from gfdl.datasets.labels.path_patterns import parse_path
from gfdl.datasets.labels.tables import Table, UnrelatedTableError, read_tables
from gfdl.errors import UserError
from gfdl.io.filesystem import FileSystem

_CONVENTIONAL_STEMS = ("labels", "metadata")
_LOW_PRIORITY_SUFFIXES = (".txt", ".json")  # Such a file often lists only class names.
_MAX_CANDIDATE_FILES = 50  # Files without a conventional name that are tried as tables.
_MAX_COMPARED_TABLES = 50  # Tables that are checked pairwise for conflicts.
_MAX_LISTED_TABLES = 8  # In an error message.
_STATE_SCORE_THRESHOLD = 0.3  # A source scoring above it takes precedence over one below it.


def get_casefolded_stem(path: str) -> str:
    """Return the casefolded base name of `path`, without its extension."""
    return posixpath.splitext(posixpath.basename(path))[0].casefold()


def has_conventional_name(table_path: str) -> bool:
    """Return whether the stem of `table_path` is "labels" or "metadata"."""
    return get_casefolded_stem(table_path) in _CONVENTIONAL_STEMS


def is_required_table(table_path: str) -> bool:
    """Return whether `table_path` must provide labels, so that a failure to read it is an error."""
    return get_casefolded_stem(table_path) == "labels" and not _has_low_priority(table_path)


def read_label_tables(
    files: FileSystem,
    paths: list[str],
    table_paths: list[str],
    load_options: LoadOptions,
    paths_have_states: bool,
) -> tuple[list[Table], dict[str, str]]:
    """Return the tables that label `paths`, and the error message of each rejected file.

    Of `table_paths` in `files`, reads those in `load_options.table`; by default, those with a
    conventional name; failing that, the others. A malformed table raises UserError if it is
    required or `paths_have_states` is false.
    """
    matcher = FileMatcher(paths if table_paths else [])
    tables = []
    if load_options.table is not None:
        requested_paths = [_resolve_table_path(name, table_paths) for name in load_options.table]
        for table_path in requested_paths:
            tables += read_tables(files, table_path, matcher, load_options)
        return tables, {}

    conventional_paths = [path for path in table_paths if has_conventional_name(path)]
    # A file with the stem of a photo is that photo's sidecar.
    excluded_stems = {*_CONVENTIONAL_STEMS, *map(get_casefolded_stem, paths)}
    other_paths = [path for path in table_paths if get_casefolded_stem(path) not in excluded_stems]
    other_paths.sort(key=_has_low_priority)
    error_messages = {}
    for candidate_paths in (conventional_paths, other_paths[:_MAX_CANDIDATE_FILES]):
        for table_path in candidate_paths:
            try:
                tables += read_tables(files, table_path, matcher, load_options)
            except UserError as error:
                is_related = not isinstance(error, UnrelatedTableError)
                if is_required_table(table_path) or (is_related and not paths_have_states):
                    raise
                error_messages[table_path] = str(error)
        if tables:
            break
    return tables, error_messages


def resolve_state_source(
    tables: list[Table], paths: list[str], load_options: LoadOptions
) -> tuple[list[Table], ColumnsByRole]:
    """Return the tables and columns to use, where both `tables` and `paths` may give states.

    `load_options` has the inferred patterns and columns. The tables take precedence only if they
    cover most photos, and agree with the directories or have more plausible state names. Raises
    AmbiguityError if the two sources disagree and are about equally plausible.
    """
    columns = dict(load_options.columns)
    patterns = load_options.pattern or ()
    directory_state_by_path = {
        path: (parse_path(path, patterns) or {}).get("state") for path in paths
    }
    directory_states = {state for state in directory_state_by_path.values() if state}
    row_count = sum(len(table.rows) for table in tables)
    if not directory_states or (len(directory_states) == 1 and 2 * row_count > len(paths)):
        return tables, columns

    table_state_by_path = _collect_states(tables, load_options)
    matched_paths = {row.path for table in tables for row in table.rows if row.path}
    if 2 * len(matched_paths) <= len(paths):
        return [], dict.fromkeys(columns, ())
    table_states = set(table_state_by_path.values())
    state_pairs = {
        (state, directory_state_by_path[path]) for path, state in table_state_by_path.items()
    }
    is_one_to_one = len(state_pairs) == len(table_states) == len(directory_states)
    if not table_states or is_one_to_one or vocabulary.are_view_or_shard_names(directory_states):
        return tables, columns

    directory_score = vocabulary.score_state_names(directory_states)
    table_score = vocabulary.score_state_names(table_states)
    if directory_score < _STATE_SCORE_THRESHOLD < table_score:
        return tables, columns
    if table_score < _STATE_SCORE_THRESHOLD < directory_score:
        return tables, columns | {"state": ()}
    title = tables[0].title
    answers: dict[str, OptionOverrides] = {
        f"the table {title}": {"table": list(dict.fromkeys(table.file for table in tables))},
        "the folders": {"table": []},
    }
    raise AmbiguityError(f"The folders and {title} disagree. Which has the states?", answers)


def validate_tables_agree(
    tables: list[Table], load_options: LoadOptions, compare_across_files: bool
) -> None:
    """Raise AmbiguityError if two `tables` give one photo different states under `load_options`.

    Only sheets of the same file are compared, unless `compare_across_files`.
    """
    tables_with_states = [
        (table, _collect_states([table], load_options)) for table in tables[:_MAX_COMPARED_TABLES]
    ]
    for (first, first_states), (second, second_states) in combinations(tables_with_states, 2):
        has_conflict = any(
            second_states.get(path, state) != state for path, state in first_states.items()
        )
        if has_conflict and (compare_across_files or first.file == second.file):
            answers = {table.title: _build_table_overrides(table) for table in (first, second)}
            question = f"{first.title} and {second.title} label the same photos. Which is right?"
            raise AmbiguityError(question, answers)


def _has_low_priority(table_path: str) -> bool:
    return table_path.lower().endswith(_LOW_PRIORITY_SUFFIXES)


def _resolve_table_path(requested_name: str, table_paths: list[str]) -> str:
    if requested_name in table_paths:
        return requested_name
    if table_path := FileMatcher(table_paths).find(requested_name, "", "The table option"):
        return table_path
    hint = "Save it among the photos."
    if table_paths:
        hint = f"There are: {', '.join(table_paths[:_MAX_LISTED_TABLES])}."
    raise UserError(f"There is no table {requested_name} in the collection. {hint}")


def _collect_states(tables: list[Table], load_options: LoadOptions) -> dict[str, str]:
    """Return the casefolded state that `tables` give each photo, by path."""
    return {
        row.path: labels["state"].casefold()
        for table in tables
        for row, labels in iterate_row_labels(table, load_options.columns)
        if row.path and "state" in labels
    }


def _build_table_overrides(table: Table) -> OptionOverrides:
    if table.sheet:
        return {"table": table.file, "sheet": table.sheet}
    return {"table": table.file}
