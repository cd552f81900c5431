"""The two t-SNE maps of a run, and where a new photo lands on them."""

from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from scipy.stats import rankdata
from sklearn.metrics.pairwise import euclidean_distances

from gfdl.analysis import projection
from gfdl.progress import ProgressCallback, ignore_progress, map_in_threads
from gfdl.runs.map_scores import compute_map_scores
from gfdl.runs.run import Run


class MapCoordinates(NamedTuple):
    """Arrays of shape (n_photos, 2): t-SNE of the raw features, and of the out-of-fold scores."""

    raw: np.ndarray
    gfdl: np.ndarray


class RunMaps:
    """The maps of `run`. They are computed on first use, unless `cached_coordinates` are given."""

    def __init__(self, run: Run, cached_coordinates: MapCoordinates | None = None) -> None:
        self._run = run
        self.cached_coordinates = cached_coordinates

    @property
    def coordinates(self) -> MapCoordinates:
        return self.cached_coordinates or self.compute()

    @cached_property
    def knn_accuracies(self) -> list[float]:
        """The cross-validated k-nearest-neighbor accuracy on each map, in percent."""
        states, folds = self._run.photos.table.state, self._run.cv_folds
        return [projection.compute_knn_accuracy(each, states, folds) for each in self.coordinates]

    def compute(
        self, reference: RunMaps | None = None, progress: ProgressCallback = ignore_progress
    ) -> MapCoordinates:
        """Run t-SNE. Its orientation is arbitrary, so it is aligned with any `reference` maps."""
        scores = compute_map_scores(self._run, progress)
        inputs = [self._run.pca_features, projection.center_scores(scores)]
        compute_tsne = partial(projection.compute_tsne, stage="Drawing the maps", progress=progress)
        coordinates = MapCoordinates(*map_in_threads(compute_tsne, inputs))
        self.cached_coordinates = (
            reference._align(coordinates, self._run) if reference else coordinates
        )
        return self.cached_coordinates

    def locate(self, features: np.ndarray) -> list[np.ndarray]:
        """Return the point on each map of a new photo with `features` of shape (n_features,)."""
        feature_similarity = self.compute_similarity(features)
        similarities = [feature_similarity, -self._rank_by_scores(features, feature_similarity)]
        return list(
            map(projection.interpolate_coordinates, self.coordinates, similarities, strict=True)
        )

    def compute_similarity(self, features: np.ndarray) -> np.ndarray:
        """Return each photo's centered cosine with `features` of shape (n_features,)."""
        center, norms = self._center_and_norms
        query = (features - center).astype(np.float32)
        products = self._run.features @ query - center @ query
        return products / (norms * np.linalg.norm(query) + 1e-12)

    def _rank_by_scores(self, features: np.ndarray, feature_similarity: np.ndarray) -> np.ndarray:
        """Return each photo's rank as a neighbor of `features` (n_features,) on the GF-DL map.

        The final model's scores are inflated for an object that it has seen, so the rank by scores
        is multiplied by the rank by `feature_similarity` (n_photos,). Photos with another
        top-scoring state rank last.
        """
        new_scores = projection.center_scores(self._run.predictor.estimator.transform([features]))
        scores = projection.center_scores(self._run.out_of_fold.scores)
        score_ranks = rankdata(np.linalg.norm(scores - new_scores, axis=1))
        rank_products = score_ranks * rankdata(-feature_similarity)
        has_other_state = scores.argmax(axis=1) != new_scores.argmax()
        return rank_products + has_other_state * rank_products.max()

    def _align(self, coordinates: MapCoordinates, run: Run) -> MapCoordinates:
        """Rotate the `coordinates` of another `run` to match these maps on their common photos."""
        ids = self._run.photos.ids
        _, rows, reference_rows = np.intersect1d(run.photos.ids, ids, return_indices=True)
        if len(rows) <= 2:
            return coordinates
        return MapCoordinates._make(
            projection.align_coordinates(points, rows, reference[reference_rows])
            for points, reference in zip(coordinates, self.coordinates, strict=True)
        )

    @cached_property
    def _center_and_norms(self) -> tuple[np.ndarray, np.ndarray]:
        center = self._run.features.mean(axis=0)
        return center, euclidean_distances(self._run.features, [center])[:, 0]
