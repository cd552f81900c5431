"""Tests whether one small image is a recolored copy of another.

Only the adjustments of a photo editor are fitted, and to the whole image at once. A free color map
would also explain a fruit that ripens before an unchanged background.
"""

import cv2
import numpy as np

_LUMA_WEIGHTS = np.array([0.299, 0.587, 0.114], np.float32)
# The residual that a pixel may have, in levels out of 255, is the sum of a constant and of
# fractions of the local contrast, of the median change, and, near clipping, of its own change.
_BASE_TOLERANCE = 1.0
_CONTRAST_TOLERANCE = 0.04
_CHANGE_TOLERANCE = 0.2
_CLIPPING_TOLERANCE = 0.5
_MAX_MEDIAN_CHANGE = 20  # A larger one, such as another background, earns no more tolerance.
_COMPRESSION_TOLERANCE = 2.5  # Replaces _BASE_TOLERANCE where no recoloring is fitted.
_CHANNEL_RESIDUAL_WEIGHT = 0.3  # Relative to luma, which JPEG preserves better than color.
_CLIPPING_MARGIN = 8  # Levels from 0 and from 255.
_CLIPPED_WEIGHT = 0.001  # Above 0, so that a photo with no other pixels can be fitted.
_RIDGE_PENALTY = 1.0
_NEIGHBORHOOD = np.ones((3, 3), np.uint8)


def is_recoloring(source: np.ndarray, target: np.ndarray) -> bool:
    """Return whether `target` is `source` with another hue, saturation, contrast or brightness.

    Both are aligned uint8 RGB arrays of shape (height, width, 3). The test is not symmetric: gray
    or clipped pixels in `source` cannot explain detail in `target`.
    """
    local_maxima = cv2.dilate(target, _NEIGHBORHOOD)
    local_minima = cv2.erode(target, _NEIGHBORHOOD)
    edge_tolerances = _CONTRAST_TOLERANCE * _reduce_channels(local_maxima - local_minima)
    raw_errors = _compute_errors(source.astype(np.float32), target)
    if (raw_errors <= _COMPRESSION_TOLERANCE + edge_tolerances).all():
        return True

    # A pixel that is white in both images, or black in both, fits any gain.
    is_informative = _reduce_channels(255 - np.minimum(source, target)) >= _CLIPPING_MARGIN
    is_informative &= _reduce_channels(np.maximum(source, target)) >= _CLIPPING_MARGIN
    if not is_informative.any():
        return False
    is_near_clipping = (local_maxima > 255 - _CLIPPING_MARGIN) | (local_minima < _CLIPPING_MARGIN)
    changes = _reduce_channels(cv2.absdiff(source, target))
    median_change = min(float(np.median(changes[is_informative])), _MAX_MEDIAN_CHANGE)
    tolerances = _BASE_TOLERANCE + edge_tolerances + _CHANGE_TOLERANCE * median_change
    tolerances += _CLIPPING_TOLERANCE * changes * _reduce_channels(is_near_clipping)
    fitted = _fit_recoloring(source, target, np.where(is_near_clipping, _CLIPPED_WEIGHT, 1))
    return bool((_compute_errors(fitted, target) <= tolerances)[is_informative].all())


def _compute_errors(predicted: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Return each pixel's error in luma or, if larger, its weighted error in one channel."""
    residuals = target - predicted
    channel_errors = _CHANNEL_RESIDUAL_WEIGHT * _reduce_channels(np.abs(residuals))
    return np.maximum(np.abs(residuals @ _LUMA_WEIGHTS), channel_errors)


def _fit_recoloring(source: np.ndarray, target: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return `source`, recolored to fit `target` by least squares with `weights` of its shape."""
    shifted = _match_hue(source, target, weights)
    # Saturation blends with luma, contrast with a constant, and brightness scales. Some tools
    # shift hue at constant luma, so the luma from before the shift is a term too.
    terms = np.empty((4, *source.shape))
    terms[0] = shifted
    terms[1] = (shifted @ _LUMA_WEIGHTS)[..., None]
    terms[2] = (source @ _LUMA_WEIGHTS)[..., None]
    terms[3] = 128
    terms = terms.reshape(len(terms), -1)
    weighted_terms = terms * weights.ravel()
    gram = weighted_terms @ terms.T + _RIDGE_PENALTY * np.eye(len(terms))
    coefficients = np.linalg.solve(gram, weighted_terms @ target.ravel())
    return (coefficients @ terms).clip(0, 255).reshape(source.shape)


def _match_hue(source: np.ndarray, target: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return `source` with its hue rotated by the weighted circular mean offset to `target`."""
    source_hsv = cv2.cvtColor(source.astype(np.float32), cv2.COLOR_RGB2HSV)
    target_hsv = cv2.cvtColor(target.astype(np.float32), cv2.COLOR_RGB2HSV)
    source_chroma = source_hsv[..., 1] * source_hsv[..., 2]
    target_chroma = target_hsv[..., 1] * target_hsv[..., 2]
    pixel_weights = weights.prod(axis=2) + _CLIPPED_WEIGHT
    hue_weights = source_chroma * target_chroma * pixel_weights
    offsets = np.radians(target_hsv[..., 0] - source_hsv[..., 0])
    shift = np.arctan2(np.vdot(hue_weights, np.sin(offsets)), np.vdot(hue_weights, np.cos(offsets)))
    source_hsv[..., 0] = (source_hsv[..., 0] + np.degrees(shift)) % 360
    return cv2.cvtColor(source_hsv, cv2.COLOR_HSV2RGB)


def _reduce_channels(pixels: np.ndarray) -> np.ndarray:
    """Return the maximum over the three channels of `pixels`, faster than `max(axis=2)`."""
    return np.maximum(np.maximum(pixels[..., 0], pixels[..., 1]), pixels[..., 2])
