"""GF-DL with one component removed, and baselines with GF-DL's components added."""

from typing import Any, Self, override

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.decomposition import PCA
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import LinearSVC

from gfdl.model.baselines import PCASubspaces, make_linear_svm
from gfdl.model.estimator import GFDL
from gfdl.model.subspaces import compute_usage_weighting
from gfdl.model.whitening import Whitening

_TOKEN_FEATURE_COUNT = 384  # The object's mean token, or a scene's class token.


class GFDLWithoutWhitening(GFDL):
    """GF-DL with a whitening strength of 0."""

    @override
    def _fit_whitening(self, state_samples: list[np.ndarray]) -> Whitening:
        return Whitening.fit(state_samples, strength=0)


class GFDLWithoutBias(GFDL):
    """GF-DL with a bias coordinate of 0, so with linear instead of affine subspaces."""

    @override
    def _fit_whitening(self, state_samples: list[np.ndarray]) -> Whitening:
        return Whitening.fit(state_samples)._replace(bias_coordinate=0)


class GFDLWithoutWeighting(GFDL):
    """GF-DL with unweighted reconstruction scores."""

    @override
    def _fit_weightings(self, state_samples: list[np.ndarray]) -> list[np.ndarray]:
        return []


class GFDLWithoutClassOffsets(GFDL):
    """GF-DL without the score offsets of small states."""

    @override
    def _fit_class_offsets(self, state_samples: list[np.ndarray]) -> np.ndarray:
        return np.zeros(len(state_samples))


class WhiteningTransformer(TransformerMixin, BaseEstimator):
    """GF-DL's whitening as a pipeline step."""

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        """Fit `whitening_` to `X` (n_samples, n_features) and the states `y` (n_samples,)."""
        state_samples = [X[y == state].astype(float) for state in np.unique(y)]
        self.whitening_ = Whitening.fit(state_samples)
        return self

    def transform(self, X: np.ndarray) -> np.ndarray:
        """Return the whitened `X`, of shape (n_samples, n_features + 1)."""
        return next(self.whitening_([X.astype(float)]))


class WeightedPCA(PCASubspaces):
    """PCA subspaces with GF-DL's weighting of directions."""

    @override
    def fit(self, X: Any, y: Any) -> Self:
        """Fit `bases_` and `weightings_` to `X` (n_samples, n_features) and `y` (n_samples,)."""
        super().fit(X, y)
        state_samples = self._split_by_state(X, y)
        weightings = map(compute_usage_weighting, state_samples, self.bases_, strict=True)
        self.weightings_ = list(weightings)
        return self

    @override
    def _compute_scores(self, X: np.ndarray) -> np.ndarray:
        energies = [
            np.sum((X @ basis @ weighting) ** 2, axis=1)
            for basis, weighting in zip(self.bases_, self.weightings_, strict=True)
        ]
        return np.column_stack(energies)


def keep_first_token(estimator: BaseEstimator) -> Pipeline:
    """Return a pipeline that passes `estimator` no texture, color or size."""
    selector = FunctionTransformer(lambda X: X[:, :_TOKEN_FEATURE_COUNT])
    return make_pipeline(selector, estimator)


def make_whitened_svm() -> Pipeline:
    """Return an unfitted linear SVM on whitened features."""
    return make_pipeline(WhiteningTransformer(), LinearSVC(random_state=0))


def make_grid_search(pipeline: Pipeline) -> GridSearchCV:
    """Return a 3-fold grid search over the C of the LinearSVC in `pipeline`."""
    parameter_grid = {"linearsvc__C": [0.1, 0.3, 1, 3, 10, 30]}
    return GridSearchCV(pipeline, parameter_grid, cv=3, scoring="balanced_accuracy")


STRONGER_BASELINES = {
    "SVM, C tuned by inner folds": make_grid_search(make_linear_svm()),
    "SVM, whitened": make_whitened_svm(),
    "SVM, whitened and tuned": make_grid_search(make_whitened_svm()),
    "PCA, whitened and weighted": make_pipeline(WhiteningTransformer(), WeightedPCA()),
}
ABLATIONS = {
    "GF-DL": GFDL(),
    "on one output token alone": keep_first_token(GFDL()),
    "without whitening": GFDLWithoutWhitening(),
    "without the constant coordinate": GFDLWithoutBias(),
    "without the weighted fit": GFDLWithoutWeighting(),
    "on 8 principal components": make_pipeline(PCA(8, random_state=0), GFDL()),
    "the same, without the weighted fit": make_pipeline(
        PCA(8, random_state=0), GFDLWithoutWeighting()
    ),
    "with η = 0": GFDL(eta=0),
    "GF-DL (paper), with η = 0": GFDL(variant="paper", eta=0),
    "Linear SVM, on one output token alone": keep_first_token(make_linear_svm()),
}
