"""Validity of positions, probabilities, label errors and OOD flags, on true and shuffled labels."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
from scipy.stats import spearmanr

from benchmarks.common import (
    COLLECTION_NAMES,
    STATE_SEQUENCES,
    flip_labels,
    load_embedded,
    print_table,
)
from gfdl.runs import training
from gfdl.runs.run import Run, TrainingSettings
from tests import chance_simulations, time_simulations
from tests.time_simulations import measure_error_rate

_SEED_COUNT = 5
_SUBSAMPLE_COUNT = 20
_BIN_COUNT = 10
_SIMULATION_SEEDS = range(1000, 1040)  # The tests use lower seeds.


def train_variant(
    name: str, rows: np.ndarray | None = None, states: np.ndarray | None = None
) -> Run:
    """Train on the collection `name`, restricted to `rows` and relabeled as `states` if given."""
    photos, X = load_embedded(name)
    if rows is not None:
        photos = photos.take(rows)
        X = X[rows]
    if states is not None:
        photos = replace(photos, table=photos.table.assign(state=states))
    return training.train_run(photos, TrainingSettings(), X)


@cache
def get_full_run(name: str) -> Run:
    """Return the run on all photos of the collection `name`, with their true labels."""
    return train_variant(name)


def compute_spearman(positions: np.ndarray, targets: pd.Series) -> float:
    """Return the rank correlation of `positions` with `targets`, omitting NaN."""
    return spearmanr(positions, targets, nan_policy="omit").statistic


def get_stage_indices(run: Run, state_sequence: list[str]) -> pd.Series:
    """Return the index in `state_sequence` of each photo's state in `run`; NaN if absent."""
    index_by_state = {state: index for index, state in enumerate(state_sequence)}
    return run.photos.table.state.map(index_by_state)


def measure_ordering(name: str) -> dict[str, float]:
    """Correlate positions in the collection `name` with the stage or, for `bananas`, the day."""
    state_sequence = STATE_SEQUENCES[name]
    table = load_embedded(name)[0].table
    run = get_full_run(name)
    targets = table.day if name == "bananas" else get_stage_indices(run, state_sequence)

    null_correlations = []
    for seed in range(_SEED_COUNT):
        shuffled_states = np.random.default_rng(seed).permutation(table.state)
        shuffled_run = train_variant(name, states=shuffled_states)
        positions = shuffled_run.compute_positions(*state_sequence)
        stage_indices = get_stage_indices(shuffled_run, state_sequence)
        null_correlations.append(compute_spearman(positions, stage_indices))

    direct_positions = run.compute_positions(state_sequence[0], state_sequence[-1])
    position_shift = measure_position_shift(name)
    return {
        "Along the chain": compute_spearman(run.sequence_positions, targets),
        "Along one geodesic": compute_spearman(direct_positions, targets),
        "Shuffled labels, furthest from 0 of five": max(null_correlations, key=abs),
        "Largest gap between a state's mean held-out and new progress": position_shift,
    }


def measure_position_shift(name: str) -> float:
    """Return the largest difference of a state's mean position, test versus out-of-fold.

    The photos are those of the collection `name`.
    """
    test_table, out_of_fold_table = score_outer_folds(name)
    test_means = test_table.groupby("state").progress.mean()
    out_of_fold_means = out_of_fold_table.groupby("state").progress.mean()
    differences = (test_means - out_of_fold_means)[STATE_SEQUENCES[name]]
    return float(differences.abs().max())


