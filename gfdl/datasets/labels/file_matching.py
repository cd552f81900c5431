"""Resolves the file references in a table to the paths of a collection."""

import posixpath
from collections import defaultdict
from collections.abc import Collection, Iterable
from itertools import takewhile

from gfdl.datasets.labels.vocabulary import find_split_name
from gfdl.errors import UserError
from gfdl.text import normalize_name

# In order of priority.
FILE_COLUMN_NAMES = [
    "file",
    "file name",
    "filename",
    "path",
    "file path",
    "filepath",
    "image path",
    "image",
    "image name",
    "image id",
    "photo",
    "files",
    "paths",
    "filenames",
    "id",
]

type Segments = tuple[str, ...]


def normalize_column_name(column_name: str) -> str:
    """Return `column_name` normalized and casefolded, with spaces for underscores."""
    return normalize_name(column_name.replace("_", " ")).casefold()


class FileMatcher:
    """An index of `paths`, for looking up inexact file references.

    A reference may differ in case, omit the extension or leading directories, or be an absolute
    path on another computer.
    """

    def __init__(self, paths: Collection[str]) -> None:
        # A relative path omits the leading directories that all paths share.
        self._paths_by_relative_path: dict[Segments, list[str]] = defaultdict(list)
        self._paths_by_suffix: dict[Segments, list[str]] = defaultdict(list)
        # Keyed without leading zeros, because a spreadsheet converts 001 to 1.
        self._paths_by_number: dict[str, list[str]] = defaultdict(list)
        segments_by_path = {path: _split_segments(path) for path in paths}
        prefix_length = _count_common_directories(segments_by_path.values())
        for path, (*directories, file_name) in segments_by_path.items():
            stem = posixpath.splitext(file_name)[0]
            if stem.isdecimal():
                self._paths_by_number[stem.lstrip("0")].append(path)
            for name in {file_name, stem}:
                for start in range(len(directories) + 1):
                    self._paths_by_suffix[*directories[start:], name].append(path)
                self._paths_by_relative_path[*directories[prefix_length:], name].append(path)

    def has_match(self, reference: str) -> bool:
        """Return whether a file in any directory has the base name of `reference`."""
        if not reference:
            return False
        base_name = _split_segments(reference)[-1:]
        return base_name in self._paths_by_suffix or bool(self._find_by_number(reference))

    def find(self, reference: str, table_path: str, location: str) -> str | None:
        """Return the path that `reference` denotes in the table at `table_path`, or None.

        Raises UserError if several paths match. Its message starts with `location`, such as
        "Line 2 of labels.csv".
        """
        resolved_path = posixpath.join(posixpath.dirname(table_path), reference.replace("\\", "/"))
        matches = self._find_candidates(reference, resolved_path)
        if len(matches) > 1:
            exact_path = posixpath.normpath(resolved_path)
            exact_matches = [path for path in matches if normalize_name(path) == exact_path]
            matches = exact_matches or matches
        if len(matches) > 1 and (split := find_split_name(posixpath.basename(table_path))):
            split_matches = [
                path for path in matches if find_split_name(posixpath.dirname(path)) == split
            ]
            matches = split_matches or matches
        if len(matches) > 1:
            raise UserError(
                f"{location} names {reference}, which could be {matches[0]} or {matches[1]}. "
                "Write its folder too."
            )
        return matches[0] if matches else None

    def _find_candidates(self, reference: str, resolved_path: str) -> list[str]:
        """Return the matches of the first lookup that has any, from strictest to loosest."""
        resolved_segments = _split_segments(resolved_path)
        resolved_matches = [
            path
            for path in self._paths_by_suffix.get(resolved_segments, [])
            if _split_segments(path)[:-1] == resolved_segments[:-1]
        ]
        if resolved_matches:
            return resolved_matches
        segments = _split_segments(reference)
        if matches := self._paths_by_suffix.get(segments):
            return matches
        for start in range(len(segments)):
            if matches := self._paths_by_relative_path.get(segments[start:]):
                return matches
        return self._find_by_number(reference)

    def _find_by_number(self, reference: str) -> list[str]:
        digits = reference.removesuffix(".0")
        return self._paths_by_number.get(digits.lstrip("0"), []) if digits.isdecimal() else []


def _split_segments(path: str) -> Segments:
    posix_path = posixpath.normpath(path.replace("\\", "/"))
    return tuple(map(normalize_name, posix_path.casefold().split("/")))


def _count_common_directories(paths: Iterable[Segments]) -> int:
    names_per_level = zip(*(segments[:-1] for segments in paths), strict=False)
    common_levels = takewhile(lambda names: len(set(names)) == 1, names_per_level)
    return len(list(common_levels))
