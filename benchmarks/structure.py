"""False and missed links in the state graphs, and where unlabeled photos lie on the GF-DL map."""

from dataclasses import replace
from itertools import pairwise, product

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist
from sklearn.metrics import roc_auc_score

from benchmarks.common import STATE_SEQUENCES, load_embedded, print_table
from gfdl.analysis.link_significance import SIGNIFICANCE_LEVEL, compute_link_p_values
from gfdl.runs.results import RunResults
from gfdl.runs.run import TrainingSettings
from gfdl.runs.training import train_run

_N_FEATURES = 400
_DESIGNS = ("photos", "crossed", "nested", "imbalanced")
_DRAWS_PER_DESIGN = {2: 5, 3: 25, 4: 25, 8: 10, 30: 2}  # By the number of states.
_SHUFFLE_COUNT = 40
_NEIGHBOR_COUNT = 10


def simulate_links(centers: np.ndarray, design: str, rng: np.random.Generator) -> np.ndarray:
    """Return the mask (n_states, n_states) of significant pairs, for states at `centers`."""
    n_states = len(centers)
    if design == "crossed":  # 4 objects, each in every state.
        class_indices = np.tile(np.arange(n_states), 12)
        groups = np.arange(len(class_indices)) // (3 * n_states)
    elif design == "nested":  # 3 objects for each state.
        groups = np.arange(15 * n_states) // 5
        class_indices = groups // 3
    else:  # 4 to 40 photos a state, either independent or of 6 objects.
        class_indices = np.repeat(np.arange(n_states), rng.integers(4, 41, n_states))
        groups = rng.permutation(len(class_indices))
        groups = groups % 6 if design == "imbalanced" else groups
    X = centers[class_indices] + rng.normal(size=(len(groups), _N_FEATURES))
    X += rng.normal(size=(groups.max() + 1, _N_FEATURES))[groups]
    X /= np.arange(1, _N_FEATURES + 1) ** rng.uniform(0, 0.5)
    return compute_link_p_values(X, class_indices, groups) < SIGNIFICANCE_LEVEL


def measure_simulated_links(n_states: int) -> dict[str, float]:
    """Return the percentages of false and missed links in simulations of `n_states` states."""
    rng = np.random.default_rng(n_states)
    outcomes = []
    for design, _ in product(_DESIGNS, range(_DRAWS_PER_DESIGN[n_states])):
        centers = rng.normal(size=(n_states, _N_FEATURES))
        chain_links = simulate_links(centers.cumsum(axis=0), design, rng).diagonal(1)
        line = np.outer(np.arange(n_states), centers[0])
        line_links = simulate_links(line, design, rng).diagonal(1)
        outcome = {
            "Identical states: any false link": simulate_links(0 * centers, design, rng).any(),
            "Unrelated states: any false link": simulate_links(centers, design, rng).any(),
            "A steady change: links missed": 1 - line_links.mean(),
            "A random walk: links missed": 1 - chain_links.mean(),
        }
        outcomes.append(outcome)
    return dict(100 * pd.DataFrame(outcomes).mean())


def measure_real_links(name: str) -> dict[str, str]:
    """Return the counts of false and missed links in the collection `name`."""
    photos, X = load_embedded(name)
    class_indices, states = pd.factorize(photos.table.state)
    groups, _ = pd.factorize(photos.table.object)
    p_values = pd.DataFrame(compute_link_p_values(X, class_indices, groups), states, states)
    is_found = [p_values.at[link] < SIGNIFICANCE_LEVEL for link in pairwise(STATE_SEQUENCES[name])]
    rng = np.random.default_rng(0)
    false_count = sum(
        compute_link_p_values(X, rng.permutation(class_indices), groups).min() < SIGNIFICANCE_LEVEL
        for _ in range(_SHUFFLE_COUNT)
    )
    return {
        "Links of the true chain found": f"{sum(is_found)} of {len(is_found)}",
        "Shuffles with any false link": f"{false_count} of {_SHUFFLE_COUNT}",
    }


def train_partly_labeled(name: str, rows: np.ndarray, is_unlabeled: np.ndarray) -> RunResults:
    """Train on `rows` of the collection `name`, without the labels in the mask `is_unlabeled`."""
    photos, X = load_embedded(name)
    table = photos.table.assign(state=photos.table.state.mask(is_unlabeled))
    photos = replace(photos, table=table).take(rows)
    return RunResults(train_run(photos, TrainingSettings(), X[rows]))


def measure_separation(results: RunResults) -> float:
    """Return the ROC AUC with which neighbors on the GF-DL map detect unlabeled photos."""
    coordinates = results.maps.coordinates.gfdl
    is_unlabeled = results.run.class_indices < 0
    neighbor_rows = np.argsort(cdist(coordinates, coordinates), axis=1)[:, 1 : _NEIGHBOR_COUNT + 1]
    return roc_auc_score(is_unlabeled, is_unlabeled[neighbor_rows].mean(axis=1))


def measure_map(name: str) -> dict[str, float]:
    """Return how unlabeled and new photos of the collection `name` lie on the GF-DL map."""
    photos, X = load_embedded(name)
    states = photos.table.state.to_numpy()
    rng = np.random.default_rng(0)
    is_new = rng.random(len(X)) < 0.2
    rows = np.flatnonzero(~is_new)
    mixed = train_partly_labeled(name, rows, rng.random(len(X)) < 0.4)
    with_new_state = train_partly_labeled(name, rows, states == STATE_SEQUENCES[name][-1])

    points = [mixed.maps.locate(features)[1] for features in X[is_new]]
    nearest_rows = cdist(points, mixed.maps.coordinates.gfdl).argmin(axis=1)
    new_predictions = mixed.predictor.estimator.predict(X[is_new])
    is_consistent = mixed.run.predictions[nearest_rows] == new_predictions
    return {
        "AUC, a random 40% unlabelled": measure_separation(mixed),
        "AUC, the last state unlabelled": measure_separation(with_new_state),
        "New photos beside one of the same predicted state": is_consistent.mean(),
    }


def main() -> None:
    """Print the tables of links and of the map."""
    simulated = {count: measure_simulated_links(count) for count in _DRAWS_PER_DESIGN}
    print_table("Percent, by number of states", pd.DataFrame(simulated), digits=0)
    real = {name: measure_real_links(name) for name in STATE_SEQUENCES}
    print_table("Links", pd.DataFrame(real))
    maps = {name: measure_map(name) for name in STATE_SEQUENCES}
    print_table("Map", pd.DataFrame(maps), digits=2)


if __name__ == "__main__":
    main()
