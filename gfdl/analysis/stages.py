"""Stages from time quantiles for unlabeled photos, and the time direction of a state sequence."""

import numpy as np
import pandas as pd
from scipy.stats import spearmanr

from gfdl.datasets.collection import Collection
from gfdl.datasets.labels.time_parsing import DATE_UNIT
from gfdl.datasets.labels.vocabulary import is_initial_state
from gfdl.errors import UserError

_MIN_PHOTOS_BY_STAGE_COUNT = {2: 4, 3: 9, 4: 16, 5: 40}
_MIN_TREND_CORRELATION = 0.3  # The magnitude of Spearman's correlation.


def compute_elapsed_time(photos: Collection, per_object: bool | None = None) -> pd.Series:
    """Return the elapsed time of each of `photos`, of shape (n_photos,).

    If `per_object` is true, times are relative to each object's first photo. If it is false, dates
    are relative to the earliest date, and other times are unchanged. None means true for dates.
    """
    times = photos.table.time
    has_dates = photos.time_unit == DATE_UNIT
    if per_object is None:
        per_object = has_dates
    if per_object:
        objects = photos.table.object.fillna("")
        return times - times.groupby(objects).transform("min")
    return times - times.min() if has_dates else times


def needs_stages(photos: Collection) -> bool:
    """Return whether `photos` have times but no states."""
    return photos.has_time and not photos.states


def find_stages(photos: Collection) -> pd.Series:
    """Return a stage name for each of `photos`, by quantile binning of the elapsed time.

    Photos with no time get "". Raise UserError if too few photos have a time.
    """
    times = compute_elapsed_time(photos)
    if times.nunique() < 2:  # Each object has one photo, so only the absolute dates differ.
        times = photos.table.time
    feasible_stage_counts = [
        stage_count
        for stage_count, min_photos in _MIN_PHOTOS_BY_STAGE_COUNT.items()
        if times.count() >= min_photos
    ]
    if not feasible_stage_counts:
        min_photos = min(_MIN_PHOTOS_BY_STAGE_COUNT.values())
        raise UserError(f"Finding stages takes at least {min_photos} photos with a time.")
    bin_indices = pd.qcut(times, max(feasible_stage_counts), labels=False, duplicates="drop")
    if bin_indices.nunique() < 2:
        bin_indices = (times > times.min()).astype(float).where(times.notna())
    stage_numbers = bin_indices.rank(method="dense")
    stage_names = stage_numbers.map("stage {:.0f}".format, na_action="ignore")
    return stage_names.fillna("").astype("str")


def orient_by_time(state_sequence: list[str], photos: Collection) -> list[str]:
    """Return `state_sequence`, reversed if it correlates negatively with the times of `photos`."""
    if not photos.has_time:
        return state_sequence
    # Without objects, times may reflect only the order of capture, so a state name takes priority.
    if not photos.objects and any(map(is_initial_state, state_sequence)):
        return state_sequence
    index_by_state = {state: index for index, state in enumerate(state_sequence)}
    state_indices = photos.table.state.map(index_by_state)
    times = compute_elapsed_time(photos)
    observations = pd.DataFrame({"state_index": state_indices, "time": times}).dropna()
    if observations.nunique().min() < 2:
        return state_sequence
    correlation = spearmanr(observations.state_index, observations.time).statistic
    if np.nan_to_num(correlation) < -_MIN_TREND_CORRELATION:
        return state_sequence[::-1]
    return state_sequence
