"""The base class of GF-DL and its baselines."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data


class StateClassifier(ClassifierMixin, TransformerMixin, BaseEstimator):
    """A classifier that scores each state for a sample, and predicts the top-scoring one."""

    _accepted_dtypes: Any = np.float64

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Return the scores of `X` (n_samples, n_features), of shape (n_samples, n_states).

        A higher score means a better fit.
        """
        return self._compute_scores(self._validate_samples(X))

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return the top-scoring state of each row of `X` (n_samples, n_features)."""
        scores = self._compute_scores(self._validate_samples(X))
        return self.classes_[scores.argmax(axis=1)]

    def _compute_scores(self, X: np.ndarray) -> np.ndarray:
        """Return the scores of the validated `X`, of shape (n_samples, n_states)."""
        raise NotImplementedError

    def _validate_samples(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        return validate_data(self, X, dtype=self._accepted_dtypes, reset=False)

    def _split_by_state(self, X: ArrayLike, y: ArrayLike) -> list[np.ndarray]:
        """Validate `X` and `y`, set `classes_`, and return the samples of each state."""
        samples, labels = validate_data(self, X, y, dtype=self._accepted_dtypes)
        check_classification_targets(labels)
        self.classes_, class_indices = np.unique(labels, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError(f"y must have at least 2 states; got 1 class, {self.classes_[0]}.")
        return [samples[class_indices == index] for index in range(len(self.classes_))]

    def _get_class_index(self, state: Any) -> int:
        states = self.classes_.tolist()
        if state not in states:
            raise ValueError(f"state must be one of {states}; got {state!r}.")
        return states.index(state)
