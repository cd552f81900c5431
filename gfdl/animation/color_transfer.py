"""Color transfer from reference objects to a source object, preserving shape and background.

Colors are in CIE Lab, where lightness runs from 0 to 100.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from gfdl.animation.correspondence import (
    ObjectPoints,
    compute_transport_plan,
    interpolate_field,
    sample_bilinear,
    sample_object_points,
)
from gfdl.animation.segmentation import (
    SegmentedImage,
    blur_weighted,
    erode_mask,
    resize_field,
)

_CROP_MARGIN = 0.06  # Fraction of the object's longer side.
_MAX_LIGHTNESS = 100  # Lab units.
_LIGHTNESS_OFFSET = 8  # Lab units, added to lightness to bound ratios of dark colors.
_MIXING_CHROMA_OFFSET = 2  # Lab units, added to chroma to bound its rescaling near gray.
_SATURATION_CHROMA_OFFSET = 4  # Lab units, added to chroma to bound ratios near gray.
_MAX_SATURATION = 1.1  # Ratio of a pixel's chroma to that of the smooth color field.
_MIN_WEIGHT = 1e-6  # The weight of background pixels in local means.
_RATIO_EPSILON = 1e-3  # Lab units, added to denominators.

# Smooth color fields.
_FIELD_SIZE = 96  # Pixels per side.
_FIELD_SIGMA = 0.25  # Fraction of the object's radius.
_LOCAL_COLOR_WEIGHT = 0.85  # Of a point's matched color, against the reference's mean color.
_HUE_FLATTENING = 0.8  # Fraction of the source's hue variation that is removed at t = 1.
_BASE_BLEND_SIGMA = 0.35  # Keyframes, at both ends of the path.
_BLEND_SIGMA_GAIN = 1.6  # Keyframes, times f·(1 − f) at the fraction f of the path.

# Specular highlights.
_HIGHLIGHT_LIGHTNESS = 25  # Lab units above the color field at which a pixel counts in full.
_HIGHLIGHT_MAX_SATURATION = 1.2  # The chroma ratio at which a pixel's highlight weight is 0.
_HIGHLIGHT_PRESERVATION = 0.6  # Fraction of the lightness change that a highlight is spared.

# Illumination. The source keeps its shading, and part of its exposure.
_LOCAL_GAIN_WEIGHT = 0.4  # Of the local log gain in lightness, against its mean over the object.
_BRIGHTENING_EXPONENT = 0.65  # On gains above 1.

# Surface colors of an object.
_SURFACE_SIZE = 224  # Pixels per side.
_SURFACE_SIGMA = 2  # Pixels.
_SURFACE_OUTLINE_WEIGHT = 1e-2  # Relative to interior pixels.
_SURFACE_MIN_WEIGHT = 1e-9
_LAB_DISTANCE_WEIGHTS = np.array([0.4, 1, 1], np.float32)  # Shadows change mostly lightness.
_CONFIDENCE_EXPONENT = 3  # On a pixel's relative color distance from the background.


class ColorTransfer:
    """Recolors the object in `source` with the colors of the objects in `references`.

    `times` has shape (1 + n_references,) and is nondecreasing: the source's t, then each
    reference's. Mixing preserves chroma, so green reaches red through yellow and not through gray.

    Attributes:
        box: The (left, top, right, bottom) of the recolored crop, in pixels of `source`.
        alpha: The object's opacity within `box`, of shape (crop_height, crop_width).
    """

    def __init__(
        self, source: SegmentedImage, references: Sequence[SegmentedImage], times: np.ndarray
    ) -> None:
        self._source = source
        self._times = np.asarray(times)
        self.box = source.compute_box(_CROP_MARGIN)
        left, top, right, bottom = self.box
        self._crop_slices = np.s_[top:bottom, left:right]
        self.alpha = source.compute_alpha()[self._crop_slices]
        self._lab = _convert_to_lab(source.pixels[self._crop_slices])
        self._color_fields = _build_color_fields(source, references)
        self._source_field = self._resize_to_crop(self._color_fields[0])

        pixel_chroma = _compute_chroma(self._lab) + _SATURATION_CHROMA_OFFSET
        field_chroma = _compute_chroma(self._source_field) + _SATURATION_CHROMA_OFFSET
        saturation = np.minimum(pixel_chroma / field_chroma, _MAX_SATURATION)
        self._saturation = saturation[..., None]

        # A highlight has the illuminant's color, so it retains most of its lightness.
        excess_lightness = self._lab[..., 0] - self._source_field[..., 0]
        brightness = np.clip(excess_lightness / _HIGHLIGHT_LIGHTNESS, 0, 1)
        desaturation = np.clip(_HIGHLIGHT_MAX_SATURATION - saturation, 0, 1)
        self._highlights = brightness * desaturation

    def render_crop(self, t: float) -> np.ndarray:
        """Return `box` recolored for time `t`: RGB in [0, 1], (crop_height, crop_width, 3)."""
        keyframe_count = len(self._times)
        keyframe_position = np.interp(t, self._times, range(keyframe_count))
        path_fraction = float(keyframe_position) / max(keyframe_count - 1, 1)
        weights = _compute_blend_weights(keyframe_count, keyframe_position, path_fraction)
        mixed_colors = _mix_colors(weights[None], self._color_fields.reshape(keyframe_count, -1, 3))
        target_field = self._resize_to_crop(mixed_colors.reshape(_FIELD_SIZE, _FIELD_SIZE, 3))

        target_field = self._relight_field(target_field)
        lightness = self._compute_lightness(target_field)
        ab_channels = self._compute_ab_channels(target_field, path_fraction)
        recolored = cv2.cvtColor(np.dstack([lightness, ab_channels]), cv2.COLOR_Lab2RGB)
        original = self._source.pixels[self._crop_slices].astype(np.float32) / 255
        return original + self.alpha[..., None] * (recolored - original)

    def paste_crop(self, crop: np.ndarray) -> np.ndarray:
        """Return the uint8 source, shape (height, width, 3), with `box` replaced by `crop`.

        `crop` has the shape and range of a result of `render_crop`.
        """
        pixels = self._source.pixels.copy()
        pixels[self._crop_slices] = (255 * crop).round().clip(0, 255)
        return pixels

    def _relight_field(self, target_field: np.ndarray) -> np.ndarray:
        """Return the Lab `target_field` under the illumination of the source."""
        source_lightness = self._source_field[..., 0] + _LIGHTNESS_OFFSET
        target_lightness = target_field[..., 0] + _LIGHTNESS_OFFSET
        log_gain = np.log(target_lightness / source_lightness)
        mean_log_gain = np.average(log_gain, weights=self.alpha + _MIN_WEIGHT)
        log_gain = mean_log_gain + _LOCAL_GAIN_WEIGHT * (log_gain - mean_log_gain)
        log_gain = np.minimum(log_gain, _BRIGHTENING_EXPONENT * log_gain)
        lightness = source_lightness * np.exp(log_gain)
        ab_channels = target_field[..., 1:] * (lightness / target_lightness)[..., None]
        return np.dstack([lightness - _LIGHTNESS_OFFSET, ab_channels]).astype(np.float32)

    def _compute_lightness(self, target_field: np.ndarray) -> np.ndarray:
        """Return the source's lightness under a gain that preserves black."""
        source_lightness = self._source_field[..., 0] + _RATIO_EPSILON
        gain = target_field[..., 0].clip(min=0) / source_lightness
        gain = gain + _HIGHLIGHT_PRESERVATION * self._highlights * (1 - gain)
        lightness = self._lab[..., 0]
        # Where the gain brightens, it falls to 1 toward white, so that highlights do not clip.
        headroom = (_MAX_LIGHTNESS - lightness) / (_MAX_LIGHTNESS - source_lightness).clip(min=1)
        gain = np.where(gain > 1, 1 + (gain - 1) * headroom.clip(0, 1), gain)
        return (lightness * gain).clip(0, _MAX_LIGHTNESS)

    def _compute_ab_channels(self, target_field: np.ndarray, path_fraction: float) -> np.ndarray:
        shift = (target_field - self._source_field)[..., 1:]
        ab_channels = self._lab[..., 1:] + shift * self._saturation
        flattened = target_field[..., 1:] * self._saturation
        ab_channels += _HUE_FLATTENING * path_fraction * (flattened - ab_channels)
        return ab_channels

    def _resize_to_crop(self, field: np.ndarray) -> np.ndarray:
        return resize_field(field, self._source.pixels.shape)[self._crop_slices]


