"""Accuracy and state-order requirements of GF-DL on real photos."""

from itertools import pairwise

import numpy as np
import pytest

from gfdl import GFDL, state_graph
from gfdl.analysis.cross_validation import make_folds
from gfdl.analysis.state_graph import build_spanning_tree, find_state_sequence
from gfdl.model.baselines import make_linear_svm

TRUE_SEQUENCES = {
    "vegnet": ["Unripe", "Ripe", "Old", "Dried"],
    "avocado": [f"stage {number}" for number in range(1, 6)],
}


@pytest.mark.parametrize("collection_name", TRUE_SEQUENCES)
def test_spanning_tree_and_positions_recover_true_state_sequence(real, collection_name):
    photos, X = real(collection_name)
    expected_sequence = TRUE_SEQUENCES[collection_name]
    model = GFDL().fit(X, photos.table.state)
    tree = build_spanning_tree(model.classes_.tolist(), model.similarity_)
    neighbor_graph = state_graph(model)
    assert find_state_sequence(tree) == expected_sequence
    assert all(degree == 1 for _, degree in neighbor_graph.out_degree)
    assert all(tree.has_edge(*edge) for edge in neighbor_graph.edges)

    positions = model.position(X, expected_sequence[0], expected_sequence[-1])
    mean_positions = [positions[photos.table.state == state].mean() for state in expected_sequence]
    assert all(earlier < later for earlier, later in pairwise(mean_positions))


AVOCADO_SHORTFALL = pytest.mark.xfail(
    reason="With object features, GF-DL is about 1 point behind the SVM.", strict=True
)


@pytest.mark.parametrize(
    "collection_name", ["vegnet", pytest.param("avocado", marks=AVOCADO_SHORTFALL)]
)
def test_default_variant_outperforms_svm_on_small_imbalanced_training_sets(real, collection_name):
    photos, X = real(collection_name)
    y = photos.table.state.to_numpy(str)
    rng = np.random.default_rng(0)
    accuracy_differences = []
    for train_rows, test_rows in list(make_folds(photos.table).iterate_splits()) * 3:
        state_rows = [
            rng.permutation(train_rows[y[train_rows] == state]) for state in photos.states
        ]
        subset_rows = np.concatenate([rows[: rng.integers(5, 21)] for rows in state_rows])
        gfdl_accuracy, svm_accuracy = (
            estimator.fit(X[subset_rows], y[subset_rows]).score(X[test_rows], y[test_rows])
            for estimator in (GFDL(), make_linear_svm())
        )
        accuracy_differences.append(gfdl_accuracy - svm_accuracy)
    assert np.mean(accuracy_differences) > 0.02


def test_mild_class_imbalance_preserves_recall_of_both_states(real):
    photos, X = real("vegnet")
    table = photos.table
    rng = np.random.default_rng(0)
    recalls = []
    for object_name in photos.objects * 3:
        object_photos = table[table.object == object_name]
        ripe_rows = rng.permutation(object_photos.index[object_photos.state == "Ripe"])
        old_rows = rng.permutation(object_photos.index[object_photos.state == "Old"])
        train_rows = [*ripe_rows[:20], *old_rows[:15]]
        model = GFDL().fit(X[train_rows], table.state[train_rows])
        ripe_recall = np.mean(model.predict(X[ripe_rows[20:]]) == "Ripe")
        old_recall = np.mean(model.predict(X[old_rows[15:]]) == "Old")
        recalls.append([ripe_recall, old_recall])
    assert np.mean(recalls, axis=0).min() > 0.8


@pytest.mark.parametrize("variant", ["default", "paper"])
def test_small_state_is_nearest_neighbor_of_at_most_one_state(real, variant):
    photos, X = real("vegnet")
    states = photos.table.state
    train_rows = np.flatnonzero(states != "Damaged").tolist() + photos.get_state_rows("Damaged")[:3]
    model = GFDL(variant=variant).fit(X[train_rows], states[train_rows])
    assert state_graph(model).in_degree("Damaged") <= 1
