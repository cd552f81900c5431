import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.decomposition import sparse_encode
from sklearn.linear_model import orthogonal_mp
from sklearn.preprocessing import normalize

from gfdl.model.sparse_coding import compute_lasso_codes, compute_omp_codes


def make_samples_and_atoms(seed, n_atoms):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(15, 20))
    atoms = normalize(rng.normal(size=(20, n_atoms)), axis=0)
    return X, atoms


@given(st.integers(0, 10**6), st.integers(8, 40), st.integers(1, 8))
def test_omp_matches_scikit_learn(seed, n_atoms, n_nonzero):
    X, atoms = make_samples_and_atoms(seed, n_atoms)
    expected = orthogonal_mp(atoms, X.T, n_nonzero_coefs=n_nonzero).T
    assert_allclose(compute_omp_codes(X, atoms, n_nonzero), expected, atol=1e-10)


def test_omp_is_exact_with_duplicate_atoms_and_excess_n_nonzero():
    atoms = np.eye(4)[:, [0, 0, 1, 1]]
    X = np.array([[2.0, 0, 0, 0], [0, 0, 0, 0], [1, 3, 0, 0]])
    assert_allclose(compute_omp_codes(X, atoms, 9) @ atoms.T, X, atol=1e-12)


def test_lasso_matches_scikit_learn():
    X, atoms = make_samples_and_atoms(0, 10)
    gram = atoms.T @ atoms
    actual = compute_lasso_codes(
        gradient=lambda codes: codes @ gram - X @ atoms,
        lipschitz_constant=np.linalg.norm(gram, 2),
        l1_penalty=0.3,
        initial_codes=np.zeros((15, 10)),
        n_iter=500,
    )
    assert_allclose(actual, sparse_encode(X, atoms.T, alpha=0.3), atol=1e-6)
