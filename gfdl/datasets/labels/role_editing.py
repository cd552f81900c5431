"""Converts between LoadOptions and the roles that a user assigns to path parts and columns."""

import re
from collections import Counter, defaultdict
from dataclasses import replace
from typing import NamedTuple

from gfdl.datasets.labels import path_patterns
from gfdl.datasets.labels.options import ROLES, LoadOptions

EXTRA_COLUMN = "keep"  # Retain the value as an extra column.
IGNORED = "nothing"  # Ignore the value.
ROLE_CHOICES = (*ROLES, EXTRA_COLUMN, IGNORED)
# A hyphen or dot between digits is no delimiter, so a date or a decimal is one token.
_TOKEN = re.compile(r"(?:[^/_ .-]|(?<=\d)[.-](?=\d))+")
_SEGMENT = re.compile("[^/]+")
_MAX_TOKEN_COUNT = 8  # A segment with more tokens is not split.
_MAX_SAMPLE_SIZE = 2000  # Paths from which examples are selected.


class PathPart(NamedTuple):
    """The span from `start` to `end` of an example path, and the `name` of its field, or ""."""

    start: int
    end: int
    name: str

    @property
    def role(self) -> str:
        """The part's entry in ROLE_CHOICES."""
        if self.name in ROLES:
            return self.name
        return EXTRA_COLUMN if self.name else IGNORED


def select_example_paths(paths: list[str], count: int = 3) -> list[str]:
    """Return up to `count` normalized `paths` of the most common depth.

    The first has the fewest tokens, and the others are evenly spaced.
    """
    sample_stride = 1 + len(paths) // _MAX_SAMPLE_SIZE
    sample = [path_patterns.normalize_path(path) for path in paths[::sample_stride]]
    depth_counts = Counter(path.count("/") for path in sample)
    modal_depth, _ = depth_counts.most_common(1)[0]
    candidates = [path for path in sample if path.count("/") == modal_depth]
    simplest_path = min(candidates, key=_count_tokens)
    spacing = len(candidates) // count
    spaced_paths = candidates[spacing :: spacing + 1]
    return list(dict.fromkeys([simplest_path, *spaced_paths]))[:count]


def split_path(
    path: str, load_options: LoadOptions, unsplittable_depths: set[int]
) -> list[PathPart]:
    """Split the normalized `path` into parts, named by the patterns in `load_options`.

    A segment at one of `unsplittable_depths` is a single part, unless a pattern splits it.
    """
    fields = path_patterns.locate_fields(path, load_options.pattern or ()) or []
    path_without_extension = re.sub(r"\.[^./]*$", "", path)
    parts = []
    for depth, segment in enumerate(_SEGMENT.finditer(path_without_extension)):
        segment_fields = [
            field for field in fields if segment.start() <= field.start < segment.end()
        ]
        tokens = _TOKEN.finditer(path_without_extension, *segment.span())
        spans = [token.span() for token in tokens]
        if depth in unsplittable_depths or not 0 < len(spans) <= _MAX_TOKEN_COUNT:
            spans = [segment.span()]
        if any(start < field.start < end for field in segment_fields for start, end in spans):
            spans = [(field.start, field.end) for field in segment_fields]
        for start, end in spans:
            names = (field.name for field in segment_fields if field.start <= start < field.end)
            parts.append(PathPart(start, end, next(names, "")))
    return parts


def find_unsplittable_depths(paths: list[str]) -> set[int]:
    """Return the depths in `paths` with one directory name, or a name of fewer than two tokens."""
    directories = {tuple(path.split("/")[:-1]) for path in paths}
    names_by_depth: dict[int, set[str]] = defaultdict(set)
    for directory in directories:
        for depth, name in enumerate(directory):
            names_by_depth[depth].add(name)
    return {
        depth
        for depth, names in names_by_depth.items()
        if len(names) == 1 or min(map(_count_tokens, names)) < 2
    }


def assign_part_role(
    load_options: LoadOptions, path: str, parts: list[PathPart], index: int, role: str
) -> LoadOptions:
    """Return `load_options` with a pattern that gives `role` to `parts[index]` of `path`.

    If `role` is "state", any state part in another segment takes this part's previous name.
    """
    names = [part.name for part in parts]
    depth = path.count("/", 0, parts[index].start)
    for other_index, part in enumerate(parts):
        if role == part.name == "state" and path.count("/", 0, part.start) != depth:
            names[other_index] = parts[index].name
    names[index] = {EXTRA_COLUMN: f"part {index + 1}", IGNORED: ""}.get(role, role)
    renamed_parts = [part._replace(name=name) for part, name in zip(parts, names, strict=True)]
    columns = {**load_options.columns, role: ()} if role in ROLES else load_options.columns
    return replace(load_options, pattern=_build_patterns(path, renamed_parts), columns=columns)


def get_column_role(load_options: LoadOptions, column_name: str) -> str:
    """Return the entry of ROLE_CHOICES that `load_options` gives to `column_name`."""
    roles = (role for role in ROLE_CHOICES if column_name in load_options.columns.get(role, ()))
    return next(roles, EXTRA_COLUMN)


def assign_column_role(load_options: LoadOptions, column_name: str, role: str) -> LoadOptions:
    """Return `load_options` with `role` given to `column_name`.

    The role's previous column becomes an extra column, and its pattern fields become wildcards.
    """
    columns = {
        other_role: tuple(name for name in names if name != column_name)
        for other_role, names in load_options.columns.items()
    }
    if role == IGNORED:
        columns[role] = (*columns.get(role, ()), column_name)
    elif role != EXTRA_COLUMN:
        columns[role] = (column_name,)
    role_field = re.compile(rf"\{{{role}(:[^}}]*)?\}}")
    patterns = tuple(role_field.sub("*", pattern) for pattern in load_options.pattern or ())
    return replace(load_options, columns=columns, pattern=patterns)


def _count_tokens(text: str) -> int:
    return len(_TOKEN.findall(text))


def _build_patterns(path: str, parts: list[PathPart]) -> tuple[str, ...]:
    """Return the one pattern that names `parts` of `path`, or none if no part has a name."""
    segment_patterns = []
    for segment in _SEGMENT.finditer(path):
        segment_parts = [part for part in parts if segment.start() <= part.start < segment.end()]
        segment_patterns.append(_build_segment_pattern(path, segment_parts))
    *directory_patterns, file_pattern = segment_patterns
    suffix = "**" if file_pattern == "*" else f"**/{file_pattern}.*"
    pattern = "/".join(["", *directory_patterns, suffix])
    return (pattern,) if "{" in pattern else ()


def _build_segment_pattern(path: str, parts: list[PathPart]) -> str:
    fields = [f"{{{part.name}}}" if part.name else "*" for part in parts]
    # The last field matches the rest of the segment, so trailing duplicates are redundant.
    while len(fields) > 1 and fields[-1] == fields[-2]:
        fields.pop()
    pattern = fields[0] if fields else "*"
    for previous_part, part, field in zip(parts, parts[1:], fields[1:], strict=False):
        delimiter = path[previous_part.end : part.start]
        pattern += path_patterns.escape_literal(delimiter) + field
    return pattern
