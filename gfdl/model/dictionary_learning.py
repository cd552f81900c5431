"""Two solvers that learn one dictionary per state, by alternating OMP with atom updates.

Each is an infinite iterator. After every iteration it yields a function that returns the
dictionaries, each of shape (n_features, n_atoms) with unit columns, and the objective. A state
gets no more atoms than the rank of its samples.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from gfdl.grassmann import Geodesic, orthonormalize
from gfdl.model.sparse_coding import compute_omp_codes
from gfdl.model.subspaces import BackProjection, compute_principal_directions, project_to_row_space

MAX_COHERENCE = 0.95
_MIN_USAGE_FRACTION = 1e-20  # Of the codes' total energy. An atom below it is not updated.

type Iterations = Iterator[tuple[Callable[[], list[np.ndarray]], float]]
# (X̂·a, ‖a‖², all atoms as rows, the index of the atom to update) -> the unnormalized atom
type AtomUpdateRule = Callable[[np.ndarray, float, np.ndarray, int], np.ndarray]


def iterate_paper_updates(
    state_samples: list[np.ndarray], n_atoms: int, n_nonzero: int, eta: float, reference: int
) -> Iterations:
    """Iterate Algorithm 1 of the paper, whose objective is Eq. 3.

    `state_samples` has an array of shape (n_samples, n_features) per state, and `reference` is the
    index of the reference state. Dictionaries have at most `n_atoms` atoms, and codes at most
    `n_nonzero` entries. `eta` weights the geodesic term.
    """
    dictionaries = [compute_principal_directions(X, n_atoms)[0] for X in state_samples]
    other_states = [state for state in range(len(state_samples)) if state != reference]
    while True:
        codes = [
            compute_omp_codes(X, atoms, n_nonzero)
            for X, atoms in zip(state_samples, dictionaries, strict=True)
        ]
        geodesics = {
            state: Geodesic(dictionaries[reference], dictionaries[state]) for state in other_states
        }
        dictionaries = dictionaries.copy()

        transported_atoms = np.vstack(
            [geodesics[state].transport(dictionaries[state].T, -1) for state in other_states]
        )
        update_rule = _make_stationary_point_rule(transported_atoms, eta)
        dictionaries[reference], objective = _update_atoms(
            state_samples[reference], dictionaries[reference], codes[reference], update_rule
        )
        for state in other_states:
            transported_atoms = geodesics[state].transport(dictionaries[reference].T, 1)
            update_rule = _make_stationary_point_rule(transported_atoms, eta)
            dictionaries[state], squared_error = _update_atoms(
                state_samples[state], dictionaries[state], codes[state], update_rule
            )
            alignment = np.sum((transported_atoms @ dictionaries[state]) ** 2)
            objective += squared_error - eta * alignment
        yield dictionaries.copy, float(objective)


def iterate_stable_updates(
    state_samples: list[np.ndarray], n_atoms: int, n_nonzero: int, eta: float
) -> Iterations:
    """Iterate Algorithm 1 with the geodesic term on orthonormal bases, so atoms cannot collapse.

    `state_samples`, `n_atoms`, `n_nonzero` and `eta` are as in `iterate_paper_updates`.

    For any reference state, W maps the reference's span onto the span P of a state's dictionary.
    The term is then η·‖D − PPᵀD‖², a proximal penalty on the manifold, and W is not formed.
    """
    # A state's atoms remain in the row space of its samples, so they are learned in that space.
    reduced_samples, back_projections = zip(*map(project_to_row_space, state_samples), strict=True)
    dictionaries = [np.eye(X.shape[1], min(n_atoms, X.shape[1])) for X in reduced_samples]
    while True:
        dictionaries = dictionaries.copy()
        objective = 0.0
        for state, X in enumerate(reduced_samples):
            basis = orthonormalize(dictionaries[state])
            codes = compute_omp_codes(X, dictionaries[state], n_nonzero)
            update_rule = _make_descent_rule(basis, eta)
            atoms, squared_error = _update_atoms(X, dictionaries[state], codes, update_rule)
            proximal_penalty = atoms.shape[1] - np.sum((basis.T @ atoms) ** 2)
            objective += squared_error + eta * proximal_penalty
            dictionaries[state] = atoms
        yield partial(_map_to_feature_space, back_projections, dictionaries), float(objective)


def _map_to_feature_space(
    back_projections: Sequence[BackProjection], dictionaries: list[np.ndarray]
) -> list[np.ndarray]:
    return [
        project_back(atoms)
        for project_back, atoms in zip(back_projections, dictionaries, strict=True)
    ]


def _make_stationary_point_rule(transported_atoms: np.ndarray, eta: float) -> AtomUpdateRule:
    """Return Eqs. 9 and 10, (‖a‖² − η·MᵀM)⁻¹·X̂·a, where M is `transported_atoms`.

    The inverse is applied in the eigenbasis of MᵀM.
    """
    eigenvectors, eigenvalues = compute_principal_directions(transported_atoms)

    def update_atom(
        target: np.ndarray, code_energy: float, atom_rows: np.ndarray, index: int
    ) -> np.ndarray:
        corrections = 1 / (code_energy - eta * eigenvalues) - 1 / code_energy
        return target / code_energy + eigenvectors @ (corrections * (target @ eigenvectors))

    return update_atom


def _make_descent_rule(basis: np.ndarray, eta: float) -> AtomUpdateRule:
    """Return a majorization-minimization step on the unit sphere: monotone, with no inverse.

    A step that would raise the coherence above MAX_COHERENCE is rejected.
    """

    def update_atom(
        target: np.ndarray, code_energy: float, atom_rows: np.ndarray, index: int
    ) -> np.ndarray:
        atom = target + basis @ (eta * (atom_rows[index] @ basis))
        atom /= math.sqrt(atom @ atom)
        cosines = atom_rows @ atom
        cosines[index] = 0
        return atom_rows[index] if abs(cosines).max() > MAX_COHERENCE else atom

    return update_atom


def _update_atoms(
    X: np.ndarray, atoms: np.ndarray, codes: np.ndarray, update_rule: AtomUpdateRule
) -> tuple[np.ndarray, float]:
    """Update each used atom in turn. Return the atoms, and ‖X − DA‖² with the rescaled codes."""
    atom_rows = atoms.T.copy()
    code_gram = codes.T @ codes
    correlations = codes.T @ X
    is_used = code_gram.diagonal() > _MIN_USAGE_FRACTION * code_gram.trace()
    for index in np.flatnonzero(is_used).tolist():
        code_energy = code_gram[index, index]
        target = correlations[index] - code_gram[index] @ atom_rows + code_energy * atom_rows[index]
        atom = update_rule(target, code_energy, atom_rows, index)
        norm = math.sqrt(atom @ atom)
        atom_rows[index] = atom / norm
        code_gram[index] *= norm
        code_gram[:, index] *= norm
        correlations[index] *= norm
    cross_term = np.vdot(correlations, atom_rows)
    reconstruction_energy = np.vdot(code_gram, atom_rows @ atom_rows.T)
    return atom_rows.T, np.vdot(X, X) - 2 * cross_term + reconstruction_energy