@cache
def score_outer_folds(name: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Run nested cross-validation on the collection `name`.

    Return the pooled predictions on the outer test folds, and the inner runs' pooled tables.
    """
    photos, X = load_embedded(name)
    test_tables = []
    out_of_fold_tables = []
    for train_rows, test_rows in get_full_run(name).cv_folds.iterate_splits():
        run = train_variant(name, train_rows)
        test_tables.append(run.predictor.score(photos.table.iloc[test_rows], X[test_rows]))
        out_of_fold_tables.append(run.table)
    return pd.concat(test_tables), pd.concat(out_of_fold_tables)


def compute_calibration_error(table: pd.DataFrame) -> float:
    """Return the expected calibration error of `table.confidence`, in 10 equal-width bins."""
    bin_indices = np.minimum(_BIN_COUNT * table.confidence, _BIN_COUNT - 1).astype(int)
    is_correct = table.predicted == table.state
    bin_errors = np.bincount(bin_indices, table.confidence - is_correct)
    return float(np.abs(bin_errors).sum() / len(table))


def measure_label_error_recall(name: str, seed: int) -> float:
    """Flip 5% of the labels of the collection `name`, and return the fraction that is flagged."""
    noisy_states, flipped_rows = flip_labels(load_embedded(name)[0].table.state, seed)
    run = train_variant(name, states=noisy_states)
    return run.table.suspect[flipped_rows].mean()


def train_on_subsamples(name: str, shuffle_labels: bool) -> list[Run]:
    """Return runs on 20 subsamples of the collection `name`, with 6 to 14 photos per state."""
    photos = load_embedded(name)[0]
    runs = []
    for seed in range(_SUBSAMPLE_COUNT):
        rng = np.random.default_rng(seed)
        sampled_rows = []
        for state in photos.states:
            state_rows = rng.permutation(photos.get_state_rows(state))
            sampled_rows.append(state_rows[: rng.integers(6, 15)])
        rows = np.concatenate(sampled_rows)
        states = rng.permutation(photos.table.state[rows]) if shuffle_labels else None
        runs.append(train_variant(name, rows, states))
    return runs


def compute_warning_rate(runs: list[Run]) -> float:
    """Return the fraction of `runs` that warn of chance-level accuracy."""
    return float(np.mean([bool(run.report.warning) for run in runs]))


def measure_error_rates(name: str) -> dict[str, float]:
    """Return calibration errors and detection rates of the collection `name`, in percent."""
    full_run = get_full_run(name)
    test_table, _ = score_outer_folds(name)
    subsample_runs = train_on_subsamples(name, shuffle_labels=False)
    shuffled_runs = train_on_subsamples(name, shuffle_labels=True)
    subsample_tables = [run.table for run in subsample_runs]
    recalls = [measure_label_error_recall(name, seed) for seed in range(_SEED_COUNT)]
    fractions = {
        "ECE": compute_calibration_error(full_run.table),
        "ECE, small draws pooled": compute_calibration_error(pd.concat(subsample_tables)),
        "Clean labels that are suspects": full_run.table.suspect.mean(),
        "The same in small draws": np.mean([table.suspect.mean() for table in subsample_tables]),
        "Flipped labels that are suspects": np.mean(recalls),
        "Small draws called chance": compute_warning_rate(subsample_runs),
        "The same with shuffled labels": compute_warning_rate(shuffled_runs),
        "Its own held-out photos called unfamiliar": test_table.unfamiliar.mean(),
    }
    return {metric: 100 * float(fraction) for metric, fraction in fractions.items()}


def measure_simulated_errors() -> pd.DataFrame:
    """Return how often each simulated experiment ends in a false claim or a miss, in percent."""
    rows = {
        case.__name__: {kind: 100 * measure_error_rate(case, _SIMULATION_SEEDS)}
        for simulations in (chance_simulations, time_simulations)
        for kind, cases in simulations.CASES.items()
        for case in cases
    }
    return pd.DataFrame.from_dict(rows, orient="index")


def main() -> None:
    """Print the tables of simulated errors, rank correlations and error rates."""
    print_table("Wrong draws, %", measure_simulated_errors())
    correlations = {name: measure_ordering(name) for name in STATE_SEQUENCES}
    print_table("Spearman", pd.DataFrame(correlations), digits=3)
    error_rates = {name: measure_error_rates(name) for name in COLLECTION_NAMES}
    print_table("Percent", pd.DataFrame(error_rates))


if __name__ == "__main__":
    main()
