"""Comparisons of rates: between groups of series, and of each series with its group."""

from collections.abc import Mapping, Sequence
from functools import cache
from itertools import combinations

import numpy as np
import pandas as pd

from gfdl.analysis import statistics
from gfdl.analysis.rates import Ramp, Series, fit_ramp, interpolate_series

BACKWARDS = "goes backwards"
MIN_RATE_RATIO = 1.5  # Of an outlier's rate to its group's, or the inverse.
# Each fold's model has its own scale, and groups are not spread evenly over the folds.
RATE_TOLERANCE = 0.05
_MIN_STANDARD_ERRORS = 4.0  # An outlier's rate differs by more than its own noise explains.
_MIN_RELATIVE_RATE = 0.05  # Of the mean rate. Slower objects are all equally still.
_TYPICAL_LOG_RATE_SPREAD = 0.17
_TYPICAL_LEAD_SPREAD = 0.25  # As a fraction of `min_change`.


def compare_groups(
    groups: Mapping[str, Sequence[Series]], noise: float, min_change: float
) -> pd.DataFrame:
    """Return a row for each pair of `groups`: `slower`, `faster`, `p_value` and `differ`.

    Rates are those of `fit_ramp(series, noise, min_change)`. A difference must also hold over the
    follow-up that the two groups share, since a curved course looks slower the longer it is seen.
    `p_value` is adjusted for the number of pairs, and NaN where a group has too few objects.
    """

    @cache
    def fit_rates(group: str, duration: float) -> np.ndarray:
        truncated = [series.truncate(duration) for series in groups[group]]
        return np.array([fit_ramp(series, noise, min_change).rate for series in truncated])

    def compute_mean_rate(group: str, duration: float = np.inf) -> float:
        return float(statistics.estimate_mean(fit_rates(group, duration))[0])

    def compare_pair(slower: str, faster: str) -> float:
        shared_duration = min(_get_follow_up(groups[slower]), _get_follow_up(groups[faster]))
        p_values, signs = [], set()
        for duration in (np.inf, shared_duration):
            rates = fit_rates(slower, duration), fit_rates(faster, duration)
            p_values.append(statistics.compare_means(*rates, tolerance=RATE_TOLERANCE))
            signs.add(compute_mean_rate(faster, duration) > compute_mean_rate(slower, duration))
        return float(np.max(p_values if len(signs) == 1 else [*p_values, 1]))

    names = sorted(groups, key=lambda group: np.nan_to_num(abs(compute_mean_rate(group))))
    pairs = list(combinations(names, 2))
    p_values = statistics.adjust_p_values(np.array([compare_pair(*pair) for pair in pairs]))
    table = pd.DataFrame(pairs, columns=["slower", "faster"])
    return table.assign(p_value=p_values, differ=p_values < statistics.SIGNIFICANCE_LEVEL)


def diagnose_objects(
    groups: Mapping[str, Sequence[Series]], noise: float, min_change: float
) -> pd.DataFrame:
    """Return a row for each series of `groups`, in their order, that compares it with its group.

    The columns are the fields of its `Ramp`; `ahead`, its mean lead over the group's median course;
    `oddness`, its larger deviation in rate or in lead, in standard errors; and `verdict`, which is
    empty unless that deviation is both significant and large. A series goes backwards if it moves
    by `min_change` against the direction of most series, whatever the size of its group.
    """
    all_series = [series for group in groups.values() for series in group]
    table = pd.DataFrame(
        [fit_ramp(series, noise, min_change) for series in all_series], columns=Ramp._fields
    )
    direction = -1 if np.sign(table.rate).sum() < 0 else 1
    rates = direction * table.rate.to_numpy()
    min_rate_gaps = _MIN_STANDARD_ERRORS * table.rate_error.to_numpy()
    goes_backwards = (-rates * (table.end - table.start) >= min_change) & (-rates > min_rate_gaps)
    min_rate = _MIN_RELATIVE_RATE * table.rate.abs().mean() or 1

    level = statistics.SIGNIFICANCE_LEVEL / max(len(groups), 1)
    table = table.assign(ahead=np.nan, oddness=np.nan, verdict="")
    group_indices = np.repeat(np.arange(len(groups)), [len(group) for group in groups.values()])
    for group_index in range(len(groups)):
        rows = np.flatnonzero((group_indices == group_index) & ~goes_backwards)
        log_rates = np.log(np.maximum(rates[rows], min_rate))
        by_rate = statistics.find_outliers(log_rates, _TYPICAL_LOG_RATE_SPREAD, level)
        leads = direction * _compute_leads([all_series[row] for row in rows])
        by_lead = statistics.find_outliers(leads, _TYPICAL_LEAD_SPREAD * min_change, level)

        rate_gaps = np.abs(np.exp(log_rates) - np.exp(log_rates - by_rate.deviations))
        has_rate_effect = np.abs(by_rate.deviations) >= np.log(MIN_RATE_RATIO)
        has_rate_effect &= rate_gaps > min_rate_gaps[rows]
        has_odd_lead = by_lead.is_significant & (np.abs(by_lead.deviations) >= min_change)
        rate_explains_lead = has_odd_lead & (by_rate.deviations * by_lead.deviations > 0)
        has_odd_rate = has_rate_effect & (by_rate.is_significant | rate_explains_lead)
        rate_verdicts = np.where(by_rate.deviations > 0, "is faster", "is slower")
        lead_verdicts = np.where(by_lead.deviations > 0, "runs ahead", "lags")
        verdicts = np.select([has_odd_rate, has_odd_lead], [rate_verdicts, lead_verdicts], "")
        table.loc[rows, "ahead"] = leads
        table.loc[rows, "oddness"] = np.fmax(by_rate.scores, by_lead.scores)
        table.loc[rows, "verdict"] = verdicts
    table.loc[goes_backwards, ["oddness", "verdict"]] = np.inf, BACKWARDS
    return table


def _get_follow_up(group: Sequence[Series]) -> float:
    """Return the median duration of the series of `group`."""
    return float(np.median([series.duration for series in group]))


def _compute_leads(group: Sequence[Series]) -> np.ndarray:
    """Return each series' mean difference from the median of `group`, at the times it was seen.

    Only times at which MIN_OBJECT_COUNT series were followed count; with none, the lead is NaN.
    """
    if len(group) < statistics.MIN_OBJECT_COUNT:
        return np.full(len(group), np.nan)
    _, values = interpolate_series(group)
    courses = pd.DataFrame(values).dropna(axis=1, thresh=statistics.MIN_OBJECT_COUNT)
    return (courses - courses.median()).mean(axis=1).to_numpy(float)
