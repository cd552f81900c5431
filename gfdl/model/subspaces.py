"""Principal subspaces of samples, and the weights and offsets of their scores.

The energy of samples along a direction is the sum of their squared projections onto it.
"""

from collections.abc import Callable

import numpy as np

from gfdl.grassmann import orthonormalize

_HALF_WEIGHT_ENERGY_FRACTION = 0.003  # A direction with this fraction of the energy has weight ½.
_FLOAT64_RANK_TOLERANCE = 1e-10  # Relative to the largest eigenvalue.
_FLOAT32_RANK_TOLERANCE = 1e-6

# Maps columns of shape (rank, n_columns) to the feature space, (n_features, n_columns).
type BackProjection = Callable[[np.ndarray], np.ndarray]


def compute_principal_directions(
    X: np.ndarray, max_count: int | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Return the uncentered PCA of `X` (n_samples, n_features), in descending order of energy.

    The result is at most `max_count` orthonormal directions, of shape (n_features, n_directions),
    and their energies, of shape (n_directions,).
    """
    n_samples, n_features = X.shape
    if n_samples >= n_features:
        return compute_leading_eigenpairs(X.T @ X, max_count)
    eigenvectors, energies = compute_leading_eigenpairs(X @ X.T, max_count)
    return X.T @ (eigenvectors / np.sqrt(energies)), energies


def compute_leading_eigenpairs(
    gram: np.ndarray, max_count: int | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Return the eigenvectors (n, n_pairs) and descending eigenvalues (n_pairs,) of `gram` (n, n).

    At most `max_count` pairs are returned, and none whose eigenvalue is within rounding error of 0.
    """
    eigenvalues, eigenvectors = np.linalg.eigh(gram)
    tolerance = _FLOAT64_RANK_TOLERANCE if gram.dtype == np.float64 else _FLOAT32_RANK_TOLERANCE
    ascending_indices = np.flatnonzero(eigenvalues > eigenvalues[-1] * tolerance)
    retained_indices = ascending_indices[::-1][:max_count]
    return eigenvectors[:, retained_indices], eigenvalues[retained_indices]


def project_to_row_space(X: np.ndarray) -> tuple[np.ndarray, BackProjection]:
    """Return the coordinates of `X` along its principal directions, and the inverse map.

    `X` has shape (n_samples, n_features), and the coordinates (n_samples, rank).
    """
    n_samples, n_features = X.shape
    X_float64 = X.astype(float)
    if n_samples >= n_features:
        directions, _ = compute_principal_directions(X_float64)
        return X @ directions, lambda columns: directions @ columns
    eigenvectors, energies = compute_leading_eigenpairs(X_float64 @ X_float64.T)
    singular_values = np.sqrt(energies)
    dual_coefficients = eigenvectors / singular_values
    return eigenvectors * singular_values, lambda columns: X.T @ (dual_coefficients @ columns)


def compute_used_directions(X: np.ndarray, atoms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the uncentered PCA of `X` (n_samples, n_features) within the span of `atoms`.

    `atoms` has shape (n_features, n_atoms). The result is a mixture matrix C of shape
    (n_atoms, rank), such that `atoms` @ C holds the principal directions, and the fraction of the
    energy of `X` along each, of shape (rank,), descending.
    """
    basis = orthonormalize(atoms)
    directions, energies = compute_principal_directions(X @ basis)
    mixture = np.linalg.pinv(basis.T @ atoms) @ directions
    return mixture, energies / np.sum(X**2, dtype=float)


def compute_usage_weighting(X: np.ndarray, atoms: np.ndarray) -> np.ndarray:
    """Return T, of shape (n_atoms, rank), such that ‖x·atoms·T‖² is a weighted projection energy.

    `X` (n_samples, n_features) holds one state's samples, and `atoms` (n_features, n_atoms) its
    dictionary. As in probabilistic PCA, a direction's weight increases with its energy in `X`.
    """
    mixture, energy_fractions = compute_used_directions(X, atoms)
    weights = energy_fractions / (energy_fractions + _HALF_WEIGHT_ENERGY_FRACTION)
    return mixture * np.sqrt(weights)


def compute_class_offsets(state_samples: list[np.ndarray]) -> np.ndarray:
    """Return additive score offsets, of shape (n_states,), that remove a bias against small states.

    `state_samples` has an array of shape (n_samples, n_features) per state. The mean of n samples
    has an expected squared error of variance / n, which adds to the residual of a new sample.
    """
    sample_counts = np.array([len(X) for X in state_samples])
    within_state_scatter = sum(len(X) * X.var(axis=0, dtype=float).sum() for X in state_samples)
    degrees_of_freedom = max(int(sample_counts.sum()) - len(sample_counts), 1)
    pooled_variance = within_state_scatter / degrees_of_freedom
    return pooled_variance / sample_counts


def compute_equal_rank_mixtures(
    state_samples: list[np.ndarray], dictionaries: list[np.ndarray]
) -> list[np.ndarray]:
    """Return each state's C from `compute_used_directions`, truncated to (n_atoms, min_rank).

    Per state, `state_samples` has an array of shape (n_samples, n_features), and `dictionaries`
    one of shape (n_features, n_atoms). Directions common to all states are a larger fraction of a
    smaller subspace, so without truncation a small state would be every state's nearest neighbor.
    """
    mixtures = [
        compute_used_directions(X, atoms)[0]
        for X, atoms in zip(state_samples, dictionaries, strict=True)
    ]
    min_rank = min(mixture.shape[1] for mixture in mixtures)
    return [mixture[:, :min_rank] for mixture in mixtures]
