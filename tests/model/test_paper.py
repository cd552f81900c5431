import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import orth
from sklearn.linear_model import orthogonal_mp

from gfdl import GFDL
from gfdl.workspace import repository
from tests.factories import make_subspace_samples
from tests.model.transcription import compute_transformation, run_algorithm_1


def assert_matches_transcription(X, y, reference_index, n_atoms, n_nonzero, n_iter):
    states = np.unique(y)
    parameters = {"n_atoms": n_atoms, "n_nonzero": n_nonzero, "max_iter": n_iter, "tol": 0}
    model = GFDL(variant="paper", reference=states[reference_index], **parameters).fit(X, y)
    state_samples = [X[y == state].T for state in states]
    expected_dictionaries, expected_objective = run_algorithm_1(
        state_samples, reference_index, n_atoms, n_nonzero, eta=0.4, n_iter=n_iter
    )

    assert_allclose(model.objective_, expected_objective, rtol=1e-8)
    for atoms, expected_atoms in zip(model.dictionaries_, expected_dictionaries, strict=True):
        signs = np.sign(np.sum(atoms * expected_atoms, axis=0))
        assert_allclose(atoms * signs, expected_atoms, rtol=0, atol=1e-8)
    residuals = [
        np.linalg.norm(X.T - D @ orthogonal_mp(D, X.T, n_nonzero_coefs=n_nonzero), axis=0)
        for D in expected_dictionaries
    ]
    assert (model.predict(X) == states[np.argmin(residuals, axis=0)]).all()


@pytest.mark.parametrize("reference_index", range(3))
def test_paper_variant_matches_equations_with_strong_geodesic_term(reference_index):
    X, y, _ = make_subspace_samples(noise=0.3, seed=reference_index)
    assert_matches_transcription(X, y, reference_index, n_atoms=6, n_nonzero=3, n_iter=5)


def test_paper_variant_matches_equations_on_raw_features_with_paper_parameters():
    results = repository.open_sample().snapshot.results
    is_selected = results.photos.table.state.isin(["unripe", "ripe", "rotten"])
    class_tokens = results.run.features[is_selected, :384].astype(float)
    states = results.photos.table.state[is_selected].to_numpy(str)
    assert_matches_transcription(class_tokens, states, 1, n_atoms=20, n_nonzero=5, n_iter=3)


def test_geodesic_term_on_orthonormal_bases_is_independent_of_reference():
    """The default variant relies on this property to omit W and the reference state."""
    atoms, *references = np.random.default_rng(0).normal(size=(3, 12, 3))
    expected_projector = orth(atoms) @ orth(atoms).T
    for reference in references:
        transported_basis = compute_transformation(reference, atoms) @ orth(reference)
        assert_allclose(transported_basis @ transported_basis.T, expected_projector, atol=1e-12)
