"""Out-of-fold geodesic positions between any states, without retaining the fold models."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from gfdl.grassmann import SEGMENT_POWER, PiecewiseGeodesic
from gfdl.model.estimator import GFDL


class FoldProjection(NamedTuple):
    """One fold's test samples and its model's subspaces, projected onto the span of the subspaces.

    Every geodesic between the states lies in that span, so t* is the same as in the full space.
    """

    rows: np.ndarray  # (n_samples,): the row indices of the test samples.
    points: np.ndarray  # (n_samples, n_coordinates)
    subspaces: np.ndarray  # (n_states, n_coordinates, n_dimensions)

    @classmethod
    def from_estimator(
        cls, estimator: GFDL, rows: np.ndarray, prepared_samples: np.ndarray
    ) -> Self:
        """Project the test samples at `rows` (n_samples,) with the fitted `estimator`.

        `prepared_samples` is their `estimator.prepare`, of shape (n_samples, n_prepared_features).
        """
        bases = estimator.leading_
        joint_basis, coordinates = np.linalg.qr(np.hstack(bases).astype(np.float32))
        subspaces = np.stack(np.split(coordinates, len(bases), axis=1))
        points = prepared_samples.astype(np.float32, copy=False) @ joint_basis
        return cls(rows, points, subspaces)

    def build_geodesic(
        self, class_indices: Sequence[int], segment_power: float = SEGMENT_POWER
    ) -> PiecewiseGeodesic:
        """Return the geodesic, with `segment_power`, through the states at `class_indices`."""
        bases = [self.subspaces[index] for index in class_indices]
        return PiecewiseGeodesic(bases, segment_power)


def compute_positions(
    fold_projections: Sequence[FoldProjection], class_indices: Sequence[int], segment_power: float
) -> np.ndarray:
    """Return each sample's out-of-fold t*, of shape (n_samples,).

    The rows of `fold_projections` must partition the samples. `class_indices` and `segment_power`
    are as in `FoldProjection.build_geodesic`.
    """
    n_samples = sum(len(projection.rows) for projection in fold_projections)
    positions = np.empty(n_samples)
    for projection in fold_projections:
        geodesic = projection.build_geodesic(class_indices, segment_power)
        positions[projection.rows] = geodesic.position(projection.points)
    return positions
