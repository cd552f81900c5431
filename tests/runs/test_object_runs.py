"""Runs whose features describe an object: the background control, saving and reuse."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal

import gfdl
from gfdl.analysis import background
from gfdl.analysis.cross_validation import make_folds
from gfdl.features import focus
from gfdl.features.focus import FocusResult
from gfdl.runs import training
from gfdl.runs.run import TrainingSettings
from tests.factories import make_label_table


@pytest.fixture
def bananas(real, home):
    return real("bananas", cache_to=home)[0]


def test_object_model_travels_in_the_export_and_recognizes_web_photos(bananas, data, tmp_path):
    run = gfdl.train(bananas)
    assert run.focus == "object"
    assert run.report.background_accuracy < 35  # The backgrounds are pure white.
    assert not run.report.background_warning

    run.save(tmp_path / "run.gfdl")
    opened_run = gfdl.open_run(tmp_path / "run.gfdl")
    assert opened_run.report.background_accuracy == run.report.background_accuracy
    wild = gfdl.load_collection(data / "wild").take(np.arange(0, 120, 4))
    table = opened_run.predict(wild)
    assert_frame_equal(table, run.predict(wild), atol=0.02)
    web_bananas = table[table.object == "banana"]
    assert np.mean((web_bananas.predicted == "underripe") == (web_bananas.state == "unripe")) > 0.75
    assert web_bananas.unfamiliar.mean() < 0.3
    assert table.unfamiliar[table.object == "tomato"].mean() > 0.9


def test_retraining_reuses_the_object_model_and_features_of_the_previous_run(bananas, monkeypatch):
    previous_run = training.train_run(bananas, TrainingSettings())
    monkeypatch.delattr(training, "compute_embedding")
    monkeypatch.delattr(focus, "open_cache")
    photos = bananas.take(np.arange(len(bananas.table))[::-1])
    run = training.train_run(photos, TrainingSettings(), previous_run=previous_run)
    assert_array_equal(run.features, previous_run.features[::-1])


def test_static_series_has_a_warning_and_no_trend(bananas, monkeypatch):
    assert gfdl.train(bananas).timeline().has_trend
    object_model = focus.resolve_focus(bananas, "dinov2").object_model
    monkeypatch.setattr(training, "resolve_focus", lambda *_: FocusResult(object_model, True))
    run = gfdl.train(bananas)
    assert run.report.warning == background.STATIC_SERIES_WARNING
    assert not run.timeline().has_trend


@pytest.mark.parametrize(("effect_size", "expected_count"), [(0, 0), (2, 10)])
def test_background_warning_needs_an_effect(effect_size, expected_count):
    class_indices = np.repeat([0, 1, 2], 30)
    table = make_label_table(pd.Series(class_indices).astype(str))
    folds = make_folds(table)
    warning_count = 0
    for seed in range(10):
        features = np.random.default_rng(seed).normal(size=(90, 20))
        features[:, 0] += effect_size * class_indices
        features[::7, 5:10] = np.nan
        predictions = background.predict_from_background(features, table.state, folds)
        control = background.build_report(predictions, table, folds)
        warning_count += bool(background.format_warning(control))
    assert warning_count == expected_count


def test_background_that_is_mostly_covered_gives_no_predictions():
    table = make_label_table(["a", "b"] * 8)
    features = np.full((16, 20), np.nan)
    assert background.predict_from_background(features, table.state, make_folds(table)) is None
