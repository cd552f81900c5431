"""English keyword heuristics, which break the ties that a collection's structure leaves."""

import re
from collections.abc import Collection, Iterable
from statistics import mean

from gfdl.text import get_natural_sort_key

# Similarity is symmetric, so without times only a name identifies the first state of a sequence.
_INITIAL_STATES = {
    "unripe",
    "underripe",
    "whole",
    "fresh",
    "raw",
    "new",
    "young",
    "healthy",
    "before",
}
STATE_WORD = re.compile(
    "|".join(sorted(_INITIAL_STATES))
    + r"|\w*ripe|\w*mature|\w{3,}[^e]ed|old|rotten|mou?ldy|stale|dry|wet|cut|burnt|frozen|broken"
    "|rusty|clean|dirty|good|bad|open|empty|full|after|normal|defect|defective|ok|spoilt|puree"
)
_STAGE_WORD = re.compile("stage|state|phase|grade|level|class|day|week|hour|month|early|late")
_COLOR_WORD = re.compile("green|red|brown|yellow|black")
_MODIFIER_WORD = re.compile(
    "half|fully|semi|partly|partially|very|over|under|un|slightly|not|non|well"
)
_VIEW_OR_SHARD_NAME = re.compile(
    r"(split|shard|batch|part|fold|chunk|set|session|cam|camera|view|angle|side)[ _-]?(\d+|[a-z])"
    r"|(top|side|front|back|bottom|left|right|rear)([ _-]?view)?"
)
_REGEX_BY_SPLIT = {
    "train": "train(ing)?",
    "val": "val(id|idation)?|eval(uation)?|dev",
    "test": "test(ing)?|holdout",
}
SPLIT_WORD = re.compile(
    rf"(?<![a-z])({'|'.join(_REGEX_BY_SPLIT.values())})(?=(set|data|images)?(?![a-z]))",
    re.IGNORECASE,
)
UNLABELED_DIRECTORY_NAME = re.compile(r"(unlabell?ed|unsorted)([ _-].*)?|dcim", re.IGNORECASE)
GENERIC_DIRECTORY_NAME = re.compile(
    r"(jpeg)?images?|imgs?|photos|pictures|pics|jpe?g|png|data", re.IGNORECASE
)

# The score of a stage word or a color. A state word scores 1.
WEAK_STATE_SCORE = 0.5
# A mean score above this identifies a set of names as states.
CONFIDENT_STATE_SCORE = 0.7


def is_initial_state(state: str) -> bool:
    """Return whether `state` is a name that starts a sequence, such as "unripe"."""
    return state.casefold() in _INITIAL_STATES


def sort_states(states: Iterable[str]) -> list[str]:
    """Return the distinct `states` in display order: initial states first, then natural order."""
    return sorted(
        set(states),
        key=lambda state: (not is_initial_state(state), get_natural_sort_key(state), state),
    )


def find_split_name(name: str) -> str | None:
    """Return "train", "val" or "test" if `name` contains a split word, as seg_train does."""
    match = SPLIT_WORD.search(name)
    split_word = match[0].casefold() if match else ""
    for split, regex in _REGEX_BY_SPLIT.items():
        if re.fullmatch(regex, split_word):
            return split
    return None


def score_state_names(names: Collection[str], known_states: Collection[str] = ()) -> float:
    """Return how much `names` resemble states, from 0 to 1. A name in `known_states` scores 1."""
    casefolded_states = {state.casefold() for state in known_states}
    return mean(
        1 if name.casefold() in casefolded_states else _score_state_name(name) for name in names
    )


def are_view_or_shard_names(names: Collection[str]) -> bool:
    """Return whether all `names` are camera views or shards, and so neither states nor objects."""
    return all(_VIEW_OR_SHARD_NAME.fullmatch(name.casefold()) for name in names)


def are_modifiers(names: Collection[str]) -> bool:
    """Return whether `names` only qualify the next word, as in "half ripe" and "day 2"."""
    casefolded_names = [name.casefold() for name in names]
    has_modifier = any(map(_MODIFIER_WORD.fullmatch, casefolded_names))
    return has_modifier or all(map(_STAGE_WORD.fullmatch, casefolded_names))


def _score_state_name(name: str) -> float:
    words = re.findall(r"[^\W\d_]+", name.casefold())
    if any(map(STATE_WORD.fullmatch, words)):
        return 1
    if any(map(_STAGE_WORD.fullmatch, words)) or _COLOR_WORD.fullmatch(name.casefold()):
        return WEAK_STATE_SCORE
    return 0
