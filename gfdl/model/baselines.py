"""The paper's baselines with one subspace or dictionary per state, and the linear SVM."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import Normalizer, StandardScaler
from sklearn.svm import LinearSVC

from gfdl.model.base import StateClassifier
from gfdl.model.sparse_coding import compute_omp_codes, compute_reconstruction_scores
from gfdl.model.subspaces import compute_principal_directions


def make_normalized_pipeline(classifier: object) -> Pipeline:
    """Return a pipeline that centers and L2-normalizes features before `classifier`."""
    return make_pipeline(StandardScaler(with_std=False), Normalizer(), classifier)


def make_linear_svm() -> Pipeline:
    """Return an unfitted linear SVM on centered, L2-normalized features."""
    return make_normalized_pipeline(LinearSVC(random_state=0))


class PCASubspaces(StateClassifier):
    """Nearest-subspace classifier on the first `n_atoms` principal directions of each state."""

    def __init__(self, *, n_atoms: int = 20) -> None:
        self.n_atoms = n_atoms

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit `bases_` to `X` (n_samples, n_features) and the states `y` (n_samples,)."""
        self.bases_ = [
            compute_principal_directions(samples, self.n_atoms)[0]
            for samples in self._split_by_state(X, y)
        ]
        return self

    def _compute_scores(self, X: np.ndarray) -> np.ndarray:
        energies = [np.sum((X @ basis) ** 2, axis=1) for basis in self.bases_]
        return np.column_stack(energies)


class KSVD(StateClassifier):
    """One K-SVD dictionary per state (Aharon, Elad and Bruckstein 2006), initialized by PCA.

    Each has at most `n_atoms` atoms, of which a code uses `n_nonzero`. `n_rounds` is the number
    of iterations.
    """

    def __init__(self, *, n_atoms: int = 20, n_nonzero: int = 5, n_rounds: int = 10) -> None:
        self.n_atoms = n_atoms
        self.n_nonzero = n_nonzero
        self.n_rounds = n_rounds

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit `dictionaries_` to `X` (n_samples, n_features) and the states `y` (n_samples,)."""
        dictionaries = []
        for samples in self._split_by_state(X, y):
            initial_atoms, _ = compute_principal_directions(samples, self.n_atoms)
            dictionaries.append(fit_ksvd(samples, initial_atoms, self.n_nonzero, self.n_rounds))
        self.dictionaries_ = dictionaries
        return self

    def _compute_scores(self, X: np.ndarray) -> np.ndarray:
        return compute_reconstruction_scores(X, self.dictionaries_, self.n_nonzero)


def fit_ksvd(X: np.ndarray, initial_atoms: np.ndarray, n_nonzero: int, n_iter: int) -> np.ndarray:
    """Return the dictionary after `n_iter` iterations of K-SVD on `X` (n_samples, n_features).

    `initial_atoms` and the result have shape (n_features, n_atoms). Codes have at most `n_nonzero`
    entries. Each atom becomes the best rank-one approximation of the residual without that atom,
    over the samples whose code uses it.
    """
    atoms = initial_atoms.copy()
    for _ in range(n_iter):
        codes = compute_omp_codes(X, atoms, n_nonzero)
        residual = X - codes @ atoms.T
        for index in np.flatnonzero(codes.any(axis=0)):
            support = np.flatnonzero(codes[:, index])
            partial_residual = residual[support] + np.outer(codes[support, index], atoms[:, index])
            if partial_residual.any():
                directions, _energies = compute_principal_directions(partial_residual, 1)
                atom = directions[:, 0]
                atoms[:, index] = atom
                residual[support] = partial_residual - np.outer(partial_residual @ atom, atom)
    return atoms
