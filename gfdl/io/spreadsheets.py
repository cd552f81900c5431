"""Parses delimited text, JSON and workbooks into rows of strings."""

import csv
import io
import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import IO, NamedTuple

import charset_normalizer
import pandas as pd
from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from gfdl.errors import UserError
from gfdl.io import limits
from gfdl.io.filesystem import PHOTO_SUFFIXES, open_zip
from gfdl.text import normalize_name

LABELS_FILE_NAME = "labels.csv"
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".jsonl", ".json", ".xlsx", ".xls", ".ods")
MISSING_VALUE = re.compile(r"nan|<?n/?a>?|null|\\N|[-?]|#.*[!?A]", re.IGNORECASE)
_WORKBOOK_MAGIC_NUMBERS = (b"PK\3\4", b"\xd0\xcf\x11\xe0")
_UNICODE_ENCODINGS = ["utf_8", "utf_16", "utf_32"]
# In order of preference. Unrestricted detection misreads accents in short tables.
_CANDIDATE_ENCODINGS = [*_UNICODE_ENCODINGS, "cp1252", "cp932", "cp1251"]
_DELIMITERS = ",;\t|"
# Regular expressions for the decimal separator and the thousands separator.
_NUMBER_FORMATS = ((r"\.", "[, ']"), (",", "[. ']"))
_PHOTO_SUFFIX_PATTERN = "|".join(map(re.escape, PHOTO_SUFFIXES))
_FILE_NAME_AND_LABEL = re.compile(rf"(.+?(?:{_PHOTO_SUFFIX_PATTERN}))\s+(.*)", re.IGNORECASE)

type Line = tuple[int, list[str]]  # The line number and the cells.


class Sheet(NamedTuple):
    """One table of a file. `parsers` are candidates, such as one for each delimiter."""

    title: str
    parsers: list[Callable[[], Iterator[Line]]]
    is_hidden: bool = False
    encoding: str | None = None  # The code page that was used; None for Unicode.


def read_sheets(name: str, file: IO[bytes], encoding: str | None = None) -> list[Sheet]:
    """Return the sheets of `file`, whose file name is `name`. A text file has one sheet.

    Text that is not Unicode is decoded with `encoding`, which is detected if None.
    """
    data = _read_table_bytes(name, file)
    if data.startswith(_WORKBOOK_MAGIC_NUMBERS):
        return _read_workbook(name, data)
    text, code_page = _decode_text(data, encoding)
    if name.lower().endswith((".json", ".jsonl")):
        return [Sheet("", [partial(_parse_json, text)], encoding=code_page)]
    parsers = [partial(_parse_delimited, text, delimiter) for delimiter in _DELIMITERS]
    return [Sheet("", [*parsers, partial(_parse_whitespace_separated, text)], encoding=code_page)]


def is_non_unicode_text(name: str, file: IO[bytes]) -> bool:
    """Return whether `read_sheets(name, file)` decodes with a code page."""
    data = _read_table_bytes(name, file)
    if data.startswith(_WORKBOOK_MAGIC_NUMBERS):
        return False
    _, code_page = _decode_text(data, None)
    return code_page is not None


def convert_numeric_column(cells: pd.Series) -> pd.Series:
    """Return the strings `cells` as floats if all are numbers or missing; otherwise unchanged.

    Codes such as "007" are not numbers, nor is "1,234", whose comma is ambiguous.
    """
    is_missing = cells.str.fullmatch(f"{MISSING_VALUE.pattern}|none", case=False)
    values = cells[~is_missing].dropna().str.normalize("NFKC")
    candidates = []
    for decimal_separator, thousands_separator in _NUMBER_FORMATS:
        integer = rf"0|[1-9][0-9]{{0,14}}|[1-9][0-9]{{0,2}}({thousands_separator}[0-9]{{3}})+"
        number = rf"[-+]?({integer})({decimal_separator}[0-9]+)?([eE][-+]?[0-9]{{1,2}})?"
        if values.str.fullmatch(number).all():
            ungrouped = values.str.replace(thousands_separator, "", regex=True)
            numbers = ungrouped.str.replace(",", ".").astype(float)
            candidates.append(numbers.reindex(cells.index))
    if values.empty or not candidates:
        return cells
    is_ambiguous = len(candidates) > 1 and values.str.contains(",").any()
    return cells if is_ambiguous else candidates[0]