def _build_color_fields(source: SegmentedImage, references: Sequence[SegmentedImage]) -> np.ndarray:
    """Return a smooth Lab field over `source` per keyframe: (1 + n_references, size, size, 3)."""
    points = sample_object_points(source)
    point_colors = [sample_bilinear(_estimate_surface_colors(source), points.coordinates)]
    point_colors += [_match_colors(points, reference) for reference in references]
    sigma = _FIELD_SIGMA * points.radius
    fields = [
        interpolate_field(points.coordinates, colors, sigma, _FIELD_SIZE) for colors in point_colors
    ]
    return np.array(fields, np.float32)


def _match_colors(points: ObjectPoints, reference: SegmentedImage) -> np.ndarray:
    """Return the Lab color in `reference` that corresponds to each of `points`: (n_points, 3)."""
    reference_points = sample_object_points(reference)
    colors = sample_bilinear(_estimate_surface_colors(reference), reference_points.coordinates)
    matched_colors = _mix_colors(compute_transport_plan(points, reference_points), colors)
    mean_color = _mix_colors(reference_points.masses[None] / reference_points.masses.sum(), colors)
    return mean_color + _LOCAL_COLOR_WEIGHT * (matched_colors - mean_color)


def _compute_blend_weights(
    keyframe_count: int, keyframe_position: float, path_fraction: float
) -> np.ndarray:
    """Return Gaussian weights around `keyframe_position`, which average out lighting changes."""
    if keyframe_position == 0:
        return np.eye(keyframe_count, dtype=np.float32)[0]
    sigma = _BASE_BLEND_SIGMA + _BLEND_SIGMA_GAIN * path_fraction * (1 - path_fraction)
    weights = np.exp(-0.5 * ((np.arange(keyframe_count) - keyframe_position) / sigma) ** 2)
    return (weights / weights.sum()).astype(np.float32)


