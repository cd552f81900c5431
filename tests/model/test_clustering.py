import numpy as np
import pandas as pd
import pytest
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import normalize

from gfdl import discover_states
from tests.factories import make_subspace_samples


@pytest.mark.parametrize("n_states", [3, 5, 9])
def test_synthetic_states_are_recovered_without_their_count(n_states):
    X, states, _ = make_subspace_samples(n_states)
    assert adjusted_rand_score(states, discover_states(X)) > 0.95


def test_object_names_remove_confounding_by_object():
    X, states, _ = make_subspace_samples(3, n_each=60)
    objects = np.arange(len(X)) % 4
    object_offsets = 3 * np.random.default_rng(1).normal(size=(4, X.shape[1]))
    X += object_offsets[objects]
    assert adjusted_rand_score(states, discover_states(X, 3)) < 0.1
    assert adjusted_rand_score(states, discover_states(X, 3, objects)) > 0.9


@pytest.mark.parametrize("n_objects", [3, 6, 12, 30])
@pytest.mark.parametrize("seed", range(2))
def test_object_names_preserve_states_that_differ_only_between_objects(n_objects, seed):
    rng = np.random.default_rng(seed)
    objects = np.arange(120) % n_objects
    states = objects % 3
    X = rng.normal(size=(3, 100))[states] + 0.7 * rng.normal(size=(120, 100))
    X += 0.5 * rng.normal(size=(n_objects, 100))[objects]
    assert adjusted_rand_score(states, discover_states(X, 3, objects)) > 0.95


def test_object_names_remove_confounding_by_kinds_of_object():
    rng = np.random.default_rng(0)
    objects = np.arange(180) // 15
    states = np.arange(180) % 3
    X = rng.normal(size=(3, 100))[states] + 0.7 * rng.normal(size=(180, 100))
    X += 2 * rng.normal(size=(3, 100))[objects % 3] + rng.normal(size=(12, 100))[objects]
    assert adjusted_rand_score(states, discover_states(X, 3)) < 0.1
    assert adjusted_rand_score(states, discover_states(X, 3, objects)) > 0.95


@pytest.mark.parametrize("X", [np.ones((9, 4)), np.eye(2), np.eye(3).repeat(5, axis=0)])
def test_duplicates_share_a_label_in_degenerate_input(X):
    labels = discover_states(X, objects=[None] * len(X))
    labeled_samples = np.column_stack([X, labels])
    assert len(np.unique(labeled_samples, axis=0)) == len(np.unique(X, axis=0))


def test_clustering_outperforms_k_means_on_average_over_real_collections(real):
    improvements = []
    for photos, X in map(real, ("vegnet", "avocado", "cooking")):
        states = photos.table.state
        objects = photos.table.object
        n_states = len(photos.states)
        unit_features = pd.DataFrame(normalize(X))
        object_means = unit_features.groupby(objects.fillna("")).transform("mean")
        k_means = KMeans(n_states, n_init=10, random_state=0)
        baseline_labels = k_means.fit_predict(unit_features - object_means)
        scores = [
            adjusted_rand_score(states, discover_states(X, requested_count, objects))
            for requested_count in (n_states, None)
        ]
        improvements.append(np.subtract(scores, adjusted_rand_score(states, baseline_labels)))
    assert np.mean(improvements, axis=0).min() > 0
