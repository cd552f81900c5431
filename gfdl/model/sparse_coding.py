"""Sparse coding, vectorized over samples: orthogonal matching pursuit (OMP) and the lasso."""

from collections.abc import Callable, Sequence

import numpy as np
from sklearn.utils import gen_batches

# An atom within this squared distance of the selected atoms' span is linearly dependent on them.
_DEPENDENCE_TOLERANCE = 1e-12
_BATCH_SIZE = 2048  # The intermediate arrays of one batch fit in the CPU cache.
_SCORE_DECIMALS = 12


def compute_omp_codes(X: np.ndarray, atoms: np.ndarray, n_nonzero: int) -> np.ndarray:
    """Return OMP codes of shape (n_samples, n_atoms), such that X ≈ codes @ atoms.T.

    `X` has shape (n_samples, n_features), and `atoms` (n_features, n_atoms) with unit columns.
    Each code has at most `n_nonzero` nonzero entries.
    """
    gram = atoms.T @ atoms
    codes = np.zeros((len(X), atoms.shape[1]))
    dtype = np.result_type(X, np.float32)
    for batch in gen_batches(len(X), _BATCH_SIZE):
        correlations = X[batch] @ atoms.astype(dtype, copy=False)
        selected_atoms, cholesky_factor, coefficients = _run_omp(correlations, gram, n_nonzero)
        # Back substitution converts coefficients of the orthonormal directions to those of atoms.
        for step in reversed(range(len(selected_atoms))):
            coefficients[step] *= cholesky_factor[step, step]
            coefficients[:step] -= cholesky_factor[:step, step] * coefficients[step]
        rows = np.arange(batch.start, batch.stop)
        for atom_indices, step_coefficients in zip(selected_atoms, coefficients, strict=True):
            codes[rows, atom_indices] += step_coefficients
    return codes


def compute_reconstruction_scores(
    X: np.ndarray,
    dictionaries: list[np.ndarray],
    n_nonzero: int,
    weightings: Sequence[np.ndarray] = (),
) -> np.ndarray:
    """Return the explained energy 1 − ‖x − Da‖²/‖x‖², of shape (n_samples, n_dictionaries).

    `X` has shape (n_samples, n_features), and each D in `dictionaries` (n_features, n_atoms). The
    OMP code a has at most `n_nonzero` entries. If `weightings` has a matrix T of shape
    (n_atoms, rank) per dictionary, the score is averaged with ‖xDT‖²/‖x‖².
    """
    all_correlations = X @ np.hstack(dictionaries, dtype=X.dtype)
    split_indices = np.cumsum([atoms.shape[1] for atoms in dictionaries])[:-1]
    explained_energies = np.empty((len(X), len(dictionaries)))
    for index, correlations in enumerate(np.split(all_correlations, split_indices, axis=1)):
        gram = dictionaries[index].T @ dictionaries[index]
        _, _, coefficients = _run_omp(correlations, gram, n_nonzero)
        explained_energies[:, index] = np.sum(coefficients**2, axis=0)
        if weightings:
            explained_energies[:, index] += np.sum((correlations @ weightings[index]) ** 2, axis=1)
    n_terms = 2 if weightings else 1
    total_energies = np.einsum("ij,ij->i", X, X)[:, None] * n_terms
    scores = explained_energies / np.where(total_energies > 0, total_energies, 1)
    # Rounding makes ties deterministic among dictionaries that reconstruct a sample exactly.
    return scores.round(_SCORE_DECIMALS)


def _run_omp(
    correlations: np.ndarray, gram: np.ndarray, n_nonzero: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Select atoms greedily, orthonormalizing each sample's selection by Gram-Schmidt.

    `correlations` has shape (n_samples, n_atoms), and `gram` (n_atoms, n_atoms). Return:

    - the selected atom indices, of shape (n_steps, n_samples);
    - the upper Cholesky factor of their Gram matrix with its diagonal inverted, of shape
      (n_steps, n_steps, n_samples);
    - the coefficients along the orthonormal directions, of shape (n_steps, n_samples).
    """
    correlations = np.array(correlations, float, order="C")
    gram = np.asarray(gram, float)
    n_samples, n_atoms = correlations.shape
    n_steps = min(n_nonzero, n_atoms)
    row_offsets = np.arange(n_samples) * n_atoms
    selected_atoms = np.empty((n_steps, n_samples), dtype=np.intp)
    cholesky_factor = np.zeros((n_steps, n_steps, n_samples))
    coefficients = np.empty((n_steps, n_samples))
    # The inner products of each orthonormal direction with all atoms.
    direction_products = np.empty((n_steps - 1, n_samples, n_atoms))
    for step in range(n_steps):
        atom_indices = np.abs(correlations).argmax(axis=1)
        selected_atoms[step] = atom_indices
        flat_indices = row_offsets + atom_indices
        previous_products = direction_products[:step]
        projections = previous_products.reshape(step, correlations.size).take(flat_indices, axis=1)
        projected_energies = np.einsum("si,si->i", projections, projections)
        squared_norms = gram.diagonal().take(atom_indices) - projected_energies
        is_independent = squared_norms > _DEPENDENCE_TOLERANCE
        inverse_norms = 1 / np.sqrt(np.where(is_independent, squared_norms, np.inf))
        cholesky_factor[:step, step] = projections
        cholesky_factor[step, step] = inverse_norms
        coefficients[step] = correlations.take(flat_indices) * inverse_norms
        if step < n_steps - 1:
            products = gram.take(atom_indices, axis=0, out=direction_products[step], mode="clip")
            if step:
                products -= np.einsum("si,sid->id", projections, previous_products)
            products *= inverse_norms[:, None]
            correlations -= products * coefficients[step, :, None]
    return selected_atoms, cholesky_factor, coefficients


def compute_lasso_codes(
    gradient: Callable[[np.ndarray], np.ndarray],
    lipschitz_constant: float,
    l1_penalty: float,
    initial_codes: np.ndarray,
    n_iter: int = 100,
) -> np.ndarray:
    """Minimize f(codes) + `l1_penalty`·‖codes‖₁ by `n_iter` iterations of FISTA.

    `gradient` computes ∇f, whose Lipschitz constant is at most `lipschitz_constant`.
    `initial_codes` and the result have shape (n_samples, n_atoms).
    """
    threshold = l1_penalty / lipschitz_constant
    codes = initial_codes
    extrapolated_codes = initial_codes
    for iteration in range(n_iter):
        previous_codes = codes
        codes = extrapolated_codes - gradient(extrapolated_codes) / lipschitz_constant
        codes = codes - codes.clip(-threshold, threshold)  # Soft thresholding.
        momentum = iteration / (iteration + 3)
        extrapolated_codes = codes + momentum * (codes - previous_codes)
    return codes
