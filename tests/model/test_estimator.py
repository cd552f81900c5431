import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from gfdl import GFDL
from gfdl.grassmann import principal_angles
from tests.factories import make_subspace_samples


@parametrize_with_checks([GFDL(), GFDL(variant="paper")])
def test_estimator_passes_scikit_learn_checks(estimator, check):
    check(estimator)


def test_estimator_supports_pipelines_grid_search_and_cross_validation():
    X, y, _ = make_subspace_samples()
    pipeline = make_pipeline(StandardScaler(), GFDL())
    search = GridSearchCV(pipeline, {"gfdl__n_atoms": [2, 5]}, cv=2)
    assert np.mean(cross_val_predict(search, X, y, cv=2) == y) > 0.95


@pytest.mark.parametrize("variant", ["default", "paper"])
def test_noiseless_subspaces_are_recovered(variant):
    X, y, _ = make_subspace_samples(noise=0)
    n_atoms = 5 if variant == "default" else 4  # The bias coordinate adds one dimension.
    model = GFDL(variant=variant, n_atoms=n_atoms, n_nonzero=3).fit(X, y)
    for state, subspace in zip(model.classes_, model.subspaces_, strict=True):
        expected_basis = np.linalg.svd(model.prepare(X[y == state]).T).U[:, :n_atoms]
        assert principal_angles(subspace, expected_basis).max() < 1e-6


@pytest.mark.parametrize(("n_features", "min_gain", "max_gain"), [(4, 0.3, 1), (200, -0.05, 0.05)])
def test_weighted_fit_matters_only_with_few_features(n_features, min_gain, max_gain):
    rng = np.random.default_rng(0)
    y = np.arange(240) % 3
    X = rng.normal(size=(240, n_features)) + 4 * np.eye(3, n_features)[y]
    model = GFDL().fit(X[:120], y[:120])
    weighted_accuracy = model.score(X[120:], y[120:])
    model.weightings_ = []
    assert min_gain < weighted_accuracy - model.score(X[120:], y[120:]) < max_gain


def test_random_state_determines_scores():
    X, y, _ = make_subspace_samples(n_states=5)
    scores, same_seed_scores, other_seed_scores = (
        GFDL(variant="paper", random_state=seed).fit(X, y).transform(X) for seed in (0, 0, 1)
    )
    assert_array_equal(scores, same_seed_scores)
    assert not np.array_equal(scores, other_seed_scores)


@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_default_variant_is_scale_invariant(scale):
    X, y, _ = make_subspace_samples(noise=1)
    expected = GFDL().fit(X[::2], y[::2]).predict_proba(X)
    actual = GFDL().fit(scale * X[::2], y[::2]).predict_proba(scale * X)
    assert_allclose(actual, expected, atol=1e-6)


def test_default_similarity_is_invariant_to_state_order():
    X, y, _ = make_subspace_samples(noise=1)
    reversed_labels = np.repeat(["c", "b", "a"], 40)
    similarity = GFDL().fit(X, y).similarity_
    reversed_similarity = GFDL().fit(X, reversed_labels).similarity_
    assert_allclose(similarity, reversed_similarity[::-1, ::-1], atol=1e-6)


@pytest.mark.parametrize("eta", [0, 0.4, 50])
def test_default_variant_decreases_objective_and_bounds_coherence(eta):
    X, y, _ = make_subspace_samples(noise=0.3)
    X /= np.linalg.norm(X, axis=1, keepdims=True)
    model = GFDL(eta=eta, tol=0).fit(X, y)
    assert model.coherence_.max() <= 0.95
    assert model.objective_[-1] < model.objective_[0]
    assert model.n_iter_ == 20
    assert not model.converged_


def test_training_stops_at_convergence():
    X, y, _ = make_subspace_samples()
    reported_objectives = []
    model = GFDL(tol=0.05).fit(X, y, on_round=reported_objectives.append)
    assert model.converged_
    assert reported_objectives == model.objective_
    assert len(reported_objectives) < 20


@pytest.mark.parametrize("variant", ["default", "paper"])
@pytest.mark.parametrize("n_minority_samples", [1, 3])
def test_state_with_fewer_samples_than_atoms_is_learned(variant, n_minority_samples):
    X, y, _ = make_subspace_samples()
    X = X[40 - n_minority_samples :]
    y = y[40 - n_minority_samples :]
    model = GFDL(variant=variant).fit(X, y)
    assert (model.predict(X) == y).all()
    assert {basis.shape[1] for basis in model.subspaces_} == {n_minority_samples}


def test_class_imbalance_preserves_recall_of_both_states():
    rng = np.random.default_rng(0)
    minority, majority = rng.normal(size=(2, 600, 200)) + 0.25 * rng.normal(size=(2, 1, 200))
    X = np.vstack([minority[:6], majority[:60]])
    y = ["minority"] * 6 + ["majority"] * 60
    model = GFDL().fit(X, y)
    assert np.mean(model.predict(minority[100:]) == "minority") > 0.6
    assert np.mean(model.predict(majority[100:]) == "majority") > 0.6


def test_position_is_monotonic_and_symmetric_between_state_means():
    X, y, _ = make_subspace_samples()
    model = GFDL(n_atoms=5).fit(X, y)
    source_mean = X[y == "state 0"].mean(axis=0)
    target_mean = X[y == "state 1"].mean(axis=0)
    interpolated_samples = np.linspace(source_mean, target_mean, 7)
    positions = model.position(interpolated_samples, "state 0", "state 1")
    assert positions[0] < 0.05
    assert positions[-1] > 0.95
    assert (np.diff(positions) > 0).all()
    reverse_positions = model.position(interpolated_samples, "state 1", "state 0")
    assert_allclose(reverse_positions, 1 - positions, atol=0.003)


@pytest.mark.parametrize(
    ("parameters", "expected_message"),
    [
        ({"n_atoms": 0}, "n_atoms == 0"),
        ({"eta": -1}, "eta == -1"),
        ({"variant": "best"}, "got 'best'"),
        ({"variant": "paper", "reference": "ripe"}, "got 'ripe'"),
    ],
)
def test_invalid_parameter_error_quotes_the_value(parameters, expected_message):
    X, y, _ = make_subspace_samples()
    with pytest.raises(ValueError, match=expected_message):
        GFDL(**parameters).fit(X, y)
