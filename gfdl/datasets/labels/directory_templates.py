"""Separates the directory names that may be labels from prefixes, splits and generic names."""

import re
from collections import Counter, defaultdict
from typing import NamedTuple

from gfdl.datasets.labels import vocabulary
from gfdl.datasets.labels.file_matching import Segments
from gfdl.datasets.labels.path_patterns import escape_literal, format_choice_field

PLACEHOLDER = "\0"  # Marks the position of a label name in a template.


class DirectoryTemplate(NamedTuple):
    """A directory's path as pattern `segments`, with a PLACEHOLDER for each of `label_names`.

    `split` is the dataset split that the directory belongs to, or None.
    """

    segments: Segments
    label_names: Segments
    split: str | None


type TemplatesByDirectory = dict[Segments, DirectoryTemplate]


def build_templates(directories: list[Segments]) -> TemplatesByDirectory:
    """Return the template of each of `directories`.

    The common prefix, splits, and generic names such as images/ are not label names.
    """
    prefix_length = _count_prefix_levels(directories)
    children_by_parent = defaultdict(set)
    for directory in directories:
        for depth, name in enumerate(directory):
            children_by_parent[directory[:depth]].add(name)

    def is_redundant(directory: Segments, depth: int) -> bool:
        name = directory[depth]
        is_only_child = len(children_by_parent[directory[:depth]]) == 1
        repeats_parent = depth > prefix_length and name == directory[depth - 1]
        is_generic = bool(vocabulary.GENERIC_DIRECTORY_NAME.fullmatch(name))
        return is_only_child and (repeats_parent or is_generic)

    templates = {}
    for directory in directories:
        segments = ["*"] * min(prefix_length, len(directory))
        label_names = []
        for depth in range(prefix_length, len(directory)):
            if is_redundant(directory, depth):
                segments.append(escape_literal(directory[depth]))
            else:
                segments.append(PLACEHOLDER)
                label_names.append(directory[depth])
        templates[directory] = DirectoryTemplate(tuple(segments), tuple(label_names), None)
    max_depth = max(map(len, directories), default=0)
    for level in reversed(range(max_depth)):
        templates = _extract_splits(templates, level)
    return templates


def find_placeholder_indices(segments: Segments) -> list[int]:
    """Return the indices of the `segments` that contain a PLACEHOLDER."""
    return [index for index, segment in enumerate(segments) if PLACEHOLDER in segment]


def exclude_unlabeled_directories(
    photo_counts: dict[Segments, int],
) -> tuple[list[str], dict[Segments, int]]:
    """Exclude directories such as unlabelled/ from `photo_counts`, which is keyed by directory.

    Returns patterns that leave their subdirectories unlabeled, and the remaining counts.
    """
    prefix_length = _count_prefix_levels(list(photo_counts))
    patterns = set()
    remaining_counts = {}
    for directory, photo_count in photo_counts.items():
        unlabeled_names = [
            name
            for name in directory[prefix_length:]
            if vocabulary.UNLABELED_DIRECTORY_NAME.fullmatch(name)
        ]
        is_camera_directory = directory[-2:-1] == ("DCIM",) and directory[-1][:3].isdigit()
        if is_camera_directory:  # Such as DCIM/100APPLE, even within the common prefix.
            unlabeled_names = ["DCIM"]
        if not unlabeled_names:
            remaining_counts[directory] = photo_count
        elif unlabeled_names[0] != directory[-1]:
            patterns.add(f"{escape_literal(unlabeled_names[0])}/**")
    return sorted(patterns), remaining_counts


def exclude_unlabeled_splits(
    templates: TemplatesByDirectory,
) -> tuple[list[str], TemplatesByDirectory]:
    """Exclude from `templates` each split whose only directory is no training state.

    An example is test/unknown/. Returns patterns that leave those directories unlabeled, and the
    remaining templates.
    """
    labels_by_split = defaultdict(set)
    for template in templates.values():
        labels_by_split[template.split].add(template.label_names)
    training_labels = labels_by_split["train"]
    patterns = set()
    remaining_templates = {}
    for directory, template in templates.items():
        label_names = template.label_names
        is_only_label = labels_by_split[template.split] == {label_names} and len(label_names) == 1
        if is_only_label and len(training_labels) > 1 and label_names not in training_labels:
            path = "/".join(template.segments).replace(PLACEHOLDER, escape_literal(label_names[0]))
            patterns.add(f"/{path}/**")
        else:
            remaining_templates[directory] = template
    return sorted(patterns), remaining_templates


def _count_prefix_levels(directories: list[Segments]) -> int:
    """Return the number of leading levels that have one name, excluding the deepest level."""
    depth = 0
    while len({directory[depth] for directory in directories if len(directory) > depth}) == 1:
        if all(len(directory) <= depth + 1 for directory in directories):
            break
        depth += 1
    return depth


def _extract_splits(templates: TemplatesByDirectory, level: int) -> TemplatesByDirectory:
    """Replace the label names at `level` by a split field, if most contain a split word.

    A name that also contains a state, such as ripe_train, retains the state as its label name.
    """
    names = {
        template.label_names[level]
        for template in templates.values()
        if len(template.label_names) > level
    }
    split_words = {
        name: match[0] for name in names if (match := vocabulary.SPLIT_WORD.search(name))
    }
    splits = set(map(vocabulary.find_split_name, split_words))
    if len(splits) < 2 or 2 * len(split_words) <= len(names):
        return templates
    remainder_counts = Counter(
        name.replace(split_word, "").casefold() for name, split_word in split_words.items()
    )
    has_states = len(remainder_counts) > 1 and max(remainder_counts.values()) > 1
    split_field = format_choice_field("split", set(split_words.values()))

    def extract_split(template: DirectoryTemplate) -> DirectoryTemplate:
        if len(template.label_names) <= level:
            return template
        segments = list(template.segments)
        label_names = list(template.label_names)
        name = label_names[level]
        index = find_placeholder_indices(template.segments)[level]
        if has_states and name in split_words:
            split_word = split_words[name]
            state = max(re.split(f"[ _-]*{split_word}[ _-]*", name), key=len)
            segments[index] = name.replace(state, PLACEHOLDER, 1).replace(split_word, split_field)
            label_names[level] = state
        else:
            segments[index] = "{split}"
            del label_names[level]
        split = vocabulary.find_split_name(name)
        return DirectoryTemplate(tuple(segments), tuple(label_names), split)

    return {directory: extract_split(template) for directory, template in templates.items()}
