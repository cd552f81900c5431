"""Detects the header row and the file column of a sheet."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from gfdl.datasets.labels.column_inference import KNOWN_COLUMN_NAMES
from gfdl.datasets.labels.file_matching import FILE_COLUMN_NAMES, FileMatcher, normalize_column_name
from gfdl.datasets.labels.options import LoadOptions
from gfdl.io import limits
from gfdl.io.filesystem import PHOTO_SUFFIXES, VIDEO_SUFFIXES
from gfdl.io.spreadsheets import Line, Sheet
from gfdl.text import normalize_name

SAMPLE_LINE_COUNT = 300  # The header and some file references must occur within these lines.
_MIN_HEADER_WIDTH = 2  # Non-empty cells. A narrower line may be a title.
_NO_HEADER = -1

type _References = dict[str, int]  # The index of the first line that has each file reference.


class Header(NamedTuple):
    """A detected header.

    Attributes:
        score: A sort key: the number of matched files, the number of recognized column names,
            and the width, clipped to _MIN_HEADER_WIDTH.
        line_index: The header's index among the lines, or -1 if the sheet has no header.
        cells: The header's normalized cells.
        file_column_index: The index of the column of file references, or None.
    """

    score: tuple[int, int, int]
    line_index: int
    cells: list[str]
    file_column_index: int | None


def detect_header(
    sheet: Sheet, matcher: FileMatcher, load_options: LoadOptions
) -> tuple[Header, Iterator[Line]]:
    """Return the best-scoring header among the parsers of `sheet`, and the lines below it.

    `matcher` indexes the photos. `load_options.columns` may name the file column.
    """
    requested_names = [normalize_column_name(name) for name in load_options.columns.get("file", ())]
    candidates = []
    for parse_lines in sheet.parsers:
        sample_lines = list(islice(parse_lines(), SAMPLE_LINE_COUNT))
        candidates.append((_find_header(sample_lines, matcher, requested_names), parse_lines))
    header, parse_lines = max(candidates, key=lambda candidate: candidate[0].score)
    return header, islice(parse_lines(), header.line_index + 1, None)


def _find_header(
    sample_lines: list[Line], matcher: FileMatcher, requested_names: list[str]
) -> Header:
    """Identify the file column by its values, and the header among the lines above the first."""
    rows = [
        [normalize_name(cell) for cell in cells[: limits.MAX_COLUMNS + 1]]
        for _, cells in sample_lines
    ]
    references_by_column = _collect_file_references(rows, matcher)
    match_counts = {
        index: sum(map(matcher.has_match, references))
        for index, references in references_by_column.items()
    }

    def score_column(index: int) -> tuple[int, int]:
        return match_counts[index], sum(map(_has_media_suffix, references_by_column[index]))

    file_column_index = max(references_by_column, key=score_column, default=None)
    first_data_index = None
    if file_column_index is not None:
        first_data_index = min(references_by_column[file_column_index].values())
    line_index, known_name_count, width = _find_header_row(rows, first_data_index)
    cells = [] if line_index == _NO_HEADER else rows[line_index]
    file_column_index = _select_file_column(cells, requested_names, match_counts, file_column_index)
    match_count = 0 if file_column_index is None else match_counts.get(file_column_index, 0)
    score = match_count, known_name_count, min(width, _MIN_HEADER_WIDTH)
    return Header(score, line_index, cells, file_column_index)


def _collect_file_references(rows: list[list[str]], matcher: FileMatcher) -> dict[int, _References]:
    """Return the cells of `rows` that look like file references, by column index."""
    references_by_column: dict[int, _References] = defaultdict(dict)
    for line_index, cells in enumerate(rows):
        for column_index, cell in enumerate(cells):
            if _is_file_reference(cell, matcher):
                references_by_column[column_index].setdefault(cell, line_index)
    return references_by_column


def _find_header_row(rows: list[list[str]], first_data_index: int | None) -> tuple[int, int, int]:
    """Return the header's index, its number of recognized column names, and its width.

    Ties go to the row nearest above `first_data_index` or, if that is None, to the first row.
    """

    def score_row(index: int) -> tuple[int, int]:
        known_names = KNOWN_COLUMN_NAMES.intersection(map(normalize_column_name, rows[index]))
        return len(known_names), sum(map(bool, rows[index]))

    indices = range(len(rows)) if first_data_index is None else range(first_data_index)[::-1]
    line_index = max(indices, key=score_row, default=_NO_HEADER)
    known_name_count, width = (0, 0) if line_index == _NO_HEADER else score_row(line_index)
    if first_data_index is not None and not known_name_count:
        data_width = len(rows[first_data_index])
        if width < min(_MIN_HEADER_WIDTH, data_width):
            return _NO_HEADER, 0, data_width
    return line_index, known_name_count, width


def _select_file_column(
    header_cells: list[str],
    requested_names: list[str],
    match_counts: dict[int, int],
    default_index: int | None,
) -> int | None:
    """Return the index of a requested or conventionally named file column, or `default_index`.

    A conventional name is chosen only if it matches over half as many files as the default.
    """
    column_names = [normalize_column_name(cell) for cell in header_cells]
    for name in [*requested_names, *FILE_COLUMN_NAMES]:
        if name not in column_names:
            continue
        index = column_names.index(name)
        has_enough_matches = (
            default_index is None or 2 * match_counts.get(index, 0) > match_counts[default_index]
        )
        if name in requested_names or (has_enough_matches and name != "id"):
            return index
    return default_index


def _is_file_reference(cell: str, matcher: FileMatcher) -> bool:
    if _has_media_suffix(cell):
        return True
    return matcher.has_match(cell) and normalize_column_name(cell) not in FILE_COLUMN_NAMES


def _has_media_suffix(cell: str) -> bool:
    return cell.lower().endswith((*PHOTO_SUFFIXES, *VIDEO_SUFFIXES))
