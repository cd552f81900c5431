"""The model of a run's kind of object: a patch detector and a nuisance projection."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

FOCUS_OPTIONS = ("auto", "object", "photo")
# Part of feature keys. Increment it with any change to what an ObjectModel's arrays compute.
POOLING_VERSION = 1
BACKGROUND_FEATURE_COUNT = 20  # 4 corners × 5 statistics.

_KERNEL_SHARPNESS = 5  # The kernel is exp(_KERNEL_SHARPNESS · (cosine − 1)).
_CENTERS_PER_CLASS = 32
_RIDGE_PENALTY = 0.01  # Relative to the mean diagonal of the Gram matrix.
_NUISANCE_STRENGTH = 5
_PEAK_PATCH_COUNT = 2
_MIN_PEAK_SCORE = 0.2  # Below it, scores are not scaled up to 1: the image may have no object.
_STORED_FIELDS = {
    "object_centers": "centers",
    "object_coefficients": "coefficients",
    "object_nuisance": "nuisance_factors",
}


class ObjectPoint(NamedTuple):
    """A point on the object in the photo `photo_id`, as fractions of its width and height."""

    photo_id: int
    x: float
    y: float


@dataclass(frozen=True, eq=False)
class ObjectModel:
    """Kernel regression from a patch token to the fraction of the patch that the object covers.

    The kernel is local, so a token unlike every center scores 0, whatever it shows.

    Attributes:
        centers: Unit tokens of object and background, shape (n_centers, n_channels).
        coefficients: The regression weight of each center.
        nuisance_factors: F of shape (rank, n_features). Features x become x − FᵀFx, which shrinks
            the directions in which background, pose and compression move them.
    """

    centers: np.ndarray
    coefficients: np.ndarray
    nuisance_factors: np.ndarray

    @classmethod
    def fit(cls, tokens: np.ndarray, coverage: np.ndarray) -> Self:
        """Fit unit `tokens` (n_patches, n_channels) to `coverage` in [0, 1], with no projection."""
        is_object = coverage > 0.5
        centers = np.vstack([_cluster_tokens(tokens[rows]) for rows in (is_object, ~is_object)])
        kernel = _evaluate_kernel(tokens, centers).astype(float)
        gram = kernel.T @ kernel
        gram += _RIDGE_PENALTY * gram.diagonal().mean() * np.eye(len(gram))
        coefficients = np.linalg.solve(gram, kernel.T @ coverage)
        return cls(centers, coefficients.astype(np.float32), np.empty((0, 0), np.float32))

    def fit_nuisance(self, differences: np.ndarray) -> Self:
        """Return a copy that whitens `differences` (n_pairs, n_features) of nuisance pairs."""
        _, singular_values, directions = np.linalg.svd(differences, full_matrices=False)
        energies = singular_values**2
        gains = (1 + _NUISANCE_STRENGTH * energies / (energies.mean() or 1)) ** -0.5
        factors = np.sqrt(1 - gains)[:, None] * directions
        return type(self)(self.centers, self.coefficients, factors.astype(np.float32))

    def score_tokens(self, tokens: np.ndarray) -> np.ndarray:
        """Map unit `tokens` (..., n_channels) to scores: about 1 on the object and 0 elsewhere."""
        return _evaluate_kernel(tokens, self.centers) @ self.coefficients

    @cached_property
    def digest(self) -> str:
        """A hash of the arrays, for cache keys."""
        content = b"".join(array.tobytes() for array in self.to_arrays().values())
        return hashlib.sha256(content).hexdigest()[:16]

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Return the arrays under their keys on disk."""
        return {key: getattr(self, field) for key, field in _STORED_FIELDS.items()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self | None:
        """Invert `to_arrays`. Return None if `arrays` holds no object model."""
        if not any(key in arrays for key in _STORED_FIELDS):
            return None
        return cls(**{field: arrays[key] for key, field in _STORED_FIELDS.items()})


def normalize_scores(scores: np.ndarray) -> np.ndarray:
    """Scale each grid of `scores` (..., size, size) to [0, 1] by its peak; the object is > 0.5.

    An unfamiliar setting lowers all the scores of an image, but keeps their order.
    """
    flat_scores = scores.reshape(*scores.shape[:-2], -1)
    peaks = np.sort(flat_scores, axis=-1)[..., -_PEAK_PATCH_COUNT:].mean(axis=-1)
    peaks = np.maximum(peaks, _MIN_PEAK_SCORE)
    return np.clip(scores / peaks[..., None, None], 0, 1)


def normalize_vectors(vectors: np.ndarray) -> np.ndarray:
    """Return `vectors` at unit length along the last axis."""
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-12)


def _evaluate_kernel(tokens: np.ndarray, centers: np.ndarray) -> np.ndarray:
    return np.exp(_KERNEL_SHARPNESS * (tokens @ centers.T - 1))


def _cluster_tokens(tokens: np.ndarray) -> np.ndarray:
    """Return up to _CENTERS_PER_CLASS unit centers of `tokens`."""
    from sklearn.cluster import KMeans  # Slow to import, and only fitting needs it.

    unique_tokens = np.unique(tokens, axis=0)
    if len(unique_tokens) <= _CENTERS_PER_CLASS:
        return unique_tokens
    clustering = KMeans(_CENTERS_PER_CLASS, n_init=1, max_iter=10, random_state=0)
    return normalize_vectors(clustering.fit(unique_tokens).cluster_centers_)
