"""Normalization, sorting and formatting of names and counts."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache


@lru_cache(maxsize=4096)
def normalize_name(name: str) -> str:
    """Return `name` in Unicode form NFC, with single spaces and no control characters."""
    composed = unicodedata.normalize("NFC", name)
    printable = re.sub(r"[\0-\x1f\ufeff\u200b]", " ", composed)
    return " ".join(printable.split())


def unify_spelling(names: Iterable[str], preferred: Iterable[str] = ()) -> list[str | None]:
    """Return `names` with one spelling for those that differ in case, spacing or Unicode form.

    The spelling is the one in `preferred`, or else the most frequent. An empty name becomes None.
    """
    names = [normalize_name(name) for name in names]
    spellings = {name.casefold(): name for name in preferred}
    for name, _ in Counter(names).most_common():
        spellings.setdefault(name.casefold(), name)
    return [spellings[name.casefold()] or None for name in names]


def get_natural_sort_key(name: str) -> list[str | int]:
    """Return a sort key for `name` that ignores case and orders "2" before "10"."""
    parts = re.split(r"(\d{1,99})", name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def format_count(count: int, noun: str) -> str:
    """Return `count` followed by `noun`, pluralized with "s" unless `count` is 1."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"
