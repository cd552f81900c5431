"""The options that determine how a directory or zip archive is loaded."""

import codecs
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from gfdl.errors import UserError

ROLES = ("state", "object", "time", "split")
COLUMN_ROLES = ("file", *ROLES, "nothing")
DATE_ORDERS = ("dmy", "mdy")
MIN_FRAMES = 2
DEFAULT_FRAMES = 300
MAX_FRAMES = 5000

type Names = str | os.PathLike[str] | Sequence[str]
type ColumnsByRole = dict[str, tuple[str, ...]]
type OptionOverrides = dict[str, Any]  # Keyword arguments of `LoadOptions.override`.


@dataclass(frozen=True)
class LoadOptions:
    """Load options. A field that is None, or a role missing from `columns`, is to be inferred.

    Attributes:
        pattern: Path patterns. Each path is parsed by the first that matches it.
        table: Paths of the label tables.
        sheet: Titles of the workbook sheets to read.
        columns: Column names for each role in COLUMN_ROLES.
        encoding: Encoding of tables that are not Unicode.
        zip_encoding: Encoding of zip entry names that are not Unicode.
        dates: Order of day and month, "dmy" or "mdy".
        frames: Number of frames to sample from each video.
        bits: Number of significant bits in high-bit-depth photos.
    """

    pattern: tuple[str, ...] | None = None
    table: tuple[str, ...] | None = None
    sheet: tuple[str, ...] | None = None
    columns: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    encoding: str | None = None
    zip_encoding: str | None = None
    dates: str | None = None
    frames: int = DEFAULT_FRAMES
    bits: int = 0

    def override(self, **overrides: Any) -> Self:
        """Return a validated copy with the fields in `overrides` replaced.

        None values are ignored, a single name is accepted for a tuple, and `columns` is merged.
        """
        overrides = {name: value for name, value in overrides.items() if value is not None}
        for name in {"pattern", "table", "sheet"} & overrides.keys():
            overrides[name] = _to_tuple(overrides[name])
        columns = dict(self.columns)
        for role, column_names in overrides.pop("columns", {}).items():
            columns[role] = _to_tuple(column_names)
        load_options = replace(self, columns=columns, **overrides)
        load_options._validate()
        return load_options

    def _validate(self) -> None:
        if unknown_roles := self.columns.keys() - set(COLUMN_ROLES):
            raise UserError(
                f"Each role in columns must be one of {', '.join(COLUMN_ROLES)}; "
                f"got {min(unknown_roles)}."
            )
        if self.dates not in (None, *DATE_ORDERS):
            raise UserError(f"dates must be dmy or mdy; got {self.dates}.")
        if not MIN_FRAMES <= self.frames <= MAX_FRAMES:
            raise UserError(
                f"frames must be from {MIN_FRAMES} to {MAX_FRAMES:,}; got {self.frames:,}."
            )
        _validate_encoding("encoding", self.encoding)
        _validate_encoding("zip_encoding", self.zip_encoding)


class AmbiguityError(UserError):
    """Several sets of load options are about equally likely.

    `ambiguity` is the text shown to the user. `candidate_options` maps each description to
    the option overrides that select it.
    """

    def __init__(self, ambiguity: str, candidate_options: Mapping[str, OptionOverrides]) -> None:
        self.ambiguity = ambiguity
        self.candidate_options = dict(candidate_options)
        suggestions = [
            f"{_format_overrides(overrides)} for {description}"
            for description, overrides in candidate_options.items()
        ]
        super().__init__(f"{ambiguity} Pass {', or '.join(suggestions)}.")


def _validate_encoding(parameter_name: str, encoding: str | None) -> None:
    if not encoding:
        return
    try:
        codecs.lookup(encoding)
    except LookupError as error:
        raise UserError(
            f"{parameter_name} must be a known encoding, such as cp1250; got {encoding}."
        ) from error


def _to_tuple(names: Names | None) -> tuple[str, ...]:
    if isinstance(names, str | os.PathLike):
        return (os.fspath(names),) if names else ()
    return tuple(names or ())


def _format_overrides(overrides: OptionOverrides) -> str:
    """Format `overrides` as keyword arguments, then as command-line flags in parentheses."""
    keyword_arguments = []
    flags = []
    for name, value in overrides.items():
        if name == "columns":
            keyword_arguments.append(f"columns={value!r}")
            flags += [f'--column "{role}={column_name}"' for role, column_name in value.items()]
        else:
            values = _to_tuple(value) or ("",)
            argument = values[0] if len(values) == 1 else list(values)
            keyword_arguments.append(f"{name}={argument!r}")
            flags += [f'--{name} "{item}"' for item in values]
    return f"{', '.join(keyword_arguments)} ({' '.join(flags)})"
