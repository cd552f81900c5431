"""The views of a transition: which of them can work, and which is the default."""

from itertools import pairwise

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.preprocessing import normalize

from gfdl.analysis.stages import compute_elapsed_time
from gfdl.animation.transition import Transition
from gfdl.errors import UserError
from gfdl.features.backbones import PATCH_BACKBONE, get_class_token_size

VIEWS = {"real": "Real photos", "morph": "Morph", "repaint": "Repaint"}
# Cosine similarities of class tokens.
_MIN_SHAPE_SIMILARITY = 0.62  # Ripening and rotting measure over 0.7, and slicing under 0.4.
_MIN_STEP_SIMILARITY = 0.78  # Ripening and rotting measure over 0.85, and halving about 0.7.
_STEP_QUANTILE = 0.25  # Over objects. Low, because a cut leaves some kinds much as they were.
_MIN_KEYFRAME_SIMILARITY = 0.7
_MAX_SHAPE_SAMPLE_COUNT = 200  # Photos of a state, or objects.
# An object is one specimen, and not a category such as "tomato", if it has few photos in each
# state, or if they were taken at regular intervals and not in bursts.
_MAX_SERIES_PHOTOS_PER_STATE = 5
_MIN_INTERVAL_RATIO = 0.1  # Of the median interval between photos to the mean.


def list_views(transition: Transition) -> list[str]:
    """Return the keys of VIEWS that can work for `transition`. They always include "real"."""
    return [view for view in VIEWS if not explain_unavailable_view(transition, view)]


def validate_view(transition: Transition, view: str) -> None:
    """Raise UserError if `view` cannot work for `transition`, or ValueError if it is unknown."""
    if view not in VIEWS:
        raise ValueError(f"view must be one of {list(VIEWS)}; got {view!r}.")
    if reason := explain_unavailable_view(transition, view):
        alternatives = " or ".join(list_views(transition))
        raise UserError(f"{VIEWS[view]} cannot show this. {reason} Use the view {alternatives}.")


def suggest_view(transition: Transition) -> str:
    """Return "repaint" if it can work without a download, and "real" otherwise.

    It is also "real" if the start has a series of its own, or if the run has a warning.
    """
    if explain_unavailable_view(transition, "repaint") or has_own_series(transition):
        return "real"
    if transition.run.report.warning or not get_class_token_size(transition.predictor.backbone):
        return "real"
    return "repaint" if PATCH_BACKBONE.find_cached_weights() else "real"


def describe_unavailable_views(transition: Transition) -> list[str]:
    """Return sentences for the user on which views `transition` lacks, and why."""
    labels_by_reason: dict[str, list[str]] = {}
    for view, label in VIEWS.items():
        if reason := explain_unavailable_view(transition, view):
            labels_by_reason.setdefault(reason, []).append(label)
    return [
        f"There is no {' or '.join(labels)} here. {reason}"
        for reason, labels in labels_by_reason.items()
    ]


def explain_unavailable_view(transition: Transition, view: str) -> str:
    """Return a sentence on why `view` cannot work for `transition`, or "" if it can."""
    source, target = transition.states[0], transition.states[-1]
    if view == "real":
        return ""
    if not transition.rows:
        return f"No photo lies nearer to {target} than the first."
    if _shows_scenes(transition):
        return "These photos have no one object that stands apart from its background."
    if view == "morph" and has_own_series(transition):
        return ""
    if _changes_shape(transition):
        return f"The shape changes from {source} to {target}, which made-up frames cannot follow."
    if view == "morph" and _measure_keyframe_similarity(transition) < _MIN_KEYFRAME_SIMILARITY:
        return "The photos in the strip are too unlike in shape to warp into each other."
    if view == "repaint" and _runs_backward(transition):
        return f"It adds marks and cannot remove them, so it only runs from {target} to {source}."
    return ""


def _changes_shape(transition: Transition) -> bool:
    """Return whether the end states differ in shape, or any two consecutive states abruptly do.

    It compares class tokens, which encode shape more than texture. Without them, it is false.
    """
    if not get_class_token_size(transition.predictor.backbone):
        return False
    if _measure_shape_similarity(transition) < _MIN_SHAPE_SIMILARITY:
        return True
    return any(
        _measure_step_similarity(transition, *states) < _MIN_STEP_SIMILARITY
        for states in pairwise(transition.states)
    )


