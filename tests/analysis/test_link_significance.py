import numpy as np
import pandas as pd
import pytest

from gfdl.analysis.link_significance import SIGNIFICANCE_LEVEL, compute_link_p_values

N_FEATURES = 200


def simulate_states(centers, design, rng):
    """Return (X, class_indices, groups) around `centers`, with an effect of each group."""
    n_states = len(centers)
    if design == "crossed":
        class_indices = np.tile(np.arange(n_states), 12)
        groups = np.arange(len(class_indices)) // (3 * n_states)
    elif design == "nested":
        groups = np.arange(20 * n_states) // 5
        class_indices = groups // 4
    else:
        class_indices = np.repeat(np.arange(n_states), rng.choice([4, 8, 40], n_states))
        groups = rng.integers(6, size=len(class_indices))
    group_effects = rng.normal(size=(groups.max() + 1, N_FEATURES))
    noise = rng.normal(size=(len(groups), N_FEATURES))
    return centers[class_indices] + group_effects[groups] + noise, class_indices, groups


def find_links(X, class_indices, groups):
    return compute_link_p_values(X, class_indices, groups) < SIGNIFICANCE_LEVEL


@pytest.mark.parametrize("design", ["crossed", "nested", "imbalanced"])
@pytest.mark.parametrize("separation", [0, 2])
def test_unrelated_states_rarely_have_a_significant_link(design, separation):
    has_false_link = []
    for seed, n_states in enumerate([3, 4, 6] * 13 + [30]):
        rng = np.random.default_rng(seed)
        centers = separation * rng.normal(size=(n_states, N_FEATURES))
        has_false_link.append(find_links(*simulate_states(centers, design, rng)).any())
    assert np.mean(has_false_link) <= 0.1


@pytest.mark.parametrize("design", ["crossed", "nested", "imbalanced"])
@pytest.mark.parametrize("n_states", [3, 4, 8, 30])
def test_every_link_of_a_steady_change_is_significant(design, n_states):
    rng = np.random.default_rng(0)
    centers = np.outer(np.arange(n_states), rng.normal(size=N_FEATURES))
    is_link = find_links(*simulate_states(centers, design, rng))
    assert is_link.diagonal(1).all()
    assert not is_link[0, -1]


def test_copies_within_a_group_add_no_evidence():
    rng = np.random.default_rng(0)
    arrays = simulate_states(rng.normal(size=(4, N_FEATURES)).cumsum(axis=0), "nested", rng)
    copied_arrays = [array.repeat(10, axis=0) for array in arrays]
    assert compute_link_p_values(*copied_arrays) == pytest.approx(compute_link_p_values(*arrays))


def test_no_link_is_significant_with_two_states_or_one_group_per_state():
    rng = np.random.default_rng(0)
    centers = 5 * rng.normal(size=(6, N_FEATURES)).cumsum(axis=0)
    assert not find_links(*simulate_states(centers[:2], "crossed", rng)).any()
    X, class_indices, _ = simulate_states(centers, "crossed", rng)
    assert not find_links(X, class_indices, class_indices).any()


def test_the_stages_of_avocado_are_linked_and_shuffled_stages_are_not(real):
    photos, X = real("avocado")
    class_indices, _ = pd.factorize(photos.table.state, sort=True)
    groups, _ = pd.factorize(photos.table.object)
    assert find_links(X, class_indices, groups).diagonal(1).all()
    assert not find_links(X, np.random.default_rng(0).permutation(class_indices), groups).any()


@pytest.mark.filterwarnings("error")
def test_tiny_inputs_with_ties_give_valid_p_values():
    rng = np.random.default_rng(0)
    for _ in range(300):
        class_indices = np.arange(rng.integers(3, 6)).repeat(2)
        X = rng.integers(2, size=(len(class_indices), rng.integers(1, 4))).astype(np.float32)
        p_values = compute_link_p_values(X, class_indices, rng.integers(4, size=len(X)))
        assert ((p_values >= 0) & (p_values <= 1)).all()
