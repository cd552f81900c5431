"""Directory names that combine an object and a state, such as apple_fresh or "sliced apple"."""

import re
from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from gfdl.datasets.labels import vocabulary
from gfdl.datasets.labels.path_patterns import format_choice_field

_SEPARATOR = re.compile(r"[ _-]+|(?<=[a-z])(?=[A-Z])")
_MIN_SCORE_MARGIN = 0.2  # By which one side's state score must exceed the other's to be chosen.
_MIN_WORD_LENGTH = 3  # Characters on each side, in a name with no separator.
_MIN_REPEAT_COUNT = 2  # Occurrences of a prefix or suffix that count as repetition.
_MIN_REPEATED_NAME_COUNT = 2  # Distinct repeated prefixes or suffixes that indicate a compound.


class _Partition(NamedTuple):
    """A name split at one separator, as by `str.partition`."""

    prefix: str
    separator: str
    suffix: str


def infer_compound_patterns(
    names: Collection[str], known_states: Collection[str] = ()
) -> list[list[str]]:
    """Return the candidate interpretations of `names`, each as a list of segment patterns.

    The result is empty if the names are not compounds. `known_states` count as state words.
    """
    partitions = _select_partitions(names)
    prefixes = [partition.prefix.casefold() for partition in partitions]
    suffixes = [partition.suffix.casefold() for partition in partitions]
    if len(set(prefixes)) < 2 or len(set(suffixes)) < 2 or vocabulary.are_modifiers(prefixes):
        return []
    prefix_score = vocabulary.score_state_names(set(prefixes), known_states)
    suffix_score = vocabulary.score_state_names(set(suffixes), known_states)
    are_both_states = min(prefix_score, suffix_score) > vocabulary.CONFIDENT_STATE_SCORE
    if are_both_states or vocabulary.are_view_or_shard_names(suffixes):
        return []

    state_first_patterns = _build_patterns(partitions, is_state_first=True)
    object_first_patterns = _build_patterns(partitions, is_state_first=False)
    if prefix_score > suffix_score + _MIN_SCORE_MARGIN:
        return [state_first_patterns] if _has_repeated_names(suffixes) else []
    # Repeated underscores are PlantVillage's convention, in which the object comes first.
    if all("__" in partition.separator for partition in partitions):
        return [object_first_patterns]
    if suffix_score > prefix_score + _MIN_SCORE_MARGIN:
        return [object_first_patterns] if _has_repeated_names(prefixes) else []
    if _has_repeated_names(prefixes) and _has_repeated_names(suffixes):
        return [state_first_patterns, object_first_patterns, ["{state}"]]
    return []


def _select_partitions(names: Collection[str]) -> list[_Partition]:
    """Return the best partition of each of `names`, or an empty list if any name has none."""
    candidates_per_name = [_list_partitions(name) for name in names]
    if not all(candidates_per_name):
        return []
    partitions = [partition for candidates in candidates_per_name for partition in candidates]
    prefix_counts = Counter(partition.prefix.casefold() for partition in partitions)
    suffix_counts = Counter(partition.suffix.casefold() for partition in partitions)

    def score_partition(partition: _Partition) -> tuple[int, int, bool]:
        prefix = partition.prefix.casefold()
        suffix = partition.suffix.casefold()
        repeat_count = min(prefix_counts[prefix], suffix_counts[suffix], _MIN_REPEAT_COUNT)
        has_state_word = any(map(vocabulary.STATE_WORD.fullmatch, (prefix, suffix)))
        return len(partition.separator), repeat_count, has_state_word

    return [max(candidates, key=score_partition) for candidates in candidates_per_name]


def _list_partitions(name: str) -> list[_Partition]:
    partitions = [
        _Partition(name[: match.start()], match[0], name[match.end() :])
        for match in _SEPARATOR.finditer(name)
    ]
    if not partitions:  # Split after a state word, as in "rottenapples".
        partitions = [
            _Partition(name[:index], "", name[index:])
            for index in range(_MIN_WORD_LENGTH, len(name) - _MIN_WORD_LENGTH + 1)
            if vocabulary.STATE_WORD.fullmatch(name[:index].casefold())
        ]
    return [partition for partition in partitions if partition.prefix and partition.suffix]


def _has_repeated_names(names: list[str]) -> bool:
    repeated_name_count = sum(count >= _MIN_REPEAT_COUNT for count in Counter(names).values())
    return repeated_name_count >= _MIN_REPEATED_NAME_COUNT


def _build_patterns(partitions: list[_Partition], is_state_first: bool) -> list[str]:
    """Return a segment pattern for each separator in `partitions`, the longest first."""
    distinct_separators = {partition.separator for partition in partitions}
    separators = sorted(distinct_separators, key=lambda separator: (-len(separator), separator))
    prefixes = [partition.prefix for partition in partitions]
    suffixes = [partition.suffix for partition in partitions]
    state_field = "{state}"
    # A field ends at the first separator, so a prefix that contains one needs a choice field.
    if any(separator in prefix for prefix in prefixes for separator in separators):
        state_field = format_choice_field("state", prefixes if is_state_first else suffixes)
    fields = [state_field, "{object}"] if is_state_first else ["{object}", state_field]
    return [separator.join(fields) for separator in separators]
