"""The conclusion of a timeline, in words that claim no more than its tests support."""

import pandas as pd

from gfdl.analysis.statistics import MIN_OBJECT_COUNT

NO_TREND = "No trend over time can be told from chance."
_MAX_LISTED_PAIRS = 4
_MIN_PRINTED_P_VALUE = 0.001


def summarize_rates(mean_rates: pd.Series, pairs: pd.DataFrame, unit: str) -> str:
    """Return the conclusion from each group's mean rate and the table of `compare_groups`."""
    if len(mean_rates) < 2:
        rate = mean_rates.mean()
        verb = "falls" if rate < 0 else "rises"
        return f"While it changes, progress {verb} by {abs(rate):.3g} for each {unit}."
    ordered = mean_rates.sort_values(key=abs)
    slowest, fastest = f"“{ordered.index[0]}”", f"“{ordered.index[-1]}”"
    figures = f"{ordered.iloc[0]:.3g} against {ordered.iloc[-1]:.3g} of the way for each {unit}"
    if not pairs.differ.any():
        reason = f"a test takes {MIN_OBJECT_COUNT} objects in each group"
        if pairs.p_value.notna().any():
            reason = ("smallest " if len(pairs) > 1 else "") + _describe_p_value(
                pairs.p_value.min()
            )
        return (
            f"There are too few objects to tell whether the rates differ ({reason}). "
            f"{slowest} against {fastest}: {figures}."
        )
    if len(pairs) == 1:
        significance = _describe_p_value(pairs.p_value[0])
        return f"{slowest} is slower than {fastest}: {figures} ({significance})."
    return _list_differences(pairs)


def format_p_value(p_value: float) -> str:
    """Return `p_value` to two significant digits, or as a bound if it is very small."""
    return f"< {_MIN_PRINTED_P_VALUE}" if p_value < _MIN_PRINTED_P_VALUE else f"{p_value:.2g}"


def _describe_p_value(p_value: float) -> str:
    """Return `p_value` as a statement, such as "p = 0.02"."""
    text = format_p_value(p_value)
    return f"p {text}" if text.startswith("<") else f"p = {text}"


def _list_differences(pairs: pd.DataFrame) -> str:
    """Return which of several `pairs` differ, the clearest first."""
    differing = pairs[pairs.differ].sort_values("p_value")
    listed = differing[:_MAX_LISTED_PAIRS]
    clauses = []
    for slower, rows in listed.groupby("slower", sort=False):
        others = [f"“{row.faster}” ({_describe_p_value(row.p_value)})" for row in rows.itertuples()]
        clauses.append(f"“{slower}” is slower than {' and '.join(others)}")
    text = f"{'; '.join(clauses)}."
    if len(differing) > len(listed):
        text += f" In all, {len(differing)} of the {len(pairs)} pairs differ."
    if undecided_count := len(pairs) - len(differing):
        rest = "pair" if undecided_count == 1 else f"{undecided_count} pairs"
        text += f" For the other {rest}, there are too few objects to tell."
    return text
