import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

from gfdl.analysis.similar_shots import find_similar_shots
from tests.factories import make_subspace_samples


def make_bursts(bursts_per_class=3, shot_count=10, effect=0.0, feature_count=128):
    """Return shuffled features of four classes, their class indices and their burst indices."""
    rng = np.random.default_rng(0)
    burst_count = 4 * bursts_per_class
    bursts = rng.permutation(np.arange(burst_count).repeat(shot_count))
    class_indices = bursts % 4
    features = rng.normal(size=(burst_count, feature_count))[bursts]
    features += effect * rng.normal(size=(4, feature_count))[class_indices]
    features += 0.4 * rng.normal(size=features.shape)
    return features, class_indices, bursts


@pytest.mark.parametrize("effect", [0, 1.5, 10])
@pytest.mark.parametrize(("bursts_per_class", "shot_count"), [(2, 12), (3, 60), (20, 2)])
def test_groups_are_the_bursts(bursts_per_class, shot_count, effect):
    features, class_indices, bursts = make_bursts(bursts_per_class, shot_count, effect)
    assert adjusted_rand_score(bursts, find_similar_shots(features, class_indices)) == 1


@pytest.mark.parametrize("unit", [1e-4, 1e4])
def test_groups_do_not_depend_on_the_unit_or_origin_of_features(unit):
    features, class_indices, bursts = make_bursts()
    groups = find_similar_shots((unit * (features + 3)).astype(np.float32), class_indices)
    assert adjusted_rand_score(bursts, groups) == 1


@pytest.mark.parametrize("labels", ["random", "half", "none"])
def test_shots_are_grouped_whatever_their_labels(labels):
    features, class_indices, bursts = make_bursts(bursts_per_class=6)
    class_indices = {
        "random": np.random.default_rng(1).permutation(class_indices),
        "half": np.where(np.arange(len(bursts)) % 2, class_indices, -1),
        "none": np.full(len(bursts), -1),
    }[labels]
    assert adjusted_rand_score(bursts, find_similar_shots(features, class_indices)) == 1


@pytest.mark.parametrize("effect", [0, 10])
def test_independent_photos_stay_alone_even_with_wrong_labels(effect):
    features, class_indices, _ = make_bursts(bursts_per_class=50, shot_count=1, effect=effect)
    class_indices[:40] = (class_indices[:40] + 1) % 4
    assert find_similar_shots(features, class_indices).tolist() == list(range(200))


def test_a_class_of_low_rank_is_not_one_group():
    features, labels, _ = make_subspace_samples(n_each=100)
    groups = find_similar_shots(features, pd.factorize(labels)[0])
    assert np.bincount(groups).max() < 50


def test_a_gradual_change_is_cut_into_short_blocks():
    rng = np.random.default_rng(0)
    times = np.linspace(0, 1, 600)
    features = np.outer(times, rng.normal(size=32)) + 0.002 * rng.normal(size=(600, 32))
    groups = find_similar_shots(features, (times > 0.5).astype(int))
    durations = pd.Series(times).groupby(groups).agg(np.ptp)
    assert 0 < durations.max() < 0.3


@pytest.mark.parametrize("photo_count", [0, 1, 2, 3])
def test_a_few_photos_stay_alone(photo_count):
    groups = find_similar_shots(np.eye(photo_count), np.arange(photo_count))
    assert groups.tolist() == list(range(photo_count))
