"""The charts and tables of the Progress page. Plotly reads HTML, so users' words are escaped."""

from html import escape

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from gfdl.analysis.timeline import Timeline, compute_state_levels, format_group_names
from gfdl.analysis.timeline_summary import format_p_value
from gfdl.runs.results import RunResults
from gfdl.text import get_natural_sort_key
from gfdl.ui.payloads.charts import build_axis, build_chart
from gfdl.ui.payloads.common import Payload, get_color, round_to_list

# Distinct from the states' colors, and safe for color-blind readers: after Paul Tol's.
_GROUP_COLORS = ("#4477aa", "#ee6677", "#ccbb44", "#228833", "#aa3377", "#66ccee", "#999999")
_SELECTION_COLOR = "#8b93a1"
_MAX_POINTS = 4000
_MAX_SERIES_FRAMES = 24
_MIN_TICK_SPACING = 0.05


def build_timeline_chart(
    results: RunResults, timeline: Timeline, selected_object: str | None
) -> Payload:
    """Return a chart with a line for each object, and each group's mean with its band."""
    photos, traces = timeline.photos, []
    visible_objects = photos.object.unique()[:: 1 + len(photos) // _MAX_POINTS]
    for group_index, group in enumerate(timeline.groups):
        color = _GROUP_COLORS[group_index % len(_GROUP_COLORS)]
        legend = {"legendgroup": str(group_index), "showlegend": False, "name": escape(group)}
        group_photos = photos[photos.group == group]
        visible_photos = group_photos[group_photos.object.isin(visible_objects)][:_MAX_POINTS]
        lines = _build_object_lines(results, visible_photos, color) | legend
        if group_photos.object.nunique() == 1:
            traces.append(lines | {"showlegend": True})
            continue
        interval, mean = _build_band(timeline.band(group), color)
        opacity = 0.45 if len(visible_objects) < 30 else 0.22
        traces += [lines | {"opacity": opacity}, legend | interval, legend | mean]
    if selected_object is not None:
        selected_photos = photos[photos.object == selected_object]
        lines = _build_object_lines(results, selected_photos, _SELECTION_COLOR, width=3)
        traces.append(lines | {"name": escape(selected_object), "showlegend": True})
    has_legend = len(timeline.groups) > 1 or selected_object is not None
    x_axis = build_axis(format_time_title(timeline))
    return _build_progress_chart(results, traces, x_axis, has_legend)


def build_box_chart(results: RunResults, column: str, palette: dict[str, int]) -> Payload:
    """Return a chart with a box of progress, and its photos, for each value of `column`."""
    table = results.photos.table.assign(progress=results.run.sequence_positions)
    table = table[:: 1 + len(table) // _MAX_POINTS]
    names, traces = format_group_names(table[column]), []
    ordered_names = sorted(set(names), key=get_natural_sort_key)
    if column == "state":
        ordered_names = [
            name for name in [*results.predictor.states, "(none)"] if name in ordered_names
        ]
    for index, name in enumerate(ordered_names):
        color = _GROUP_COLORS[index % len(_GROUP_COLORS)]
        if column == "state" and name in palette:
            color = get_color(palette[name])
        rows = table[names == name]
        trace = {
            "type": "box",
            "name": escape(name),
            "y": _to_json_list(rows.progress),
            "customdata": _describe_photos(results, rows.index),
            "boxpoints": "all",
            "jitter": 0.7,
            "pointpos": 0,
            "hoveron": "points",
            "hoverinfo": "none",
            "marker": {"color": color, "size": 5, "opacity": 0.6},
        }
        traces.append(trace)
    x_axis = build_axis(escape(column.title()), type="category")
    return _build_progress_chart(results, traces, x_axis, has_legend=False)


def format_rates_table(timeline: Timeline, state: str) -> pd.DataFrame:
    """Return `timeline.rates(state)` as text, with each interval beside its estimate."""
    rates = timeline.rates(state)
    rate_texts = map(_format_estimate, rates.rate, rates.rate_low, rates.rate_high, strict=True)
    arrivals = rates.arrival, rates.arrival_low, rates.arrival_high
    arrival_texts = map(_format_estimate, *arrivals, strict=True)
    columns = {
        (timeline.by or "Group").title(): rates.group,
        "Objects": rates.objects.astype(str),
        f"Progress for each {timeline.unit}": list(rate_texts),
        f"{format_time_title(timeline)} to reach {state}": list(arrival_texts),
        "Not seen to arrive": rates.never_arrive.astype(str),
    }
    return pd.DataFrame(columns)


def format_pairs_table(timeline: Timeline) -> pd.DataFrame:
    """Return `timeline.pairs` as text, with the clearest difference first."""
    pairs = timeline.pairs.sort_values("p_value")
    columns = {
        "Lower rate": pairs.slower,
        "Higher rate": pairs.faster,
        "Adjusted p": [format_p_value(p) if np.isfinite(p) else "" for p in pairs.p_value],
        "Conclusion": np.where(pairs.differ, "They differ", "Too few objects to tell"),
    }
    return pd.DataFrame(columns)


def format_time_title(timeline: Timeline) -> str:
    """Return the plural of the unit of time, or "Time" if the unit is unknown."""
    return "Time" if " " in timeline.unit else f"{timeline.unit.title()}s"


def select_series_rows(timeline: Timeline, name: str) -> pd.DataFrame:
    """Return at most _MAX_SERIES_FRAMES photos of the object `name`, in order of time."""
    photos = timeline.photos[timeline.photos.object == name]
    indices = np.linspace(0, len(photos) - 1, _MAX_SERIES_FRAMES).round().astype(int)
    return photos.iloc[np.unique(indices)]


def _format_estimate(value: float, low: float, high: float) -> str:
    """Return `value` with its interval, of which `high` may be unbounded."""
    if not np.isfinite(value):
        return "" if np.isnan(value) else "not reached"
    if np.isnan(low):
        return f"{value:.3g}"
    interval = f"{low:.3g} or more" if np.isinf(high) else f"{low:.3g} to {high:.3g}"
    return f"{value:.3g} ({interval})"


def _build_band(band: pd.DataFrame, color: str) -> tuple[Payload, Payload]:
    """Return the traces of the interval and of the mean in `band`, from `Timeline.band`."""
    bounded = band.dropna()
    line_options = {"mode": "lines", "hoverinfo": "skip"}
    interval = {
        "x": _to_json_list([*bounded.time, *bounded.time[::-1]]),
        "y": _to_json_list([*bounded.high, *bounded.low[::-1]]),
        "fill": "toself",
        "fillcolor": color,
        "opacity": 0.25,
        "line": {"width": 0},
    }
    mean = {
        "x": _to_json_list(band.time),
        "y": _to_json_list(band["mean"]),
        "line": {"color": color, "width": 4},
        "showlegend": True,
    }
    return line_options | interval, line_options | mean


def _build_object_lines(
    results: RunResults, photos: pd.DataFrame, color: str, width: float = 1
) -> Payload:
    """Return one trace for all objects in `photos`, with a break after each."""
    times: list[float | None] = []
    positions: list[float | None] = []
    descriptions: list[Payload | None] = []
    for _, rows in photos.groupby("object"):
        times += [*_to_json_list(rows.time), None]
        positions += [*_to_json_list(rows.progress), None]
        descriptions += [*_describe_photos(results, rows.index), None]
    return {
        "x": times,
        "y": positions,
        "customdata": descriptions,
        "mode": "lines+markers",
        "hoverinfo": "none",
        "line": {"color": color, "width": width},
        "marker": {"size": 4 + width},
    }


def _describe_photos(results: RunResults, rows: pd.Index) -> list[Payload]:
    """Return the hover data of the photos in `rows`."""
    return [results.photos.describe_photo(row) for row in rows]


def _to_json_list(values: ArrayLike) -> list[float | None]:
    """Return `values` rounded, with None for NaN."""
    return [None if np.isnan(value) else value for value in round_to_list(np.asarray(values), 4)]


def _build_progress_chart(
    results: RunResults, traces: list[Payload], x_axis: Payload, has_legend: bool
) -> Payload:
    """Return a chart of `traces`, with a tick at each state's median progress."""
    sequence = results.predictor.state_sequence
    levels = compute_state_levels(results.photos, results.run.sequence_positions, sequence)
    states_by_tick: dict[float, list[str]] = {}
    tick = -np.inf
    for state, level in zip(sequence, levels.tolist(), strict=True):
        if level - tick >= _MIN_TICK_SPACING:  # States on one plateau share a tick.
            tick = level
        states_by_tick.setdefault(tick, []).append(escape(state))
    labels = [
        f"{' to '.join(dict.fromkeys([states[0], states[-1]]))}  {level:.2f}"
        for level, states in states_by_tick.items()
    ]
    y_axis = build_axis(
        "Progress, held out", range=[-0.03, 1.03], tickvals=list(states_by_tick), ticktext=labels
    )
    return build_chart("progress", 400, traces, xaxis=x_axis, yaxis=y_axis, showlegend=has_legend)
