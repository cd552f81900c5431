"""A reference implementation of Eqs. 2 to 10 in the paper's notation, with samples as columns.

There are three corrections: Ψ(t) = Q·exp(tB)·J; A = V₂·Θ·V₁ᵀ; and dictionaries are orthonormalized
before a geodesic is computed. Nothing is imported from gfdl.
"""

import numpy as np
from scipy.linalg import cossin, expm, inv, null_space, orth
from sklearn.linear_model import orthogonal_mp


def compute_transformation(D_ref, D_i):
    """Return W, of shape (n, n), which maps span(`D_ref`) onto span(`D_i`), both (n, d)."""
    P_1 = orth(D_ref)
    P_2 = orth(D_i)
    n, d = P_1.shape
    Q = np.hstack([P_1, null_space(P_1.T)])
    # Eq. 5. SciPy's CS decomposition has +Σ, in the last d rows.
    orthogonal_completion = Q.T @ np.hstack([P_2, null_space(P_2.T)])
    (V_1, V_2), theta, _ = cossin(orthogonal_completion, p=d, q=d, separate=True)
    A = -V_2[:, -d:] @ np.diag(theta) @ V_1.T
    B = np.block([[np.zeros((d, d)), A.T], [-A, np.zeros((n - d, n - d))]])
    return Q @ expm(B) @ Q.T


def update_atoms(X, D, A, geodesic_term, eta):
    """Update the atoms `D` (n, d) and the codes `A` (d, n_samples) of `X` (n, n_samples) in place.

    `geodesic_term` is the matrix of shape (n, n) that `eta` multiplies in Eqs. 9 and 10.
    """
    for index in np.flatnonzero(A.any(axis=1)):  # The equations are undefined for an unused atom.
        a = A[index]
        X_hat = X - D @ A + np.outer(D[:, index], a)
        d = inv(a @ a * np.eye(len(D)) - eta * geodesic_term) @ X_hat @ a
        A[index] *= np.linalg.norm(d)
        D[:, index] = d / np.linalg.norm(d)


def run_algorithm_1(X, ref, n_atoms, T_0, eta, n_iter):
    """Return the dictionaries (n, `n_atoms`), and Eq. 3 after each of `n_iter` iterations.

    `X` has an array of shape (n, n_samples) per state, and `ref` indexes the reference state.
    `T_0` is the number of nonzero entries per code, and `eta` weights the geodesic term.
    """
    D = [np.linalg.svd(X_i, full_matrices=False).U[:, :n_atoms] for X_i in X]
    states = range(len(X))
    other_states = [i for i in states if i != ref]
    objectives = []
    for _ in range(n_iter):
        A = [orthogonal_mp(D[i], X[i], n_nonzero_coefs=T_0) for i in states]  # Eq. 4
        W = {i: compute_transformation(D[ref], D[i]) for i in other_states}
        reference_term = sum(W[i].T @ D[i] @ D[i].T @ W[i] for i in other_states)
        update_atoms(X[ref], D[ref], A[ref], reference_term, eta)
        for i in other_states:
            update_atoms(X[i], D[i], A[i], W[i] @ D[ref] @ D[ref].T @ W[i].T, eta)
        squared_error = sum(np.sum((X[i] - D[i] @ A[i]) ** 2) for i in states)
        alignment = sum(np.sum(((W[i] @ D[ref]).T @ D[i]) ** 2) for i in other_states)
        objectives.append(squared_error - eta * alignment)
    return D, objectives
