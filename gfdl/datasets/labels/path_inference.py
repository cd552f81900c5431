"""Infers path patterns for a directory tree, from the co-occurrence of its names."""

import re
from collections import Counter
from collections.abc import Collection

from gfdl.datasets.labels import time_parsing, vocabulary
from gfdl.datasets.labels.compound_names import infer_compound_patterns
from gfdl.datasets.labels.directory_templates import (
    PLACEHOLDER,
    DirectoryTemplate,
    build_templates,
    exclude_unlabeled_directories,
    exclude_unlabeled_splits,
    find_placeholder_indices,
)
from gfdl.datasets.labels.file_matching import Segments
from gfdl.datasets.labels.options import AmbiguityError
from gfdl.datasets.labels.path_patterns import parse_path
from gfdl.text import normalize_name

# The alternative segment patterns for each level of label names, from the outermost. A label path
# is a directory's label names; `DirectoryTemplate` defines those.
type Layout = list[list[str]]

_OPTIONAL_LEVEL = ""  # An alternative that marks a level which some photos lack.
_DEFAULT_LEVEL_BONUS = 0.3  # Added to the state score of the level that the structure suggests.
_MAX_OUTLIER_FRACTION = 0.1  # Of photos. Fewer in shallow directories do not change the depth.
_MIN_OBJECTS_PER_STATE = 2  # Unique inner names per outer name, for the inner to be objects.
_MAX_LISTED_STATES = 4  # In the description of a candidate.


def infer_patterns(
    paths: Collection[str],
    single_directory_is_state: bool = False,
    known_states: Collection[str] = (),
) -> tuple[str, ...]:
    """Return the patterns that label `paths`, in the order in which to try them.

    If all paths share one directory, its name is a state only if `single_directory_is_state`.
    `known_states` count as state words. Raises AmbiguityError if several layouts are about equally
    likely.
    """
    parent_counts = Counter(path.rpartition("/")[0] for path in paths)
    photo_counts = {_split_directory(parent): count for parent, count in parent_counts.items()}
    unlabeled_patterns, photo_counts = exclude_unlabeled_directories(photo_counts)
    templates = build_templates(list(photo_counts))
    unlabeled_split_patterns, templates = exclude_unlabeled_splits(templates)
    unlabeled_patterns += unlabeled_split_patterns

    label_path_counts: Counter[Segments] = Counter()
    for directory, template in templates.items():
        if template.label_names:
            label_path_counts[template.label_names] += photo_counts[directory]
    # A zip archive of unlabeled photos typically has a single directory.
    is_unlabeled = len(parent_counts) < 2 and not single_directory_is_state
    layouts: list[Layout] = [[]]
    if label_path_counts and not is_unlabeled:
        layouts = _infer_layouts(label_path_counts, known_states)

    candidates = [
        (*unlabeled_patterns, *_build_patterns(templates.values(), layout)) for layout in layouts
    ]
    if len(candidates) > 1:
        example = max(photo_counts, key=lambda directory: (len(directory), photo_counts[directory]))
        answers = {
            _describe_states(patterns, paths): {"pattern": patterns} for patterns in candidates
        }
        raise AmbiguityError(f"Which part of {'/'.join(example)}/ is the state?", answers)
    return candidates[0]


def _split_directory(directory: str) -> Segments:
    return tuple(normalize_name(name) for name in directory.split("/") if name)


def _describe_states(patterns: tuple[str, ...], paths: Collection[str]) -> str:
    path_by_directory = {path.rpartition("/")[0]: path for path in paths}
    field_values = [parse_path(path, patterns) or {} for path in path_by_directory.values()]
    states = sorted({values.get("state", "") for values in field_values} - {""})
    ellipsis = "…" if len(states) > _MAX_LISTED_STATES else ""
    return f"the states {', '.join(states[:_MAX_LISTED_STATES])}{ellipsis}"


