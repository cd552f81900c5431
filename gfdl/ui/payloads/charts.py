"""Charts as Plotly JSON. Plotly parses HTML in text, so callers must escape users' text."""

from collections.abc import Sequence

import numpy as np

from gfdl.analysis.metrics import Report
from gfdl.ui.payloads.common import Payload, round_to_list

_ACCENT_COLOR = "#3b78e0"
_BASELINE_COLOR = "#8b93a1"
_MAX_TICK_COUNT = 12


def build_chart(name: str, height: int, traces: list[Payload], **layout: object) -> Payload:
    """Return a chart of `traces` with `layout`, `height` pixels tall, that is saved as `name`."""
    layout = {"showlegend": False} | layout
    return {"name": name, "height": height, "traces": traces, "layout": layout}


def build_axis(title: str, **axis_options: object) -> Payload:
    """Return a Plotly axis with `title` and further `axis_options`."""
    return {"title": {"text": title, "standoff": 14, "font": {"size": 14}}} | axis_options


def build_accuracy_chart(report: Report) -> Payload:
    """Return a marker for each method's accuracy in `report`, on a line through its folds'."""
    traces = []
    for index, (method, accuracy) in enumerate(report.overall.accuracy.items()):
        color = _BASELINE_COLOR if index else _ACCENT_COLOR
        fold_accuracies = sorted(report.by_fold.loc[method])
        folds_trace = {
            "x": round_to_list(fold_accuracies),
            "y": [method] * len(fold_accuracies),
            "mode": "lines+markers",
            "line": {"color": color},
            "marker": {"size": 7},
            "opacity": 0.55,
            "hovertemplate": "One fold: %{x:.1f}%<extra></extra>",
        }
        overall_trace = {
            "x": [accuracy],
            "y": [method],
            "mode": "markers+text",
            "marker": {"color": color, "size": 14},
            "text": [f"{accuracy:.1f}"],
            "textposition": "top center",
            "cliponaxis": False,
            "hovertemplate": "%{y}: %{x:.1f}%<extra></extra>",
        }
        traces += [folds_trace, overall_trace]
    chance_line = {
        "type": "line",
        "x0": report.chance_accuracy,
        "x1": report.chance_accuracy,
        "y0": 0,
        "y1": 1,
        "yref": "paper",
        "line": {"color": _BASELINE_COLOR, "dash": "dot", "width": 1},
    }
    chance_label = {
        "text": "Guessing",
        "x": report.chance_accuracy,
        "y": 1,
        "yanchor": "bottom",
        "yref": "paper",
        "showarrow": False,
    }
    method_count = len(report.overall)
    return build_chart(
        "accuracy-by-method",
        100 + 46 * method_count,
        traces,
        xaxis=build_axis("Held-out accuracy, %", range=[0, 103]),
        yaxis={"range": [method_count - 0.6, -0.7], "showgrid": False},
        shapes=[chance_line],
        annotations=[chance_label],
    )


def build_objective_chart(objective_values: Sequence[float]) -> Payload:
    """Return a line chart of `objective_values`, one for each training iteration."""
    trace = {
        "x": list(range(1, len(objective_values) + 1)),
        "y": list(map(float, objective_values)),
        "mode": "lines+markers",
        "line": {"color": _ACCENT_COLOR},
        "hovertemplate": "Round %{x}: %{y:.5g}<extra></extra>",
    }
    x_axis = _build_index_axis("Round", len(objective_values))
    return build_chart("objective", 220, [trace], xaxis=x_axis, yaxis=build_axis("Objective"))


def build_angles_chart(radians: np.ndarray) -> Payload:
    """Return a bar chart, in degrees, of the principal angles `radians` of shape (rank,)."""
    trace = {
        "type": "bar",
        "x": list(range(1, len(radians) + 1)),
        "y": round_to_list(np.degrees(radians), 1),
        "marker": {"color": _ACCENT_COLOR},
        "hovertemplate": "%{y}°<extra></extra>",
    }
    x_axis = _build_index_axis("Principal angle, smallest first", len(radians))
    y_axis = build_axis("Degrees", range=[0, 93], dtick=45)
    return build_chart("principal-angles", 180, [trace], xaxis=x_axis, yaxis=y_axis)


def _build_index_axis(title: str, value_count: int) -> Payload:
    return build_axis(title, tick0=1, dtick=1 + value_count // _MAX_TICK_COUNT)
