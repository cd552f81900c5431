"""Out-of-fold results on real photos, with true labels and with shuffled ones as a control."""

import io
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr

from gfdl import load_collection
from gfdl.animation.transition import get_transition
from gfdl.runs.result_files import encode_csv
from gfdl.runs.results import RunResults
from gfdl.runs.run import TrainingSettings
from gfdl.runs.training import train_run

AVOCADO_STAGES = [f"stage {number}" for number in range(1, 6)]


@pytest.fixture
def train_collection(real, home):
    def train_on_rows(name, rows=slice(None), relabel=lambda states: states):
        """Return a run on `rows` of the real collection `name`, labeled `relabel(states)`."""
        photos, features = real(name, cache_to=home)
        row_indices = np.arange(len(features))[rows]
        photos = photos.take(row_indices)
        states = relabel(photos.table.state.to_numpy(copy=True))
        photos = replace(photos, table=photos.table.assign(state=states))
        return train_run(photos, TrainingSettings(), features[rows])

    return train_on_rows


def compute_rank_correlation(positions, labels):
    return spearmanr(positions, labels.rank()).statistic


def compute_expected_calibration_error(table):
    """Return the ECE of `table.confidence`, over bins of width 0.1."""
    is_correct = table.predicted == table.state
    residuals = table.confidence - is_correct
    bin_sums = residuals.groupby(table.confidence // 0.1).sum()
    return bin_sums.abs().sum() / len(table)


def test_shuffled_labels_give_a_chance_warning_and_uncorrelated_positions(train_collection):
    run = train_collection("avocado", relabel=np.random.default_rng(0).permutation)
    assert "chance" in run.report.warning
    assert run.confidence.mean() < 0.3
    assert not run.table.suspect.any()

    source, *_, target = AVOCADO_STAGES
    transition = get_transition(RunResults(run), source, target, start=0, via_graph=True)
    csv_bytes = encode_csv(transition.build_sorted_table(range(600)))
    sorted_table = pd.read_csv(io.BytesIO(csv_bytes))
    assert abs(compute_rank_correlation(sorted_table.t, sorted_table.state)) < 0.2
    for positions in (
        run.compute_positions(*AVOCADO_STAGES),
        run.compute_positions(source, target),
        run.sequence_positions,
    ):
        assert abs(compute_rank_correlation(positions, run.photos.table.state)) < 0.2


@pytest.mark.parametrize(
    ("name", "ground_truth_column", "min_correlation"),
    [("avocado", "state", 0.91), ("bananas", "day", 0.94)],
)
def test_true_labels_give_ordered_positions_calibrated_probabilities_and_few_label_errors(
    train_collection, name, ground_truth_column, min_correlation
):
    run = train_collection(name)
    table = run.table
    assert not run.report.warning
    assert compute_rank_correlation(table.progress, table[ground_truth_column]) > min_correlation
    assert compute_expected_calibration_error(table) < 0.08
    assert table.suspect.mean() < 0.03


def test_flipped_labels_are_detected_as_label_errors(train_collection):
    flip_interval = 20

    def flip_labels(states):
        rotated_states = np.roll(states, len(states) // 2)
        states[::flip_interval] = rotated_states[::flip_interval]
        return states

    run = train_collection("cooking", relabel=flip_labels)
    is_flipped = np.arange(len(run.table)) % flip_interval == 0
    top_rows = np.argsort(-run.out_of_fold.label_error_scores)[:52]
    assert is_flipped[top_rows].mean() >= 0.75
    assert run.table.suspect[is_flipped].mean() > 0.75
    assert run.table.suspect[~is_flipped].mean() < 0.03


def test_unseen_objects_are_in_distribution_and_on_the_same_scale(train_collection, real):
    photos, features = real("avocado")
    is_unseen = photos.table.object.isin(photos.objects[::3]).to_numpy()
    run = train_collection("avocado", rows=~is_unseen)
    unseen_table = run.predictor.score(photos.table[is_unseen], features[is_unseen])
    unseen_means = unseen_table.groupby("state").progress.mean()
    training_means = run.table.groupby("state").progress.mean()
    assert (unseen_means - training_means).abs().max() < 0.08
    assert unseen_table.unfamiliar.mean() < 0.05


MIXED_PRODUCE_SHORTFALL = pytest.mark.xfail(
    reason="Bananas are as near to vegnet as its vegetables are to each other.", strict=True
)


@pytest.mark.parametrize(
    ("trained_name", "other_name"),
    [("bananas", "avocado"), pytest.param("vegnet", "bananas", marks=MIXED_PRODUCE_SHORTFALL)],
)
def test_another_collection_is_out_of_distribution(real, data, home, trained_name, other_name):
    run = train_run(real(trained_name, cache_to=home)[0], TrainingSettings())
    other_photos = load_collection(data / other_name).take(np.arange(0, 220, 11))
    assert run.predictor.predict(other_photos).unfamiliar.mean() > 0.9
