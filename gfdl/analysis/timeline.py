"""Held-out progress against time: the trend, the rates of groups, and outlying objects."""

from functools import cached_property

import numpy as np
import pandas as pd

from gfdl.analysis import comparisons, statistics, timeline_summary, trend
from gfdl.analysis.background import STATIC_SERIES_WARNING
from gfdl.analysis.rates import Series, estimate_noise, find_crossing_time, interpolate_series
from gfdl.analysis.sequence_position import (
    MIN_TIME_CORRELATION,
    assign_series_ids,
    correlate_within_series,
)
from gfdl.analysis.stages import compute_elapsed_time
from gfdl.datasets.collection import Collection
from gfdl.datasets.labels.time_parsing import DATE_UNIT
from gfdl.errors import UserError
from gfdl.text import get_natural_sort_key

MAX_GROUPS = 12
MIN_CHANGE = 0.2  # The least progress that counts as a plateau's height, a lead or a reversal.
_POOLED_OBJECT = "All photos"
_MIN_LEVEL_MARGIN = 0.05  # Between the progress that reaches a state and that state's median.
_AT_CHANCE_LEVEL_FACTOR = 0.2
_MIN_OBSERVED_FRACTION = 1 / 3


class Timeline:
    """Progress against time, in groups by the column `by`.

    `photos` has the path, group, object, time and progress of each photo that has a time. Times are
    in `unit`, and rates in progress for each `unit`. `levels` has each state's median progress.
    `features` (n_photos, n_features) serve the trend test of a single series. With `at_chance`, the
    model cannot tell the states apart, so its readings need stronger evidence of a trend. With
    `is_static`, only the light or the background changes, so there is no trend to report.
    `has_visible_change` is as in `trend.compute_series_trend_p_value`.
    """

    def __init__(
        self,
        photos: Collection,
        progress: np.ndarray,
        features: np.ndarray,
        state_sequence: list[str],
        by: str | None = None,
        from_first: bool | None = None,
        at_chance: bool = False,
        is_static: bool = False,
        has_visible_change: bool = False,
    ) -> None:
        self.state_sequence, self.by = state_sequence, by
        self._features, self.at_chance = features, at_chance
        self._is_static = is_static
        self.has_visible_change = has_visible_change
        self.unit = "day" if photos.time_unit == DATE_UNIT else photos.time_unit or "unit of time"
        self.levels = compute_state_levels(photos, progress, state_sequence)
        self._state_counts = np.array(
            [len(photos.get_state_rows(state)) for state in state_sequence]
        )
        self._labeled_progress = progress[photos.table.state.isin(state_sequence)]
        self.photos = _make_photo_table(photos, progress, state_sequence, by, from_first)
        self.is_from_first = bool((self.photos.groupby("object").time.min() == 0).all())
        self.groups = sorted(self.photos.group.unique(), key=get_natural_sort_key)
        if len(self.groups) > MAX_GROUPS:
            raise UserError(
                f"{by} has {len(self.groups):,} values. Groups can be {MAX_GROUPS} at most."
            )
        self._series = {
            group: _split_into_series(self.photos[self.photos.group == group])
            for group in self.groups
        }
        self._groups = {group: [*series.values()] for group, series in self._series.items()}
        self._all_series = [*_split_into_series(self.photos).values()]
        self._noise = estimate_noise(self._all_series)

    @cached_property
    def has_trend(self) -> bool:
        """Whether progress changes with time within objects, beyond chance."""
        if self._is_static:
            return False
        samples = [self._all_series]
        if len(self.groups) > 1:  # A group that stands still must not hide one that changes.
            samples += self._groups.values()
        p_values = np.array([trend.compute_object_trend_p_value(sample) for sample in samples])
        level = statistics.SIGNIFICANCE_LEVEL / (1 + np.isfinite(p_values).sum())
        object_level = level * (_AT_CHANCE_LEVEL_FACTOR if self.at_chance else 1)
        return bool(
            (p_values < object_level).any() or self._compute_series_p_value(self.photos) < level
        )

    @cached_property
    def pairs(self) -> pd.DataFrame:
        """For each pair of groups: `slower`, `faster`, `p_value`, and whether they `differ`."""
        table = comparisons.compare_groups(self._groups, self._noise, MIN_CHANGE)
        return table.assign(differ=table.differ & self.has_trend)

    @property
    def groups_differ(self) -> bool:
        """Whether the rates of some pair of groups differ beyond chance."""
        return bool(self.pairs.differ.any())

    @cached_property
    def objects(self) -> pd.DataFrame:
        """Each object's rate, stretch of change and verdict, with the oddest object first."""
        keys = [(group, name) for group in self.groups for name in self._series[group]]
        diagnoses = comparisons.diagnose_objects(self._groups, self._noise, MIN_CHANGE)
        table = pd.DataFrame(keys, columns=["group", "object"]).join(diagnoses)
        table = table.drop(columns="rate_error")
        table = table.rename(columns={"start": "change_start", "end": "change_end"})
        if not self.has_trend:
            # One object that goes backwards among few is itself enough to hide the trend.
            backwards = table.object[table.verdict == comparisons.BACKWARDS]
            confirmed = [name for name in backwards if self._has_own_trend(name)]
            table["verdict"] = table.verdict.where(table.object.isin(confirmed), "")
        table = table.assign(**self._unit_columns)
        return table.sort_values("oddness", ascending=False, ignore_index=True)

    def rates(self, state: str | None = None) -> pd.DataFrame:
        """Return each group's mean rate and median time to reach `state`, with 95% intervals.

        `state` is by default the last one. An infinite time lies beyond the follow-up.
        """
        state = state or self.state_sequence[-1]
        threshold = self.compute_threshold(state)
        rows = []
        for group, all_series in self._groups.items():
            object_rates = self.objects.rate[self.objects.group == group].to_numpy()
            arrivals = np.array([find_crossing_time(series, threshold) for series in all_series])
            last_times = np.array([series.times[-1] for series in all_series])
            arrival = statistics.estimate_median_time(arrivals, last_times)
            arrival = np.maximum(arrival, min(series.times[0] for series in all_series))
            rate = statistics.estimate_mean(object_rates)
            rows.append([group, len(all_series), *rate, *arrival, np.isnan(arrivals).sum()])
        names = ["rate", "rate_low", "rate_high", "arrival", "arrival_low", "arrival_high"]
        table = pd.DataFrame(rows, columns=["group", "objects", *names, "never_arrive"])
        return table.assign(state_to_reach=state, progress_to_reach=threshold, **self._unit_columns)

    def compute_threshold(self, state: str) -> float:
        """Return the progress at which `state` is reached.

        As many photos lie below it as have an earlier state. It stays clear of the state's median,
        so that noise on a plateau does not set the time.
        """
        if state not in self.state_sequence[1:]:
            raise UserError(
                f"The state to reach must be one of: {', '.join(self.state_sequence[1:])}."
            )
        index = self.state_sequence.index(state)
        earlier_fraction = self._state_counts[:index].sum() / self._state_counts.sum()
        boundary = np.quantile(self._labeled_progress, earlier_fraction)
        return float(min(boundary, self.levels[index] - max(_MIN_LEVEL_MARGIN, self._noise)))

    def band(self, group: str) -> pd.DataFrame:
        """Return the mean progress of `group` and its 95% interval, while a third of it is seen."""
        all_series = self._groups[group]
        times, values = interpolate_series(all_series)
        observed_fractions = np.isfinite(values).mean(axis=0)
        # An object is often discarded once it has arrived, and then keeps its last value.
        for row, series in zip(values, all_series, strict=True):
            if series.values[-1] >= self.levels[-2]:
                row[times > series.times[-1]] = series.values[-1]
        mean, low, high = statistics.estimate_mean(values).clip(0, 1)
        table = pd.DataFrame({"time": times, "mean": mean, "low": low, "high": high})
        return table[observed_fractions >= min(_MIN_OBSERVED_FRACTION, observed_fractions.max())]

    def finding(self) -> str:
        """Return the conclusion about the trend and the groups' rates, in a sentence or two."""
        if self._is_static:
            return STATIC_SERIES_WARNING
        if not self.has_trend:
            return timeline_summary.NO_TREND
        mean_rates = self.objects.groupby("group").rate.mean().dropna()
        return timeline_summary.summarize_rates(mean_rates, self.pairs, self.unit)

    @property
    def _unit_columns(self) -> dict[str, str]:
        """The columns that give a table's units."""
        return {"time_unit": self.unit, "rate_unit": f"progress per {self.unit}"}

    def _has_own_trend(self, name: str) -> bool:
        """Return whether the change in the progress of the object `name` is more than noise."""
        if not self.at_chance:
            return True
        p_value = self._compute_series_p_value(self.photos[self.photos.object == name])
        return p_value < statistics.SIGNIFICANCE_LEVEL

    def _compute_series_p_value(self, photos: pd.DataFrame) -> float:
        """Return the p-value of a trend in the features of `photos`, or 1 if progress has none."""
        correlation = correlate_within_series(photos.time, photos.progress, photos.object)
        if abs(correlation) < MIN_TIME_CORRELATION:
            return 1.0
        features = pd.DataFrame(self._features[photos.index], photos.index)
        features -= features.groupby(photos.object).transform("mean")
        vectors = features.groupby(photos.time).mean().to_numpy()
        return trend.compute_series_trend_p_value(vectors, self.has_visible_change)


