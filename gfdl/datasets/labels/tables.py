"""Reads a label table, and matches each of its rows to a photo."""

import posixpath
import re
from collections.abc import Iterator
from typing import NamedTuple

from gfdl.datasets.labels.file_matching import FileMatcher
from gfdl.datasets.labels.header_detection import SAMPLE_LINE_COUNT, Header, detect_header
from gfdl.datasets.labels.options import LoadOptions
from gfdl.errors import UserError
from gfdl.io import limits
from gfdl.io.filesystem import FileSystem, make_unique_name
from gfdl.io.spreadsheets import MISSING_VALUE, Line, Sheet, read_sheets
from gfdl.text import normalize_name

# Exported tables prefix an apostrophe to text that would parse as a formula or a missing value.
_ESCAPE_PREFIX = re.compile(rf"^'(?=[-=+@]|(?:{MISSING_VALUE.pattern})$)", re.IGNORECASE)
# Limits on the column names that an error message lists.
_MAX_LISTED_COLUMNS = 12
_MAX_LISTED_CHARACTERS = 200


class UnrelatedTableError(UserError):
    """A file is unreadable as a table, or refers to none of the photos."""


class Row(NamedTuple):
    """A data row of a table."""

    line_number: int
    path: str | None  # None if the row matches no photo.
    cells: dict[str, str]  # The non-empty cells, by column name.


class Table(NamedTuple):
    """One sheet of a label file."""

    file: str
    sheet: str  # "" unless the file is a workbook.
    column_names: list[str]  # Excludes `file_column`.
    file_column: str
    rows: list[Row]
    encoding: str | None  # The assumed encoding, or None if the file is Unicode.
    all_sheets: tuple[str, ...] = ()  # The titles of all sheets in the file.

    @property
    def title(self) -> str:
        """The file's base name, followed by the sheet's title if it has one."""
        file_name = posixpath.basename(self.file)
        return f"{file_name}, sheet {self.sheet}" if self.sheet else file_name


def read_tables(
    files: FileSystem, table_path: str, matcher: FileMatcher, load_options: LoadOptions
) -> list[Table]:
    """Return each sheet of `table_path` in `files` that refers to a photo indexed by `matcher`.

    Hidden sheets are read only if `load_options.sheet` names them. Raises UnrelatedTableError if
    the file is unreadable or no sheet refers to a photo.
    """
    file_name = posixpath.basename(table_path)
    try:
        with files.open(table_path) as file:
            sheets = read_sheets(file_name, file, load_options.encoding)
        parsed_sheets = [
            (sheet, *detect_header(sheet, matcher, load_options))
            for sheet in _select_sheets(sheets, load_options.sheet)
        ]
    except UserError as error:
        raise UnrelatedTableError(str(error)) from error
    except Exception as error:  # The workbook and JSON parsers raise many exception types.
        raise UnrelatedTableError(f"{file_name} cannot be read as a table: {error}.") from error
    sheet_titles = tuple(sheet.title for sheet in sheets)
    if not parsed_sheets:
        raise UnrelatedTableError(
            f"{file_name} has no such sheet. It has: {', '.join(sheet_titles)}."
        )
    tables = [
        _build_table(table_path, sheet, header, lines, matcher)
        for sheet, header, lines in parsed_sheets
        if header.file_column_index is not None
    ]
    if related_tables := [table for table in tables if any(row.path for row in table.rows)]:
        return [table._replace(all_sheets=sheet_titles) for table in related_tables]
    sheet, header, _ = max(parsed_sheets, key=lambda parsed_sheet: parsed_sheet[1].score)
    raise UnrelatedTableError(_describe_unrelated_table(file_name, header, sheet.encoding))


def _select_sheets(sheets: list[Sheet], requested_titles: tuple[str, ...] | None) -> list[Sheet]:
    if requested_titles and any(sheet.title for sheet in sheets):
        return [sheet for sheet in sheets if sheet.title in requested_titles]
    return [sheet for sheet in sheets if not sheet.is_hidden]


def _describe_unrelated_table(file_name: str, header: Header, encoding: str | None) -> str:
    column_names = ", ".join(filter(None, header.cells[:_MAX_LISTED_COLUMNS]))
    message = (
        f"{file_name} names none of the photos. It needs a column of file names, and has: "
        f"{column_names[:_MAX_LISTED_CHARACTERS] or 'none'}."
    )
    if encoding:
        message += f" It is not Unicode, and was read as {encoding}."
    return message


def _build_table(
    table_path: str, sheet: Sheet, header: Header, lines: Iterator[Line], matcher: FileMatcher
) -> Table:
    file_column_index = header.file_column_index
    assert file_column_index is not None
    file_name = posixpath.basename(table_path)
    column_names = _make_column_names(header.cells)
    rows = []
    for line_number, raw_cells in lines:
        cells = [normalize_name(cell) for cell in raw_cells]
        if not any(cells) or cells == header.cells:
            continue
        location = f"Line {line_number} of {file_name}"
        _validate_quotes(raw_cells, location, matcher)
        _validate_cell_count(cells, header, location)
        if len(cells) > len(column_names) and not header.cells:
            column_names = _make_column_names([""] * len(cells))
        values = {
            name: _unescape_cell(cell)
            for name, cell in zip(column_names, cells, strict=False)
            if cell and not MISSING_VALUE.fullmatch(cell)
        }
        has_file_cell = file_column_index < len(cells)
        reference = _unescape_cell(cells[file_column_index]) if has_file_cell else ""
        path = matcher.find(reference, table_path, location) if reference else None
        rows.append(Row(line_number, path, values))
        limits.check_file_count(len(rows))
    used_names = {name for row in rows for name in row.cells} | set(header.cells)
    file_column = column_names[file_column_index]
    other_names = [name for name in column_names if name in used_names and name != file_column]
    return Table(table_path, sheet.title, other_names, file_column, rows, sheet.encoding)


def _unescape_cell(cell: str) -> str:
    return _ESCAPE_PREFIX.sub("", cell)


def _make_column_names(header_cells: list[str]) -> list[str]:
    """Return a unique name for each of `header_cells`. An empty cell becomes "column N"."""
    limits.check_column_count(len(header_cells))
    column_names: dict[str, None] = {}  # An ordered set.
    for column_number, cell in enumerate(header_cells, 1):
        unique_name = make_unique_name(cell or f"column {column_number}", column_names)
        column_names[unique_name] = None
    return list(column_names)


def _validate_quotes(raw_cells: list[str], location: str, matcher: FileMatcher) -> None:
    """Raise UserError if a multi-line cell contains later rows, as after an unclosed quote."""
    multiline_cells = (cell for cell in raw_cells if "\n" in cell)
    continuation_lines = (
        line for cell in multiline_cells for line in cell.splitlines()[1:SAMPLE_LINE_COUNT]
    )
    values = (
        value.strip('" ') for line in continuation_lines for value in re.split("[,;\t|]", line)
    )
    if any(map(matcher.has_match, values)):
        raise UserError(f'{location} opens a quote (") that takes in the lines below. Close it.')


def _validate_cell_count(cells: list[str], header: Header, location: str) -> None:
    if header.cells and any(cells[len(header.cells) :]):
        raise UserError(
            f"{location} has {len(cells)} cells, and the header {len(header.cells)}. If one of "
            "them holds a comma, put it in quotes."
        )