def _infer_layouts(photo_counts: Counter[Segments], known_states: Collection[str]) -> list[Layout]:
    """Return the candidate layouts for `photo_counts`, whose keys are label paths of any depth.

    Photos in a subdirectory of a state's directory belong to that state.
    """
    ancestors = {path[:depth] for path in photo_counts for depth in range(len(path))}
    leaves = [path for path in photo_counts if path not in ancestors]
    depth = _select_label_depth(photo_counts, leaves)
    label_paths = _truncate_paths(photo_counts, depth)
    # Top-level directories may group states, unless one has both photos and subdirectories.
    if depth == 1 and not label_paths & ancestors & photo_counts.keys():
        child_names = {path[1] for path in leaves if len(path) > 1}
        child_score = vocabulary.score_state_names(child_names, known_states) if child_names else 0
        if child_score > vocabulary.WEAK_STATE_SCORE:
            return [[["*", _OPTIONAL_LEVEL], ["{state}"]], [["{state}"]]]
    return _infer_uniform_layouts(label_paths, known_states)


def _select_label_depth(photo_counts: Counter[Segments], leaves: list[Segments]) -> int:
    """Return the number of levels that hold labels: the modal depth, or the shallowest leaf's."""
    depth_counts: Counter[int] = Counter()
    for path, photo_count in photo_counts.items():
        depth_counts[len(path)] += photo_count
    modal_depth, _ = depth_counts.most_common(1)[0]
    shallow_leaves = [path for path in leaves if len(path) < modal_depth]
    shallow_photo_count = sum(photo_counts[path] for path in shallow_leaves)
    are_outliers = shallow_photo_count < _MAX_OUTLIER_FRACTION * photo_counts.total()
    if not shallow_leaves or are_outliers:
        return modal_depth
    if _has_shared_names(_truncate_paths(photo_counts, modal_depth), modal_depth - 1):
        return modal_depth
    return min(map(len, shallow_leaves))


def _truncate_paths(label_paths: Collection[Segments], depth: int) -> set[Segments]:
    return {path[:depth] for path in label_paths if len(path) >= depth}


def _has_shared_names(label_paths: set[Segments], level: int) -> bool:
    """Return whether some name at `level` occurs under several parents."""
    prefixes = {tuple(name.casefold() for name in path[: level + 1]) for path in label_paths}
    return len({prefix[-1] for prefix in prefixes}) < len(prefixes)


def _infer_uniform_layouts(
    label_paths: set[Segments], known_states: Collection[str]
) -> list[Layout]:
    """Return the candidate layouts for `label_paths`, which all have the same depth."""
    level_names = [set(names) for names in zip(*label_paths, strict=True)]
    state_scores = [vocabulary.score_state_names(names, known_states) for names in level_names]
    date_levels = {
        level for level, names in enumerate(level_names) if all(map(time_parsing.is_date, names))
    }

    def is_candidate(level: int) -> bool:
        names = level_names[level]
        is_informative = len(names) > 1 or state_scores[level] > 0 or len(label_paths) == 1
        is_view_or_shard = len(level_names) > 1 and vocabulary.are_view_or_shard_names(names)
        return is_informative and not is_view_or_shard and level not in date_levels

    candidate_levels = [level for level in range(len(level_names)) if is_candidate(level)]

    def build_layout(state_level: int | None) -> Layout:
        layout = [["*"] for _ in level_names]
        time_levels = set(date_levels)
        other_levels = []
        for level in candidate_levels:
            if level == state_level:
                layout[level] = ["{state}"]
            elif len(level_names[level]) == 1:
                continue
            elif all(map(time_parsing.is_time_step, level_names[level])):
                time_levels.add(level)
            else:
                other_levels.append(level)
        for level in time_levels:
            layout[level] = ["{time}"]
        for level in _select_object_levels(label_paths, other_levels, state_level):
            layout[level] = ["{object}"]
        return layout

    has_state_words = any(state_scores[level] for level in candidate_levels)
    has_only_nested_dates = bool(date_levels) and min(date_levels) > 0
    if not candidate_levels or (has_only_nested_dates and not has_state_words):
        return [build_layout(None)]
    if len(candidate_levels) == 1:
        (level,) = candidate_levels
        layout = build_layout(level)
        compound_layouts = [
            [*layout[:level], patterns, *layout[level + 1 :]]
            for patterns in infer_compound_patterns(level_names[level], known_states)
        ]
        return compound_layouts or [layout]
    state_levels = _select_state_levels(label_paths, level_names, candidate_levels, state_scores)
    return [build_layout(level) for level in state_levels]


