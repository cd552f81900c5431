"""Initial object scores from patch tokens, without labels: by salience, change or example.

Tokens have unit length. A grid of them has shape (size, size, n_channels). Scores are about 1 on
the object and 0 on the background.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from gfdl.features.object_model import normalize_vectors

_SALIENCE_ITERATIONS = 4
_MIN_TOKEN_CHANGE = 0.12  # 1 − cosine. Light and camera shake give less.
_LOCAL_CHANGE_RATIO = 5  # The least ratio of peak to median change in a local change.
_PEAK_PATCH_COUNT = 3


class SeriesChange(NamedTuple):
    """The typical token grids at the start and at the end of each of some series."""

    endpoints: np.ndarray  # (2, n_series, size, size, n_channels)

    @classmethod
    def measure(cls, series_tokens: Sequence[np.ndarray]) -> Self:
        """`series_tokens` has one array of grids per series, in order of time."""
        endpoints = np.stack([compute_endpoints(tokens) for tokens in series_tokens], axis=1)
        return cls(normalize_vectors(endpoints))

    @property
    def distances(self) -> np.ndarray:
        """1 − cosine from start to end, shape (n_series, size, size)."""
        return 1 - np.sum(self.endpoints[0] * self.endpoints[1], axis=-1)

    @property
    def peak_distance(self) -> float:
        """The distance of the patches that change most, in the series that changes most."""
        return compute_interior_peak(self.distances)

    @property
    def is_significant(self) -> bool:
        """Whether some content changes by more than light and camera shake explain."""
        return self.peak_distance > _MIN_TOKEN_CHANGE

    @property
    def is_local(self) -> bool:
        """Whether a part of the frame changes while most of it stays the same."""
        median_distance = float(np.median(self.distances))
        return self.is_significant and self.peak_distance > _LOCAL_CHANGE_RATIO * median_distance

    @property
    def is_changing(self) -> np.ndarray:
        """The mask of the patches that change most, shape (n_series, size, size)."""
        return self.distances > (self.peak_distance + np.median(self.distances)) / 2

    def is_of_salient_object(self) -> bool:
        """Return whether the change lies in a salient thing that changes as a whole.

        That holds for mold on a ripening fruit, but not for sprouts in a dish.
        """
        scores = np.array([[score_salience(grid) for grid in end] for end in self.endpoints])
        is_salient = (scores > 0.5).all(axis=0)
        if is_salient[self.is_changing].mean() <= 0.5:
            return False
        return bool(np.median(self.distances[is_salient]) > _MIN_TOKEN_CHANGE)

    def compute_prototype(self) -> np.ndarray:
        """Return the mean token of what changes.

        A changing patch shows the object at one end, and may show background at the other. The
        object is at the end that is less like the patches that do not change.
        """
        is_changing = self.is_changing
        static_tokens = np.concatenate(self.endpoints[:, ~is_changing])
        candidates = self.endpoints[:, is_changing]
        static_similarity = np.quantile(candidates @ static_tokens.T, 0.75, axis=-1)
        ends = static_similarity.argmin(axis=0)
        return normalize_vectors(candidates[ends, np.arange(len(ends))].mean(axis=0))


def compute_endpoints(frames: np.ndarray) -> np.ndarray:
    """Return the medians of the first and last quarter of `frames`, stacked on axis 0."""
    count = max(len(frames) // 4, 1)
    return np.stack([np.median(frames[:count], axis=0), np.median(frames[-count:], axis=0)])


def compute_interior_peak(grids: np.ndarray) -> float:
    """Return the mean of the largest values in one of `grids` (n_grids, size, size).

    The border is left out, since things outside the frame reach into it.
    """
    interior = grids[:, 1:-1, 1:-1].reshape(len(grids), -1)
    return float(np.sort(interior, axis=1)[:, -_PEAK_PATCH_COUNT:].mean(axis=1).max())


def score_salience(tokens: np.ndarray) -> np.ndarray:
    """Score one grid of `tokens` by two-means, initialized by dissimilarity to its border."""
    size = len(tokens)
    border_similarities = tokens @ get_border(tokens).T
    scores = 1 - np.sort(border_similarities, axis=-1)[..., -size:].mean(axis=-1)
    is_object = scores >= np.quantile(scores, [0.1, 0.995]).mean()
    for _ in range(_SALIENCE_ITERATIONS):
        scores = _project_between_means(tokens, is_object)
        is_object = scores > 0.5
    return scores


def score_by_prototype(tokens: np.ndarray, prototype: np.ndarray) -> np.ndarray:
    """Score `tokens` (..., n_channels) jointly by their similarity to the token `prototype`."""
    similarities = tokens @ prototype
    is_object = similarities >= np.quantile(similarities, [0.5, 0.995]).mean()
    return _project_between_means(tokens, is_object)


def compute_point_prototype(tokens: np.ndarray, x: float, y: float) -> np.ndarray:
    """Return the mean token of the thing at the fractions `x` and `y` of one grid of `tokens`."""
    size = len(tokens)
    row, column = (min(int(fraction * size), size - 1) for fraction in (y, x))
    similarities = tokens @ tokens[row, column]
    is_similar = similarities >= (similarities.max() + np.median(similarities)) / 2
    return normalize_vectors(tokens[is_similar].mean(axis=0))


def compute_border_coverage(scores: np.ndarray) -> np.ndarray:
    """Return the fraction of border patches on the object, for `scores` (n_grids, size, size)."""
    return np.array([np.mean(get_border(grid) > 0.5) for grid in scores])


def get_border(grid: np.ndarray) -> np.ndarray:
    """Return the cells on the border of `grid` (size, size, ...), along one axis."""
    return np.concatenate([grid[0], grid[-1], grid[1:-1, 0], grid[1:-1, -1]])


def _project_between_means(tokens: np.ndarray, is_object: np.ndarray) -> np.ndarray:
    """Project `tokens` on the line from the background's mean (0) to the object's mean (1)."""
    if is_object.all() or not is_object.any():
        return np.ones(is_object.shape, np.float32)
    background_mean = tokens[~is_object].mean(axis=0)
    direction = tokens[is_object].mean(axis=0) - background_mean
    return (tokens - background_mean) @ direction / (direction @ direction)
