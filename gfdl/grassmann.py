"""Geometry of the Grassmann manifold: principal angles, similarity and geodesics.

A basis is an array of shape (n_features, n_dimensions) whose columns span a subspace. Unless
stated, it need not be orthonormal or of full rank. No function forms an
(n_features, n_features) matrix.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

SEGMENT_POWER = 50  # A segment whose peak energy is 1.4% below the maximum gets half the weight.
_MIN_ENERGY = 1e-200  # Guards against underflow and division by zero.
_MIN_EIGENVALUE_RATIO = 0.01  # Smallest to largest, in a well-conditioned Gram matrix.
_BATCH_SIZE = 2048


def orthonormalize(basis: ArrayLike) -> np.ndarray:
    """Return an orthonormal basis, of shape (n_features, rank), of the span of `basis`.

    `basis` has shape (n_features, n_dimensions). An orthonormal `basis` is returned unchanged.
    """
    basis = np.asarray(basis, dtype=float)
    if basis.ndim != 2 or not basis.any():
        raise ValueError(
            f"basis must be a 2-D array that is not all zero; got shape {basis.shape}."
        )
    eigenvalues, eigenvectors = np.linalg.eigh(basis.T @ basis)
    if eigenvalues[0] > _MIN_EIGENVALUE_RATIO * eigenvalues[-1] > _MIN_ENERGY:
        # The polar factor from the Gram matrix costs a tenth of the SVD.
        inverse_square_root = eigenvectors / np.sqrt(eigenvalues) @ eigenvectors.T
        return basis @ inverse_square_root

    U, singular_values, Vt = np.linalg.svd(basis, full_matrices=False)
    rank_tolerance = singular_values[0] * max(basis.shape) * np.finfo(float).eps
    is_independent = singular_values > rank_tolerance
    if is_independent.sum() == basis.shape[1]:
        return U @ Vt
    return U[:, is_independent]


def principal_angles(first: ArrayLike, second: ArrayLike) -> np.ndarray:
    """Return the principal angles between two subspaces, in radians, ascending.

    `first` and `second` are bases with n_features rows, of ranks d₁ and d₂. The result has shape
    (min(d₁, d₂),).
    """
    return Geodesic(first, second).angles


def similarity(first: ArrayLike, second: ArrayLike) -> float:
    """Return the mean cos² of the principal angles: 1 for equal subspaces, 0 for orthogonal ones.

    `first` and `second` are bases with n_features rows.
    """
    cosines = np.cos(principal_angles(first, second))
    return float(np.mean(cosines**2))


def compute_similarity_matrix(bases: Sequence[np.ndarray]) -> np.ndarray:
    """Return the pairwise `similarity` of `bases`, of shape (n_bases, n_bases).

    `bases` are orthonormal, and all of shape (n_features, n_dimensions).
    """

    def compute_similarities(products: np.ndarray) -> np.ndarray:
        return np.sum(products**2, axis=(1, 2)) / bases[0].shape[1]

    return _compute_pairwise(bases, compute_similarities)


def compute_distance_matrix(bases: Sequence[np.ndarray]) -> np.ndarray:
    """Return the pairwise geodesic distances ‖θ‖ of `bases`, of shape (n_bases, n_bases).

    `bases` are orthonormal, and all of shape (n_features, n_dimensions).
    """

    def compute_distances(products: np.ndarray) -> np.ndarray:
        cosines = np.linalg.svd(products, compute_uv=False)
        angles = np.arccos(cosines.clip(0, 1))
        return np.linalg.norm(angles, axis=1)

    off_diagonal = 1 - np.eye(len(bases))
    return _compute_pairwise(bases, compute_distances) * off_diagonal


def _compute_pairwise(
    bases: Sequence[np.ndarray], metric: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    """Return the symmetric matrix of `metric`, which maps a stack of products PⱼᵀPᵢ to values."""
    n_dimensions = bases[0].shape[1]
    stacked_bases = np.vstack([basis.T for basis in bases])
    upper_triangle = np.zeros((len(bases), len(bases)))
    for index, basis in enumerate(bases):
        products = stacked_bases[index * n_dimensions :] @ basis
        upper_triangle[index, index:] = metric(products.reshape(-1, n_dimensions, n_dimensions))
    return upper_triangle + np.triu(upper_triangle, 1).T


class Geodesic:
    """The shortest path Ψ(t) = W(t)·P₁ from span(`source`) at t = 0 to span(`target`) at t = 1.

    `source` and `target` are bases with n_features rows. W(t) rotates each principal vector of the
    source toward the corresponding one of the target, by t times their principal angle, and is the
    identity on the orthogonal complement of those planes. With unequal dimensions, Ψ(t) has the
    source's, and at t = 1 the smaller subspace lies in the larger.

    The attribute `angles` holds the principal angles, in radians, ascending.

    >>> path = Geodesic([[1.0], [0.0]], [[0.0], [1.0]])
    >>> abs(path(0.5)).round(3).ravel().tolist()
    [0.707, 0.707]
    """

    def __init__(self, source: ArrayLike, target: ArrayLike) -> None:
        source_basis = orthonormalize(source)
        target_basis = orthonormalize(target)
        if len(source_basis) != len(target_basis):
            raise ValueError(
                "source and target must have the same number of rows; "
                f"got {len(source_basis)} and {len(target_basis)} rows."
            )
        U, cosines, Vt = np.linalg.svd(source_basis.T @ target_basis, full_matrices=False)
        # Vectors are stored as rows, which are contiguous and faster to scale and combine.
        principal_vectors = U.T @ source_basis.T
        normals = Vt @ target_basis.T - cosines[:, None] * principal_vectors

        # Cosines are ill-conditioned at small angles, so those planes are resolved by their sines.
        is_small = cosines > np.sqrt(0.5)
        if is_small.sum() > 1:
            rotation = np.linalg.svd(normals[is_small].T, full_matrices=False).Vh
            principal_vectors[is_small] = rotation @ principal_vectors[is_small]
            normals[is_small] = rotation @ normals[is_small]
            cosines[is_small] = rotation**2 @ cosines[is_small]
            U[:, is_small] = U[:, is_small] @ rotation.T

        sines = np.sqrt(np.einsum("ij,ij->i", normals, normals))
        normals /= np.where(sines > 0, sines, 1)[:, None]
        angles = np.arctan2(sines, cosines)
        order = np.argsort(angles)
        self.angles = angles[order]
        self._change_of_basis = U[:, order]  # From the source basis to its principal vectors.
        self._frame = np.vstack([source_basis.T, normals[order]])
        self._principal_vectors = principal_vectors[order].T
        self._normals = self._frame[source_basis.shape[1] :].T

    def __call__(self, t: float) -> np.ndarray:
        """Return Ψ(`t`) as an orthonormal basis of shape (n_features, n_dimensions)."""
        U = self._change_of_basis
        rotation_angles = t * self.angles
        source_coefficients = np.eye(len(U)) + U * (np.cos(rotation_angles) - 1) @ U.T
        normal_coefficients = U * np.sin(rotation_angles)
        coefficients = np.hstack([source_coefficients, normal_coefficients])
        return (coefficients @ self._frame).T

    def transport(self, X: ArrayLike, t: float) -> np.ndarray:
        """Apply W(`t`) to each row of `X`, of shape (n_samples, n_features).

        The result has the shape of `X`. W(−t) is the inverse and the transpose of W(t).
        """
        X = np.asarray(X, dtype=float)
        principal_coordinates = X @ self._principal_vectors
        normal_coordinates = X @ self._normals
        cosines_minus_one = np.cos(t * self.angles) - 1
        sines = np.sin(t * self.angles)
        principal_delta = principal_coordinates * cosines_minus_one - normal_coordinates * sines
        normal_delta = normal_coordinates * cosines_minus_one + principal_coordinates * sines
        return X + principal_delta @ self._principal_vectors.T + normal_delta @ self._normals.T

    def compute_energy(self, X: ArrayLike, times: ArrayLike) -> np.ndarray:
        """Return the projection energy ‖Ψ(t)ᵀx‖², of shape (n_samples, n_times).

        `X` has shape (n_samples, n_features), and `times` has shape (n_times,).
        """
        X = np.asarray(X)
        dtype = np.result_type(X, np.float32)
        coordinates = (X @ self._frame.T.astype(dtype)).astype(float)
        n_dimensions = len(self._change_of_basis)
        source_coordinates, normal_coordinates = np.split(coordinates, [n_dimensions], axis=1)
        principal_coordinates = source_coordinates @ self._change_of_basis

        # The energy is a linear combination of 1, sin²(tθ) and sin(2tθ).
        coefficients = np.hstack(
            [
                np.sum(source_coordinates**2, axis=1, keepdims=True),
                normal_coordinates**2 - principal_coordinates**2,
                principal_coordinates * normal_coordinates,
            ]
        )
        angles = np.outer(self.angles, np.asarray(times))
        terms = np.vstack([np.ones_like(angles[0]), np.sin(angles) ** 2, np.sin(2 * angles)])
        return coefficients @ terms


class PiecewiseGeodesic:
    """Geodesic segments through two or more `bases`, each spanning an equal interval of t.

    Each basis has n_features rows. `segment_power` is the exponent of the weights in `position`.
    """

    def __init__(self, bases: Sequence[ArrayLike], segment_power: float = SEGMENT_POWER) -> None:
        self._segment_power = segment_power
        self._segments = [Geodesic(source, target) for source, target in pairwise(bases)]

    def __call__(self, t: float) -> np.ndarray:
        """Return Ψ(`t`) as an orthonormal basis of shape (n_features, n_dimensions)."""
        n_segments = len(self._segments)
        index = min(int(t * n_segments), n_segments - 1)
        return self._segments[index](t * n_segments - index)

    def position(self, X: ArrayLike, n_steps: int = 500) -> np.ndarray:
        """Return each sample's t* in [0, 1], the t of maximum energy, of shape (n_samples,).

        `X` has shape (n_samples, n_features). Each segment is searched on a grid of `n_steps`
        intervals. The segments' maximizers are averaged, weighted by their peak energy to the
        power `segment_power`, so that t* does not jump between segments.
        """
        X = np.asarray(X)
        times = np.linspace(0, 1, n_steps + 1)
        batches = np.array_split(X, 1 + len(X) // _BATCH_SIZE)
        return np.concatenate([self._compute_positions(batch, times) for batch in batches])

    def _compute_positions(self, X: np.ndarray, times: np.ndarray) -> np.ndarray:
        n_segments = len(self._segments)
        peak_energies = np.empty((n_segments, len(X)))
        peak_times = np.empty((n_segments, len(X)))
        for index, segment in enumerate(self._segments):
            energy = segment.compute_energy(X, times)
            peak_energies[index] = energy.max(axis=1).clip(_MIN_ENERGY)
            peak_times[index] = index + times[energy.argmax(axis=1)]
        weights = (peak_energies / peak_energies.max(axis=0)) ** self._segment_power
        return np.average(peak_times, axis=0, weights=weights) / n_segments
