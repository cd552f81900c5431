"""The table that compares a project's runs."""

import math
from datetime import datetime

import pandas as pd

from gfdl.features.backbones import get_backbone_title
from gfdl.ui.payloads.common import Payload

_REQUIRED_COLUMNS = ["Run", "When", "Accuracy", "Linear SVM"]


def build_runs_table(summaries: dict[int, Payload], current_number: int | None) -> pd.DataFrame:
    """Return the scores in `summaries`, keyed by run number, and the settings that differ.

    The run `current_number` is marked as current.
    """
    rows = [
        _build_row(number, summary, number == current_number)
        for number, summary in summaries.items()
    ]
    table = pd.DataFrame(rows).astype(str)
    columns = [name for name in table if name in _REQUIRED_COLUMNS or table[name].nunique() > 1]
    return table[columns]


def _build_row(number: int, summary: Payload, is_current: bool) -> Payload:
    options, scores, trained_at = summary["options"], summary["scores"], summary["trained_at"]
    svm_accuracy = scores.get("Linear SVM", math.nan)
    return {
        "Run": f"{number} (current)" if is_current else number,
        "When": f"{datetime.fromisoformat(trained_at):%d %b, %H:%M}" if trained_at else "Earlier",
        "Accuracy": _format_accuracy(summary),
        "Linear SVM": "" if math.isnan(svm_accuracy) else f"{svm_accuracy:.1f}%",
        "Photos": f"{summary['photos']:,}",
        "States": summary["states"],
        "Trained on": ", ".join(summary["train_on"]) or "All objects",
        "Looks at": _format_focus(summary),
        "Backbone": get_backbone_title(summary["backbone"]),
        "Method": "As in the paper" if options["variant"] == "paper" else "Improved",
        "Atoms": options["n_atoms"],
        "T0": options["n_nonzero"],
        "η": f"{options['eta']:g}",
        "Reference": options["reference"] or "Random",
    }


def _format_accuracy(summary: Payload) -> str:
    accuracy = next(iter(summary["scores"].values()), math.nan)
    if math.isnan(accuracy):
        return "No valid test"
    notes = []
    if summary["at_chance"]:
        notes.append("may be chance")
    if summary.get("uses_earlier_method", True):
        notes.append("earlier method")
    return f"{accuracy:.1f}% ({', '.join(notes)})" if notes else f"{accuracy:.1f}%"


def _format_focus(summary: Payload) -> str:
    if summary.get("object_point"):
        return "My point"
    return "Object" if summary.get("focus") == "object" else "Whole photo"
