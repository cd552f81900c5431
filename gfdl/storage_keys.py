"""Conversion between the fields of a record and the keys under which they are stored.

A key map has a field name for each key on disk, so that renaming a field changes no file format.
"""

from collections.abc import Mapping
from typing import Any

type KeyMap = Mapping[str, str]


def to_stored(record: object, key_map: KeyMap) -> dict[str, Any]:
    """Return the fields of `record` that `key_map` names, by their keys on disk."""
    return {key: getattr(record, field) for key, field in key_map.items()}


def to_fields(stored: Mapping[str, Any], key_map: KeyMap) -> dict[str, Any]:
    """Return the values of `stored` by field name. Keys that `stored` lacks are omitted."""
    return {field: stored[key] for key, field in key_map.items() if key in stored}
