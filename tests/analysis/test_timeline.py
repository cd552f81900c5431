"""From times to stages, rates and odd objects, on real photos."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import spearmanr

import gfdl
from gfdl.analysis.timeline import Timeline
from gfdl.runs.run import TrainingSettings
from gfdl.runs.training import train_run
from tests.factories import make_sample_files, make_time_lapse, write_directory, write_video


def assign_columns(photos, **columns):
    return replace(photos, table=photos.table.assign(**columns))


def build_timeline(run, **columns):
    photos, sequence = assign_columns(run.photos, **columns), run.predictor.state_sequence
    return Timeline(photos, run.sequence_positions, run.features, sequence, "storage")


@pytest.fixture(scope="module")
def avocado_run(real):
    photos, features = real("avocado")
    photos = assign_columns(photos, storage=photos.table.path.str[:3])
    return train_run(photos, TrainingSettings(), features)


def test_stages_are_found_from_days_alone(real):
    photos, features = real("bananas")
    unlabeled = assign_columns(photos, state=photos.table.state.where([False] * len(features)))
    run = train_run(unlabeled, TrainingSettings(), features)
    assert spearmanr(run.sequence_positions, photos.table.day).statistic > 0.96
    assert run.adjacent_accuracy > 90


def test_time_orients_the_states_and_refines_progress(real):
    photos, features = real("bananas")
    names = {"underripe": "z", "ripe": "c", "very ripe": "b", "overripe": "a"}
    renamed = assign_columns(photos, state=photos.table.state.map(names))
    run = train_run(renamed, TrainingSettings(), features)
    assert run.predictor.state_sequence == [*"zcba"]
    geodesic_correlation = spearmanr(run.compute_positions(*"zcba"), photos.table.day).statistic
    assert spearmanr(run.sequence_positions, photos.table.day).statistic > geodesic_correlation


def test_cold_storage_is_slower(avocado_run):
    timeline = build_timeline(avocado_run)
    rates = timeline.rates().set_index("group")
    assert rates.rate_high["T10"] < 0.6 * rates.rate_low["T20"]
    assert rates.arrival_low["T10"] > rates.arrival_high["T20"]
    assert timeline.finding().startswith("“T10” is slower than")


def test_shuffled_groups_seldom_differ(avocado_run):
    table, rng = avocado_run.photos.table, np.random.default_rng(0)
    storage = table.groupby("object").storage.first()
    claim_count = 0
    for _ in range(20):
        shuffled = dict(zip(storage.index, rng.permutation(storage), strict=True))
        claim_count += build_timeline(avocado_run, storage=table.object.map(shuffled)).groups_differ
    assert claim_count <= 2


@pytest.mark.parametrize(
    "distort", [lambda days: days.max() + days.min() - days, lambda days: 2 * days]
)
def test_distorted_object_is_among_the_three_oddest(avocado_run, distort):
    table, is_found = avocado_run.photos.table, []
    for name in avocado_run.photos.objects[::12]:
        times = table.time.mask(table.object == name, distort(table.time[table.object == name]))
        is_found.append(name in set(build_timeline(avocado_run, time=times).objects.object[:3]))
    assert np.mean(is_found) >= 0.7


def test_five_dated_photos_give_a_transition_through_all_five(tmp_path):
    pictures = make_sample_files({"unripe": 2, "ripe": 1, "rotten": 2}).values()
    files = {f"{9 - n}-may 2026-05-0{n + 1}.jpg": picture for n, picture in enumerate(pictures)}
    run = gfdl.train(gfdl.load_collection(write_directory(tmp_path, files)))
    assert run.animate(view="real").rows == [4, 3, 2, 1, 0]


@pytest.mark.parametrize("shuffled", [False, True])
def test_a_smooth_video_has_small_steps_and_a_shuffled_one_no_trend(real, tmp_path, shuffled):
    frames = make_time_lapse(real("bananas")[0], "banana 22", 77)
    if shuffled:
        frames = [frames[index] for index in np.random.default_rng(0).permutation(77)]
    run = gfdl.train(gfdl.load_collection(write_video(tmp_path / "banana.mp4", frames)))
    assert run.timeline().has_trend != shuffled
    assert shuffled or run.table.progress.diff().abs().max() <= 0.12
