"""Progress and the conclusions drawn from it, through the whole pipeline on simulated features."""

from itertools import chain

import numpy as np
import pytest

import gfdl
from gfdl.runs.results import RunResults
from gfdl.runs.run import TrainingSettings
from gfdl.runs.timeline_methods import describe_timeline_methods
from gfdl.runs.training import train_run
from tests import time_simulations
from tests.time_simulations import simulate_objects, simulate_timeline, write_collection

GROUPS = {"warm": ([3.6, 4, 4.4], 14), "cold": ([11, 12, 13], 14)}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("case", list(chain(*time_simulations.CASES.values())))
def test_timeline_draws_the_right_conclusion(case):
    # One of the cases returns a fraction of 95% intervals, which takes more draws to estimate.
    draw_count = 5 if case is time_simulations.misses_common_rate else 2
    assert time_simulations.measure_error_rate(case, seeds=range(draw_count)) <= 0.2


def test_rate_agrees_with_time_to_arrive(rng):
    timeline = simulate_timeline(rng, GROUPS)
    rates = timeline.rates()
    start = timeline.photos.progress[timeline.photos.time == 0].mean()
    assert list(rates.arrival) == pytest.approx([6, 2], rel=0.2)
    reached = start + rates.rate * rates.arrival
    assert list(reached) == pytest.approx(list(rates.progress_to_reach), abs=0.07)
    assert rates.loc[0, ["state_to_reach", "rate_unit"]].tolist() == ["spoiled", "progress per day"]


def test_stages_on_a_plateau_are_reached_when_the_change_ends(rng):
    timeline = simulate_timeline(rng, {"all": ([4, 5, 5, 6], 20)}, has_states=False)
    assert 3.5 < timeline.rates().arrival[0] < 6


def test_two_objects_in_a_group_are_too_few_to_tell(rng):
    timeline = simulate_timeline(rng, {"warm": ([4, 4], 14), "cold": ([12, 12], 14)})
    assert not timeline.groups_differ
    assert "too few objects to tell" in timeline.finding()


@pytest.mark.parametrize("object_count", [2, 5])
def test_backwards_object_is_flagged(rng, object_count):
    labels, features = simulate_objects(rng, {"all": ([12] * object_count, 14)})
    labels["day"] = labels.day.mask(labels.object == "all 0", 14 - labels.day)
    objects = time_simulations.train_on_features(labels, features).timeline().objects
    assert objects.object[objects.verdict == "goes backwards"].tolist() == ["all 0"]


def test_progress_of_an_object_does_not_depend_on_its_own_times(rng, tmp_path):
    labels, features = simulate_objects(rng, GROUPS)
    is_changed = labels.object == "cold 0"
    shuffled_labels = labels.copy()
    shuffled_labels.loc[is_changed, "day"] = labels.day[is_changed].to_numpy() ^ 1
    original, shuffled = (
        gfdl.train(write_collection(tmp_path / name, table, features)).table
        for name, table in [("original", labels), ("shuffled", shuffled_labels)]
    )
    differences = (original.progress - shuffled.progress).abs().groupby(original.object).max()
    assert differences["cold 0"] < 1e-9 < differences.max()


def test_saved_run_reads_new_photos_on_the_held_out_scale(rng, tmp_path):
    photos = write_collection(tmp_path / "photos", *simulate_objects(rng, GROUPS))
    run = gfdl.train(photos)
    run.save(tmp_path / "run.gfdl")
    opened = gfdl.open_run(tmp_path / "run.gfdl")
    np.testing.assert_array_equal(opened.table.progress, run.table.progress)
    np.testing.assert_array_equal(opened.predict(photos).progress, run.predict(photos).progress)
    assert (opened.predict(photos).progress - run.table.progress).abs().mean() < 0.05


def test_states_that_do_not_follow_time_keep_the_geodesic_position(rng, tmp_path):
    labels, features = simulate_objects(rng, GROUPS)
    run = gfdl.train(write_collection(tmp_path, labels.assign(state=labels.treatment), features))
    np.testing.assert_array_equal(run.table.progress, run.position(*run.chain))


def test_methods_paragraph_names_the_tests_the_unit_and_the_state(rng, tmp_path):
    run = train_run(write_collection(tmp_path, *simulate_objects(rng, GROUPS)), TrainingSettings())
    results = RunResults(run)
    grouped = describe_timeline_methods(run, results.get_timeline("treatment"))
    for expected in ["spline", "progress per day", "“spoiled”", "Welch", "“cold” is slower"]:
        assert expected in grouped
    assert "Welch" not in describe_timeline_methods(run, results.get_timeline())
