"""What a run concludes from simulated collections, and what it refuses to conclude."""

import json

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gfdl
from gfdl.runs.run import TrainingSettings
from gfdl.runs.training import add_baselines, train_run
from tests.chance_simulations import (
    CASES,
    cross_objects,
    nest_objects,
    simulate_bursts,
    simulate_video,
)
from tests.time_simulations import measure_error_rate, write_collection


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("case", [case for cases in CASES.values() for case in cases])
def test_run_draws_the_right_conclusion(case):
    assert measure_error_rate(case, range(5)) <= 0.2


def test_one_object_for_each_state_gives_a_model_but_no_accuracy(rng, tmp_path):
    labels, features = simulate_bursts(rng, nest_objects(3, "abc"), effect=1)
    photos = write_collection(tmp_path / "photos", labels, features)
    gfdl.train(photos).save(tmp_path / "run.gfdl")
    run = gfdl.open_run(tmp_path / "run.gfdl")
    assert np.isnan(run.report.accuracy)
    assert not run.table.tested.any()
    assert "too few independent objects" in run.report.warning
    assert "%" not in run.report.as_text() + run.methods + repr(run)
    assert json.loads(json.dumps(run.report.as_dict(), allow_nan=False))["methods"] == {}
    assert list(run.predict(photos).predicted) == list(photos.table.state)


def test_the_only_object_in_a_state_is_not_tested(rng, tmp_path):
    cells = [*cross_objects(4, "ab"), ("fig 0", "c")]
    run = gfdl.train(write_collection(tmp_path, *simulate_bursts(rng, cells, effect=2)))
    assert_array_equal(run.table.tested, run.table.object != "fig 0")
    assert "No photo of “c” was tested" in run.report.protocol


def test_a_given_split_does_not_test_objects_whose_identity_gives_the_label(rng, tmp_path):
    labels, features = simulate_bursts(rng, nest_objects(8, "ab"), effect=0)
    labels["split"] = np.where(labels.index % 3, "train", "test")
    report = gfdl.train(write_collection(tmp_path, labels, features)).report
    assert "repeat training photos" in report.protocol
    assert report.warning


def test_baselines_keep_the_gap_around_each_block(rng, tmp_path):
    run = train_run(write_collection(tmp_path, *simulate_video(rng, drift=4)), TrainingSettings())
    times = run.photos.table.time.to_numpy()
    for train_rows, test_rows in add_baselines(run, ["K-SVD"]).folds.iterate_splits():
        assert np.abs(times[train_rows, None] - times[test_rows]).min() > 1


@pytest.mark.parametrize(("options", "expected"), [({}, True), ({"smooth": False}, False)])
def test_a_series_is_smooth_unless_the_caller_says_otherwise(rng, tmp_path, options, expected):
    photos = write_collection(tmp_path, *simulate_video(rng, drift=4))
    assert gfdl.train(photos, **options).model.smooth is expected


def test_confidence_is_lower_with_few_objects_than_with_many(rng, tmp_path):
    confidences = []
    for object_count in (2, 12):
        labels, features = simulate_bursts(rng, cross_objects(object_count, "ab"), effect=3)
        run = gfdl.train(write_collection(tmp_path / str(object_count), labels, features))
        assert run.report.accuracy == 100
        confidences.append(run.table.confidence.mean())
    assert confidences[0] < 0.92 < confidences[1]
