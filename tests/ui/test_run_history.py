"""The table that compares a project's runs."""

import math

from gfdl import GFDL
from gfdl.ui.payloads.run_history import build_runs_table

# The keys that release 0.3.0 stored.
EARLIER_SUMMARY = {
    "photos": 20,
    "states": 2,
    "scores": {"GF-DL": 90.0, "Linear SVM": 80.0},
    "at_chance": False,
    "backbone": "dinov2",
    "options": GFDL().get_params(),
    "train_on": [],
    "trained_at": "",
}
SUMMARY = EARLIER_SUMMARY | {"focus": "object", "uses_earlier_method": False}


def test_accuracy_is_marked_if_earlier_and_omitted_if_untested():
    untested = SUMMARY | {"scores": {"GF-DL": math.nan, "Linear SVM": math.nan}, "at_chance": True}
    table = build_runs_table({1: EARLIER_SUMMARY, 2: SUMMARY, 3: untested}, 3)
    assert list(table["Accuracy"]) == ["90.0% (earlier method)", "90.0%", "No valid test"]
    assert list(table["Linear SVM"]) == ["80.0%", "80.0%", ""]


def test_focus_is_listed_only_where_runs_differ():
    assert "Looks at" not in build_runs_table({1: SUMMARY, 2: SUMMARY}, 2)
    summaries = {1: EARLIER_SUMMARY, 2: SUMMARY, 3: SUMMARY | {"object_point": [0, 0.5, 0.5]}}
    assert list(build_runs_table(summaries, 3)["Looks at"]) == ["Whole photo", "Object", "My point"]
