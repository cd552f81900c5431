"""The paper's discriminative baselines: one dictionary for all states, with labels in the loss.

Their default weights assume L2-normalized samples.
"""

from functools import partial
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.preprocessing import normalize

from gfdl.model.base import StateClassifier
from gfdl.model.baselines import fit_ksvd
from gfdl.model.sparse_coding import compute_lasso_codes, compute_omp_codes
from gfdl.model.subspaces import compute_principal_directions

_INITIAL_KSVD_ITERATIONS = 2


class LCKSVD(StateClassifier):
    """Label-consistent K-SVD (Jiang, Lin and Davis 2011; their LC-KSVD2).

    Minimizes ‖X − DA‖² + `consistency`·‖Q − TA‖² + `classification`·‖H − WA‖² by `n_rounds`
    iterations of K-SVD on the stacked problem. Q indicates the atoms of each sample's state, and H
    is its one-hot label. Each state has at most `n_atoms` atoms, and a code `n_nonzero` entries.
    """

    def __init__(
        self,
        *,
        n_atoms: int = 20,
        n_nonzero: int = 5,
        consistency: float = 0.001,
        classification: float = 0.01,
        n_rounds: int = 10,
    ) -> None:
        self.n_atoms = n_atoms
        self.n_nonzero = n_nonzero
        self.consistency = consistency
        self.classification = classification
        self.n_rounds = n_rounds

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit `atoms_` and `classifier_` to `X` (n_samples, n_features) and `y` (n_samples,)."""
        state_samples = self._split_by_state(X, y)
        samples, atoms, sample_labels, atom_labels = _initialize_shared_dictionary(
            state_samples, self.n_atoms, self.n_nonzero
        )
        classification_targets = np.sqrt(self.classification) * sample_labels
        consistency_targets = np.sqrt(self.consistency) * sample_labels @ atom_labels.T
        targets = np.hstack([classification_targets, consistency_targets])

        # W and T are initialized by ridge regression of the targets on the codes.
        codes = compute_omp_codes(samples, atoms, self.n_nonzero)
        regularized_gram = codes.T @ codes + np.eye(len(atom_labels))
        ridge_weights = np.linalg.solve(regularized_gram, codes.T @ targets)
        initial_atoms = normalize(np.vstack([atoms, ridge_weights.T]), axis=0)

        stacked_samples = np.hstack([samples, targets])
        stacked_atoms = fit_ksvd(stacked_samples, initial_atoms, self.n_nonzero, self.n_rounds)
        n_features = len(atoms)
        self.atoms_, norms = normalize(stacked_atoms[:n_features], axis=0, return_norm=True)
        self.classifier_ = stacked_atoms[n_features : n_features + len(state_samples)] / norms
        return self

    def _compute_scores(self, X: np.ndarray) -> np.ndarray:
        return compute_omp_codes(X, self.atoms_, self.n_nonzero) @ self.classifier_.T


class FDDL(StateClassifier):
    """Fisher discrimination dictionary learning (Yang, Zhang, Feng and Zhang 2011).

    The loss is a sample's reconstruction error with the whole dictionary and with its state's
    `n_atoms` atoms alone, plus the energy of the other states' contributions. `sparsity` weights
    the L1 penalty on the codes, and `fisher` their Fisher criterion. `n_rounds` is the number of
    iterations. A state's score is minus the sum of its squared residual and `nearness` × the
    squared distance to its mean code, up to a constant per sample.
    """

    def __init__(
        self,
        *,
        n_atoms: int = 20,
        sparsity: float = 0.01,
        fisher: float = 0.01,
        nearness: float = 0.5,
        n_rounds: int = 10,
    ) -> None:
        self.n_atoms = n_atoms
        self.sparsity = sparsity
        self.fisher = fisher
        self.nearness = nearness
        self.n_rounds = n_rounds

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit `atoms_` and `codes_` to `X` (n_samples, n_features) and `y` (n_samples,)."""
        state_samples = self._split_by_state(X, y)
        samples, self.atoms_, sample_labels, self.atom_labels_ = _initialize_shared_dictionary(
            state_samples, self.n_atoms, self.n_atoms
        )
        # Summing the three reconstruction terms gives weight 2 to the within-state blocks.
        code_weights = 1 + sample_labels @ self.atom_labels_.T
        gram_weights = 1 + self.atom_labels_ @ self.atom_labels_.T
        averaging_matrix = normalize(sample_labels.T, norm="l1")

        def compute_gradient(
            gram: np.ndarray, correlations: np.ndarray, codes: np.ndarray
        ) -> np.ndarray:
            state_means = sample_labels @ (averaging_matrix @ codes)
            fisher_gradient = 2 * (codes - state_means) + codes.mean(axis=0)
            return codes @ gram - correlations + self.fisher * fisher_gradient

        codes = np.zeros_like(code_weights)
        for _ in range(self.n_rounds):
            gram = self.atoms_.T @ self.atoms_ * gram_weights
            correlations = samples @ self.atoms_ * code_weights
            gradient = partial(compute_gradient, gram, correlations)
            lipschitz_constant = float(np.linalg.norm(gram, 2)) + 2 * self.fisher
            codes = compute_lasso_codes(gradient, lipschitz_constant, self.sparsity, codes)
            self._update_atoms(codes.T @ codes * gram_weights, (codes * code_weights).T @ samples)
        self.codes_ = codes
        self.mean_codes_ = averaging_matrix @ codes
        return self

    def _update_atoms(self, code_gram: np.ndarray, correlations: np.ndarray) -> None:
        """Update each used column of `atoms_` in place, by block coordinate descent."""
        for index in np.flatnonzero(code_gram.diagonal()):
            atom = self.atoms_[:, index]
            atom += (correlations[index] - self.atoms_ @ code_gram[index]) / code_gram[index, index]
            atom /= np.linalg.norm(atom)

    def _compute_scores(self, X: np.ndarray) -> np.ndarray:
        gram = self.atoms_.T @ self.atoms_
        correlations = X @ self.atoms_

        def compute_gradient(codes: np.ndarray) -> np.ndarray:
            return codes @ gram - correlations

        lipschitz_constant = float(np.linalg.norm(gram, 2))
        initial_codes = np.zeros_like(correlations)
        codes = compute_lasso_codes(
            compute_gradient, lipschitz_constant, self.sparsity, initial_codes
        )
        within_state_gram = gram * (self.atom_labels_ @ self.atom_labels_.T)
        atom_energies = codes * (2 * correlations - codes @ within_state_gram)
        explained_energies = atom_energies @ self.atom_labels_
        proximities = 2 * codes @ self.mean_codes_.T - np.sum(self.mean_codes_**2, axis=1)
        return explained_energies + self.nearness * proximities


def _initialize_shared_dictionary(
    state_samples: list[np.ndarray], n_atoms: int, n_nonzero: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Return the stacked samples, the initial atoms, and the one-hot states of both."""
    dictionaries = []
    for X in state_samples:
        initial_atoms, _ = compute_principal_directions(X, n_atoms)
        dictionaries.append(fit_ksvd(X, initial_atoms, n_nonzero, _INITIAL_KSVD_ITERATIONS))
    one_hot = np.eye(len(state_samples))
    sample_labels = np.repeat(one_hot, [len(X) for X in state_samples], axis=0)
    atom_labels = np.repeat(one_hot, [atoms.shape[1] for atoms in dictionaries], axis=0)
    return np.vstack(state_samples), np.hstack(dictionaries), sample_labels, atom_labels
