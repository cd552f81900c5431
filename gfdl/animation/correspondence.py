"""Dense correspondence between two objects, by entropic optimal transport of patch features."""

from typing import NamedTuple

import cv2
import numpy as np
from sklearn.preprocessing import normalize

from gfdl.animation.segmentation import MASK_THRESHOLD, SegmentedImage, compute_distance_transform

_MAX_POINT_COUNT = 500  # Approximate, per object.
_FEATURE_CENTERING = 0.8  # Fraction of the object's mean feature vector that is subtracted.
_DEPTH_OFFSET = 0.1  # Mask pixels, added so that every mass is positive.
_FULL_MASS_QUANTILE = 0.8  # Points deeper than this quantile of depth have mass 1.
_SPATIAL_COST = 0.35  # Cosine distance per squared object radius.
_ENTROPY_REGULARIZATION = 0.04  # Cosine distance.
_MIN_KERNEL_VALUE = 1e-100  # Prevents division by zero in the Sinkhorn iterations.
_SINKHORN_ITERATION_COUNT = 40
_MEAN_PRIOR_WEIGHT = 1e-3  # Fraction of the peak point density.


class ObjectPoints(NamedTuple):
    """A regular grid of points on an object.

    Attributes:
        coordinates: (x, y) as fractions of the image's sides, shape (n_points, 2).
        features: Unit-norm patch features, shape (n_points, n_features).
        masses: Transport weights in (0, 1], small on thin parts such as stems, shape (n_points,).
        spacing: The grid step, as a fraction of the image's side.
    """

    coordinates: np.ndarray
    features: np.ndarray
    masses: np.ndarray
    spacing: float

    @property
    def center(self) -> np.ndarray:
        """The mean of `coordinates`, shape (2,)."""
        return self.coordinates.mean(axis=0)

    @property
    def radius(self) -> float:
        """The root mean square distance from `center`, plus half of `spacing`."""
        return float(np.sqrt(self.coordinates.var(axis=0).sum())) + self.spacing / 2


def sample_object_points(image: SegmentedImage) -> ObjectPoints:
    """Return a grid of at least one point on the object of `image`."""
    mask = image.mask > MASK_THRESHOLD
    stride = int(np.ceil(np.sqrt(mask.sum() / _MAX_POINT_COUNT)))
    grid_mask = mask[::stride, ::stride]
    rows, columns = np.nonzero(grid_mask) if grid_mask.any() else ([0], [0])
    pixel_centers = np.column_stack([columns, rows]) * stride + 0.5
    coordinates = (pixel_centers / len(mask)).astype(np.float32)
    features = sample_bilinear(image.patches, coordinates)
    # The mean encodes mostly the state, so centered features identify a part in any state.
    features = normalize(features - _FEATURE_CENTERING * features.mean(axis=0))
    depth_map = compute_distance_transform(np.pad(mask, 1))[1:-1, 1:-1]
    depths = depth_map[::stride, ::stride][rows, columns] + _DEPTH_OFFSET
    masses = np.minimum(depths / np.quantile(depths, _FULL_MASS_QUANTILE), 1)
    return ObjectPoints(coordinates, features, masses, spacing=stride / len(mask))


def compute_transport_plan(source: ObjectPoints, target: ObjectPoints) -> np.ndarray:
    """Return the Sinkhorn plan from `source` to `target`, with each row normalized to sum to 1.

    The shape is (n_source_points, n_target_points). Optimal transport covers all of `target`,
    whereas nearest neighbors would concentrate on its least changed part.
    """
    source_offsets = (source.coordinates - source.center) / source.radius
    target_offsets = (target.coordinates - target.center) / target.radius
    squared_distances = np.sum((source_offsets[:, None] - target_offsets) ** 2, axis=2)
    costs = 1 - source.features @ target.features.T + _SPATIAL_COST * squared_distances
    relative_costs = (costs - costs.min(axis=1, keepdims=True)).astype(float)
    kernel = np.exp(-relative_costs / _ENTROPY_REGULARIZATION) + _MIN_KERNEL_VALUE
    column_scales = np.ones(len(target_offsets))
    for _ in range(_SINKHORN_ITERATION_COUNT):
        row_scales = source.masses / (kernel @ column_scales)
        column_scales = target.masses / (row_scales @ kernel)
    plan = kernel * column_scales
    return (plan / plan.sum(axis=1, keepdims=True)).astype(np.float32)


def sample_bilinear(field: np.ndarray, coordinates: np.ndarray) -> np.ndarray:
    """Return the bilinear samples of `field` at `coordinates`, shape (n_points, n_channels).

    `field` has shape (height, width, n_channels). `coordinates` has shape (n_points, 2) and holds
    (x, y) in [0, 1].
    """
    field_size = np.array(field.shape[1::-1])
    pixel_coordinates = np.clip(coordinates * field_size - 0.5, 0, field_size - 1)
    left, top = np.floor(pixel_coordinates).astype(int).T
    right, bottom = np.ceil(pixel_coordinates).astype(int).T
    x_weights, y_weights = (pixel_coordinates % 1).astype(np.float32).T[..., None]
    top_values = field[top, left] * (1 - x_weights) + field[top, right] * x_weights
    bottom_values = field[bottom, left] * (1 - x_weights) + field[bottom, right] * x_weights
    return top_values * (1 - y_weights) + bottom_values * y_weights


def interpolate_field(
    coordinates: np.ndarray,
    values: np.ndarray,
    sigma: float,
    size: int,
    zero_prior_weight: float = 0,
) -> np.ndarray:
    """Return the Gaussian kernel regression of `values` on a grid, shape (size, size, n_channels).

    `coordinates` (n_points, 2) and the kernel's `sigma` are fractions of the grid's side, and
    `values` has shape (n_points, n_channels). Far from all points the field tends to the mean of
    `values`, or to 0 if `zero_prior_weight`, a fraction of the peak point density, is positive.
    """
    sums = np.zeros((size, size, values.shape[1] + 1), np.float32)
    columns, rows = np.clip(coordinates * size, 0, size - 1).astype(int).T
    np.add.at(sums, (rows, columns), np.column_stack([values, np.ones(len(values))]))
    blurred_sums = cv2.GaussianBlur(sums, (0, 0), sigma * size)
    value_sums, densities = blurred_sums[..., :-1], blurred_sums[..., -1:]
    if zero_prior_weight:
        return value_sums / (densities + zero_prior_weight * densities.max())
    prior_density = _MEAN_PRIOR_WEIGHT * densities.max()
    return (value_sums + prior_density * values.mean(axis=0)) / (densities + prior_density)
