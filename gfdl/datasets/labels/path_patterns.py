"""Path patterns, such as {object}/{state}_{time}.*, which parse a path into named fields.

{name} matches as few characters as possible, and {name:a|b} matches one of the listed words.
* matches any text within a path segment, ? one character, and ** any number of directories.
A pattern matches the end of a path or, if it starts with /, the whole path.
"""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from gfdl.errors import UserError
from gfdl.text import normalize_name

# A field (group 1 is its name and group 2 its choices), a recursive wildcard, or one character.
_TOKEN = re.compile(r"\{([^{}:/]+)(?::([^{}/]+))?\}|\*\*/?|.", re.DOTALL)
_REGEX_BY_WILDCARD = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*?", "?": "[^/]"}
_MAX_WILDCARD_COUNT = 20  # Asterisks plus fields. Bounds the regex's backtracking.


class Field(NamedTuple):
    """A pattern field's `name`, and the `start` and `end` offsets of its match in a path."""

    name: str
    start: int
    end: int


def normalize_path(path: str) -> str:
    """Return `path` with `normalize_name` applied to each segment."""
    return "/".join(map(normalize_name, path.split("/")))


def parse_path(path: str, patterns: Sequence[str]) -> dict[str, str] | None:
    """Return the field values of `path` under the first of `patterns` that matches, or None.

    Values of fields with the same name are joined by spaces, except that only the first "split"
    is used.
    """
    path = normalize_path(path)
    fields = locate_fields(path, patterns)
    if fields is None:
        return None
    values: dict[str, str] = {}
    for name, start, end in fields:
        if name not in values:
            values[name] = path[start:end]
        elif name != "split":
            values[name] += f" {path[start:end]}"
    return values


def locate_fields(path: str, patterns: Sequence[str]) -> list[Field] | None:
    """Return the fields of the normalized `path` under the first matching pattern in `patterns`."""
    for regex, field_names in map(_compile_pattern, patterns):
        if match := regex.fullmatch(path):
            return [Field(name, *match.span(group)) for group, name in enumerate(field_names, 1)]
    return None


def get_field_names(patterns: Sequence[str]) -> set[str]:
    """Return the names of the fields in any of `patterns`."""
    return {name for _, field_names in map(_compile_pattern, patterns) for name in field_names}


def escape_literal(text: str) -> str:
    """Return a pattern that matches `text`, with ? for each metacharacter."""
    return re.sub(r"[{}|*\\]", "?", text)


def format_choice_field(name: str, choices: Sequence[str] | set[str]) -> str:
    """Return a field called `name` that matches one of `choices`, trying the longest first."""
    escaped_choices = set(map(escape_literal, choices))
    sorted_choices = sorted(escaped_choices, key=lambda choice: (-len(choice), choice))
    return f"{{{name}:{'|'.join(sorted_choices)}}}"


def describe_pattern(pattern: str) -> str:
    """Return `pattern` without braces and outer wildcards, such as "object/state/"."""
    without_braces = re.sub(r"\{([^{}:+]+)[^{}]*\}", r"\1", pattern)
    return re.sub(r"^/?(\*+/)*|\*\*/?|(?<=/)\*$", "", without_braces)


@lru_cache(maxsize=4096)
def _compile_pattern(pattern: str) -> tuple[re.Pattern[str], list[str]]:
    """Return the regex for `pattern`, and the field name of each of its groups."""
    anchored_pattern = _anchor_pattern(pattern)
    if anchored_pattern.count("*") + anchored_pattern.count("{") > _MAX_WILDCARD_COUNT:
        raise UserError(f"A pattern may have {_MAX_WILDCARD_COUNT} parts at most; got {pattern}.")
    tokens = list(_TOKEN.finditer(anchored_pattern))
    if any(token[0] in ("{", "}") for token in tokens):
        raise UserError(
            f"The pattern {pattern} has an unmatched brace. Write parts as in {{state}}."
        )
    field_names = [token[1].strip() for token in tokens if token[1]]
    regex = "".join(_translate_tokens(anchored_pattern.removesuffix(".*")))
    if anchored_pattern.endswith(".*"):
        regex += r"\.[^./]*"
    return re.compile(regex, re.IGNORECASE | re.DOTALL), field_names


def _anchor_pattern(pattern: str) -> str:
    """Return the equivalent of `pattern` that matches a whole normalized path."""
    pattern = normalize_path(pattern.replace("\\", "/"))
    has_file_segment = re.search(r"[.*][^/]*$", pattern)
    if not has_file_segment:
        pattern = pattern.rstrip("/") + "/*"
    return pattern[1:] if pattern.startswith("/") else f"**/{pattern}"


def _translate_tokens(pattern: str) -> Iterator[str]:
    """Yield the regex for each token of `pattern`."""
    for token in _TOKEN.finditer(pattern):
        field_name, choices = token.groups()
        if choices:
            alternatives = ("".join(_translate_tokens(choice)) for choice in choices.split("|"))
            yield f"({'|'.join(alternatives)})"
        elif field_name:
            yield "([^/]+?)"
        else:
            yield _REGEX_BY_WILDCARD.get(token[0]) or re.escape(token[0])