def _read_table_bytes(name: str, file: IO[bytes]) -> bytes:
    max_bytes = limits.MAX_TABLE_MB * 10**6
    data = file.read(max_bytes + 1)
    if len(data) > max_bytes:
        raise UserError(f"{name} is larger than {limits.MAX_TABLE_MB} MB.")
    return data


def _decode_text(data: bytes, encoding: str | None) -> tuple[str, str | None]:
    """Return `data` as text, and the code page used (`encoding` if given); None for Unicode."""
    if b"\0" not in data:
        with suppress(UnicodeDecodeError):
            return data.decode("utf-8-sig"), None
    matches = charset_normalizer.from_bytes(data, cp_isolation=_CANDIDATE_ENCODINGS)
    encodings = [match.encoding for match in matches]
    detected = min(encodings, key=_CANDIDATE_ENCODINGS.index, default="latin-1")
    code_page = None if detected in _UNICODE_ENCODINGS else encoding or detected
    return data.decode(code_page or detected, "replace"), code_page


def _parse_delimited(text: str, delimiter: str) -> Iterator[Line]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    line_number = 1
    try:
        for cells in reader:
            yield line_number, cells
            line_number = reader.line_num + 1
    except csv.Error:  # An unclosed quote made a field exceed the size limit.
        remainder = text.split("\n", line_number - 1)[-1]
        yield line_number, [remainder]


def _parse_whitespace_separated(text: str) -> Iterator[Line]:
    for line_number, line in enumerate(text.splitlines(), 1):
        match = _FILE_NAME_AND_LABEL.fullmatch(line.strip())
        yield line_number, list(match.groups()) if match else line.split()


def _parse_json(text: str) -> Iterator[Line]:
    """Parse JSON Lines, a list of records, or an object with a label or record by file name."""
    try:
        records = json.loads(text)
    except json.JSONDecodeError:
        records = [json.loads(line) for line in text.splitlines() if line.strip()]
    if isinstance(records, dict):
        records = [
            {"file": name} | (value if isinstance(value, dict) else {"label": value})
            for name, value in records.items()
        ]
    column_names = list(dict.fromkeys(key for record in records for key in record))
    limits.check_column_count(len(column_names))
    yield 0, column_names
    for line_number, record in enumerate(records, 1):
        yield line_number, [_format_cell(record.get(name)) for name in column_names]


def _read_workbook(name: str, data: bytes) -> list[Sheet]:
    if data.startswith(b"PK"):
        open_zip(io.BytesIO(data)).close()  # Enforces the limit on the uncompressed size.
    workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
    supports_merged_cells = not name.lower().endswith(".ods")

    def parse_sheet(title: str) -> Iterator[Line]:
        sheet = workbook.get_sheet_by_name(title, load_merged_cells=supports_merged_cells)
        rows = [[*map(_format_cell, cells)] for cells in sheet.to_python(skip_empty_area=False)]
        if supports_merged_cells:
            _fill_merged_cells(rows, sheet)
        return enumerate(rows, 1)

    sheets = []
    for metadata in workbook.sheets_metadata:
        if metadata.typ == SheetTypeEnum.WorkSheet:
            is_hidden = metadata.visible != SheetVisibleEnum.Visible
            sheets.append(Sheet(metadata.name, [partial(parse_sheet, metadata.name)], is_hidden))
    return sheets


def _fill_merged_cells(rows: list[list[str]], sheet: CalamineSheet) -> None:
    """Copy each merged range's value down its first column. Horizontal merges are titles."""
    for (top, left), (bottom, _) in sheet.merged_cell_ranges:
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]


def _format_cell(cell: object) -> str:
    if isinstance(cell, float):
        return f"{cell:.15g}"
    if isinstance(cell, datetime):
        return str(cell).removesuffix(" 00:00:00")
    return "" if cell is None else normalize_name(str(cell))