def _make_photo_table(
    photos: Collection,
    progress: np.ndarray,
    state_sequence: list[str],
    by: str | None,
    from_first: bool | None,
) -> pd.DataFrame:
    """Return `Timeline.photos`, in order of time and indexed by the rows of `photos`."""
    table = photos.table
    objects = table.object.fillna(_POOLED_OBJECT)
    if objects.nunique() > 1 and assign_series_ids(table.object, table.time).nunique() == 1:
        objects, from_first = _POOLED_OBJECT, False  # No object was seen at two times.
    columns = {
        "path": table.path,
        "group": format_group_names(table[by]) if by else "All",
        "object": objects,
        "time": compute_elapsed_time(photos, from_first),
        "progress": progress,
    }
    # A state outside the sequence, such as "damaged", has no position along it.
    is_in_sequence = table.state.isin(state_sequence) | table.state.isna()
    timed_photos = pd.DataFrame(columns)[is_in_sequence].dropna(subset="time")
    return timed_photos.sort_values("time", kind="stable")


def _split_into_series(photos: pd.DataFrame) -> dict[str, Series]:
    """Return the progress of each object in `photos`, a part of `Timeline.photos`."""
    return {
        str(name): Series.from_samples(rows.time.to_numpy(float), rows.progress.to_numpy())
        for name, rows in photos.groupby("object")
    }


def compute_state_levels(
    photos: Collection, progress: np.ndarray, state_sequence: list[str]
) -> np.ndarray:
    """Return the median progress of each state of `state_sequence`, made non-decreasing."""
    return np.maximum.accumulate(
        [np.median(progress[photos.get_state_rows(state)]) for state in state_sequence]
    )


def format_group_names(values: pd.Series) -> pd.Series:
    """Return the `values` of a grouping column as text, with "(none)" where one is missing."""
    if pd.api.types.is_float_dtype(values):
        values = values.map("{:g}".format, na_action="ignore")
    return values.astype("str").fillna("(none)")


def find_grouping_columns(photos: Collection) -> list[str]:
    """Return the columns that can make groups, with attributes of objects first."""
    names = [
        name
        for name in [*photos.extra_columns, "object"]
        if name != "time" and 2 <= photos.table[name].nunique(dropna=False) <= MAX_GROUPS
    ]
    return sorted(names, key=lambda name: not is_object_attribute(photos, name))


def is_object_attribute(photos: Collection, column: str) -> bool:
    """Return whether `column` is constant within each named object."""
    if column == "object" or not photos.objects:
        return False
    return bool(photos.table.groupby("object")[column].nunique().max() <= 1)
