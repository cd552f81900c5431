"""Ridge regression from an object's patches to its stage, and the resulting heatmap."""

from collections.abc import Sequence

import cv2
import numpy as np
from sklearn.linear_model import Ridge

from gfdl.animation.segmentation import SegmentedImage, blur_weighted, resize_field

_COLOR_WEIGHT = 0.5  # Of RGB in [0, 1], relative to unit-norm patch features.
# The penalty is proportional to the image count. The sample weights of each image sum to 1.
_RIDGE_PENALTY = 0.02  # For _REFERENCE_IMAGE_COUNT images.
_REFERENCE_IMAGE_COUNT = 30
_SMOOTHING_SIGMA = 0.7  # Patches.
_BACKGROUND_WEIGHT = 1e-4  # In smoothing, relative to a patch inside the object.
_OVERLAY_OPACITY = 0.6


def fit_patch_regression(images: Sequence[SegmentedImage], stages: Sequence[float]) -> Ridge:
    """Fit a regression from the object patches of each of `images` to its entry in `stages`."""
    samples, targets, sample_weights = [], [], []
    for image, stage in zip(images, stages, strict=True):
        coverage = resize_field(image.mask, image.patches.shape).ravel()
        is_object = coverage >= coverage.max() / 2
        patch_count = is_object.sum()
        samples.append(_build_patch_descriptors(image)[is_object])
        targets += [stage] * patch_count
        sample_weights += [1 / patch_count] * patch_count
    penalty = _RIDGE_PENALTY * len(images) / _REFERENCE_IMAGE_COUNT
    return Ridge(penalty).fit(np.vstack(samples), targets, sample_weights)


def predict_heatmap(image: SegmentedImage, regression: Ridge) -> np.ndarray:
    """Return the stage in [0, 1] that `regression` predicts for `image`, shape (height, width)."""
    grid_shape = image.patches.shape[:2]
    predictions = regression.predict(_build_patch_descriptors(image))
    stages = predictions.reshape(*grid_shape, 1).astype(np.float32)
    weights = resize_field(image.mask, grid_shape) ** 2 + _BACKGROUND_WEIGHT
    smoothed_stages = blur_weighted(stages, weights, _SMOOTHING_SIGMA)[..., 0]
    return resize_field(smoothed_stages, image.pixels.shape).clip(0, 1)


def overlay_heatmap(image: SegmentedImage, heatmap: np.ndarray) -> np.ndarray:
    """Return uint8 pixels (height, width, 3) of `image`, with its object colored by `heatmap`.

    `heatmap` has shape (height, width), and maps from purple at 0 to yellow at 1.
    """
    bgr_colors = cv2.applyColorMap((255 * heatmap).astype(np.uint8), cv2.COLORMAP_PLASMA)
    grayscale = image.pixels.mean(axis=2, keepdims=True)
    overlay = _OVERLAY_OPACITY * bgr_colors[..., ::-1] + (1 - _OVERLAY_OPACITY) * grayscale
    alpha = image.compute_alpha()[..., None]
    return (image.pixels + alpha * (overlay - image.pixels)).astype(np.uint8)


def _build_patch_descriptors(image: SegmentedImage) -> np.ndarray:
    """Return each patch's features and mean color, shape (n_patches, n_features + 3)."""
    colors = resize_field(image.pixels, image.patches.shape).astype(np.float32) / 255
    descriptors = np.dstack([image.patches, _COLOR_WEIGHT * colors])
    return descriptors.reshape(-1, descriptors.shape[2])