def _measure_step_similarity(transition: Transition, state: str, next_state: str) -> float:
    """Return a quantile over objects of the similarity of their closest photos of two states."""
    table = transition.photos.table
    objects = table.object.fillna("")
    rows = table[table.state == state].groupby(objects).groups
    next_rows = table[table.state == next_state].groupby(objects).groups
    similarities = [
        _compare_class_tokens(transition, rows[name], next_rows[name]).max()
        for name in sorted(rows.keys() & next_rows.keys())[:_MAX_SHAPE_SAMPLE_COUNT]
    ]
    return float(np.quantile(similarities, _STEP_QUANTILE)) if similarities else 1


def _compare_class_tokens(
    transition: Transition, rows: ArrayLike, other_rows: ArrayLike
) -> np.ndarray:
    """Return the cosine similarities of the first `rows` to `other_rows`, by class token."""
    token_size = get_class_token_size(transition.predictor.backbone)
    class_tokens = transition.run.features[:, :token_size]
    sample_rows = np.asarray(rows)[:_MAX_SHAPE_SAMPLE_COUNT]
    return normalize(class_tokens[sample_rows]) @ normalize(class_tokens[np.asarray(other_rows)]).T


def _measure_shape_similarity(transition: Transition) -> float:
    """Return the median similarity of a source photo to its object's nearest target photo.

    Objects with no photo in the target state count only if the start's is one of them, and are
    then compared with all target photos.
    """
    photos = transition.photos
    source_rows = np.array(photos.get_state_rows(transition.states[0]))
    target_rows = np.array(photos.get_state_rows(transition.states[-1]))
    object_indices = pd.factorize(photos.table.object)[0]
    reaches_target = np.isin(object_indices, object_indices[target_rows])
    is_comparable = reaches_target[source_rows] == reaches_target[transition.anchor_row]
    if is_comparable.any():
        source_rows = source_rows[is_comparable]
    source_rows = source_rows[:_MAX_SHAPE_SAMPLE_COUNT]

    similarities = _compare_class_tokens(transition, source_rows, target_rows)
    is_same_object = object_indices[source_rows, None] == object_indices[target_rows]
    is_candidate = is_same_object | ~reaches_target[source_rows, None]
    return float(np.median(similarities.max(axis=1, where=is_candidate, initial=-1)))


def _measure_keyframe_similarity(transition: Transition) -> float:
    """Return the lowest similarity of consecutive keyframes' class tokens, or 1 without them."""
    token_size = get_class_token_size(transition.predictor.backbone)
    if not token_size:
        return 1
    features = np.vstack([transition.features, transition.run.features[transition.rows]])
    tokens = normalize(features[:, :token_size])
    return float(np.sum(tokens[:-1] * tokens[1:], axis=1).min())


def _shows_scenes(transition: Transition) -> bool:
    """Return whether the run looked for an object in its photos, and found none."""
    run = transition.run
    has_tokens = bool(get_class_token_size(run.predictor.backbone))
    return has_tokens and run.settings.focus == "auto" and run.focus == "photo"


def has_own_series(transition: Transition) -> bool:
    """Return whether every keyframe is of one specimen, or of one time-lapse."""
    if not isinstance(transition.start, int):
        return False
    photos = transition.photos
    keyframe_objects = photos.table.object[transition.used_rows]
    if keyframe_objects.nunique(dropna=False) > 1:
        return False
    objects = photos.table.object.fillna("")
    series = photos.table[objects == objects[transition.start]]
    is_short = series.state.value_counts().max() <= _MAX_SERIES_PHOTOS_PER_STATE
    if keyframe_objects.notna().all() and is_short:
        return True
    if not photos.has_time:
        return False
    times = compute_elapsed_time(photos)[series.index].dropna()
    intervals = np.diff(np.unique(times))
    return len(intervals) > 0 and np.median(intervals) > _MIN_INTERVAL_RATIO * intervals.mean()


def _runs_backward(transition: Transition) -> bool:
    """Return whether the target is fewer steps from the first state than the source is."""
    predictor = transition.predictor
    first_state = predictor.end_states[0]
    path_to_source = predictor.find_state_path(first_state, transition.states[0])
    path_to_target = predictor.find_state_path(first_state, transition.states[-1])
    return len(path_to_target) < len(path_to_source)