def _select_object_levels(
    label_paths: set[Segments], levels: list[int], state_level: int | None
) -> list[int]:
    """Return the `levels` that identify an object, preferring those above `state_level`."""
    outer_levels = [level for level in levels if level < (state_level or 0)]
    object_levels = outer_levels or levels
    if object_levels and not _has_shared_names(label_paths, object_levels[-1]):
        return object_levels[-1:]
    return object_levels


def _select_state_levels(
    label_paths: set[Segments],
    level_names: list[set[str]],
    candidate_levels: list[int],
    state_scores: list[float],
) -> list[int]:
    """Return those `candidate_levels` that may be the state. Several indicate an ambiguity."""
    confident_levels = [
        level
        for level in reversed(candidate_levels)
        if state_scores[level] > vocabulary.CONFIDENT_STATE_SCORE
    ]
    if len(confident_levels) > 1:
        return confident_levels
    *_, outer_level, inner_level = candidate_levels
    outer_names = level_names[outer_level]
    # Objects share their states, so inner names that are unique to one parent are not states.
    is_inner_unique = not _has_shared_names(label_paths, inner_level)
    has_many_inner = len(level_names[inner_level]) >= _MIN_OBJECTS_PER_STATE * len(outer_names)
    default_level = outer_level if is_inner_unique and has_many_inner else inner_level
    best_level = max(
        candidate_levels,
        key=lambda level: state_scores[level] + _DEFAULT_LEVEL_BONUS * (level == default_level),
    )
    is_outer_numeric = all(name.isdigit() for name in outer_names)
    if len(candidate_levels) > 2 and not state_scores[best_level] and not is_outer_numeric:
        return [inner_level, outer_level]
    return [best_level]


def _build_patterns(templates: Collection[DirectoryTemplate], layout: Layout) -> list[str]:
    """Return the patterns that apply `layout` to `templates`, the most specific first."""
    patterns = set()
    for segments in {template.segments for template in templates}:
        patterns.update(_fill_template(segments, layout))
    return sorted(patterns, key=_get_specificity_sort_key)


def _fill_template(segments: Segments, layout: Layout) -> list[str]:
    """Return the patterns that have a field, from substituting `layout` into `segments`."""
    placeholder_indices = find_placeholder_indices(segments)
    if len(placeholder_indices) < len(layout):
        levels = [choices for choices in layout if _OPTIONAL_LEVEL not in choices]
    else:
        levels = [[choice for choice in choices if choice != _OPTIONAL_LEVEL] for choices in layout]
    if levels and len(placeholder_indices) >= len(levels):
        last_index = placeholder_indices[len(levels) - 1]
        prefixes = ["/" + "/".join(segments[: last_index + 1])]
        for choices in levels:
            prefixes = [
                prefix.replace(PLACEHOLDER, choice, 1) for prefix in prefixes for choice in choices
            ]
        suffix = "/**"
    else:
        prefixes = ["/" + "/".join(segments)]
        suffix = "/*"
    return [prefix.replace(PLACEHOLDER, "*") + suffix for prefix in prefixes if "{" in prefix]


def _get_specificity_sort_key(pattern: str) -> tuple[int, int, str]:
    literal_text = re.sub(r"\{.*?\}|[*/]", "", pattern)
    return -len(literal_text), -pattern.count("/"), pattern