def _mix_colors(weights: np.ndarray, colors: np.ndarray) -> np.ndarray:
    """Return weighted means over axis 0 of the Lab `colors`, rescaled to the mean chroma."""
    means = np.tensordot(weights, colors, 1)
    target_chroma = np.tensordot(weights, _compute_chroma(colors), 1) + _MIXING_CHROMA_OFFSET
    chroma_gain = target_chroma / (_compute_chroma(means) + _MIXING_CHROMA_OFFSET)
    means[..., 1:] *= chroma_gain[..., None]
    return means


def _compute_chroma(lab: np.ndarray) -> np.ndarray:
    return np.linalg.norm(lab[..., 1:], axis=-1)


def _convert_to_lab(pixels: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(pixels.astype(np.float32) / 255, cv2.COLOR_RGB2Lab)


def _estimate_surface_colors(image: SegmentedImage) -> np.ndarray:
    """Return Lab colors of shape (size, size, 3), smoothed over the object's pixels only."""
    shape = (_SURFACE_SIZE, _SURFACE_SIZE)
    lab = _convert_to_lab(resize_field(image.pixels, shape))
    mask = resize_field(image.mask, shape)
    # False positives of the mask have the background's color, so that color gets little weight.
    background = _convert_to_lab(image.estimate_background_color()[None, None])
    distances = np.linalg.norm((lab - background) * _LAB_DISTANCE_WEIGHTS, axis=2) + _RATIO_EPSILON
    median_distance = np.quantile(distances[mask >= mask.max() / 2], 0.5)
    confidence = np.minimum(distances / median_distance, 1) ** _CONFIDENCE_EXPONENT
    mask_weights = erode_mask(mask) + _SURFACE_OUTLINE_WEIGHT * mask
    return blur_weighted(lab, mask_weights * confidence + _SURFACE_MIN_WEIGHT, _SURFACE_SIGMA)
