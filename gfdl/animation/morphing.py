"""Image morphing between segmented objects, over the static background of the first image."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np

from gfdl.animation.correspondence import (
    ObjectPoints,
    compute_transport_plan,
    interpolate_field,
    sample_object_points,
)
from gfdl.animation.encoding import compute_crossfade_weight
from gfdl.animation.segmentation import (
    MASK_THRESHOLD,
    SegmentedImage,
    blur_weighted,
    compute_distance_transform,
    dilate_mask,
    erode_mask,
    resize_field,
)

FRAMES_PER_PHOTO = 6  # Frames from one photo to the next.
_MIN_WEIGHT = 1e-6  # The weight of excluded pixels in local means.

# Framing.
_VIEWPORT_MARGIN = 0.22  # Around the first object, as a fraction of its longer side.
_MAX_OBJECT_EXTENT = 0.92  # Fraction of the frame's side.

# Layer edges.
_BORDER_FADE_WIDTH = 0.05  # Fraction of the image's shorter side.
_INTERIOR_WEIGHT_EXPONENT = 4  # On eroded alpha, so that only opaque pixels contribute color.
_DEFRINGE_SIGMA = 1.5  # Pixels.
_FEATHER_SIGMA = 0.7  # Pixels.

# Flow fields.
_FLOW_GRID_SIZE = 64  # Cells per side.
_FLOW_SIGMA_PER_RADIUS = 0.25  # Fraction of the smaller object's radius.
_MIN_FLOW_SIGMA = 0.02  # Fraction of the frame's longer side.
_ZERO_FLOW_PRIOR_WEIGHT = 0.002  # Fraction of the peak point density.

# Cross-dissolve.
_RESIDUAL_FADE_END = 0.5  # Fraction of the first interval.
_OUTLINE_WIDTH = 3  # Pixels over which alpha rises from 0 to 1.
_MAX_ALPHA_GAIN = 20  # Multiple of the blended alpha.
_MIN_ALPHA = 1e-3  # The lower bound of alpha as a divisor.
_MAX_DISTANCE = 999  # Pixels. Bounds the distance transform of a uniform mask.

# Background inpainting.
_HOLE_MIN_ALPHA = 0.05
_FRAME_PIXELS_PER_DILATION_PIXEL = 60
_HOLE_FEATHER_DIVISOR = 3  # The dilation kernel's side over the feathering sigma.
_INPAINT_GRID_SIZE = 64  # Cells per side.
_INPAINT_COARSE_SIGMA = _INPAINT_GRID_SIZE / 3  # Cells.
_INPAINT_FINE_SIGMAS = (8, 4, 2)  # Cells.
_FULL_CONFIDENCE_DENSITY = 0.25  # Local fraction of background cells.


class _Layer(NamedTuple):
    """An object positioned in the frame."""

    rgba: np.ndarray  # Premultiplied RGB in [0, 255] and alpha in [0, 1]: (height, width, 4).
    points: ObjectPoints  # Coordinates are fractions of the frame's longer side.


def generate_morph_frames(images: Sequence[SegmentedImage], size: int) -> Iterator[np.ndarray]:
    """Yield uint8 frames of shape (height, width, 3), whose longer side is `size` pixels.

    Frame i·FRAMES_PER_PHOTO shows the object of `images[i]`.
    """
    left, top, right, bottom = _compute_viewport(images[0])
    scale = size / max(right - left, bottom - top)
    height = max(round(scale * (bottom - top)), 1)
    width = max(round(scale * (right - left)), 1)
    shape = (height, width)
    first_frame = resize_field(images[0].pixels[top:bottom, left:right], shape).astype(np.float32)
    first_layer = _create_layer(images[0], scale, -scale * np.array([left, top]), shape)
    later_layers = [_create_aligned_layer(image, first_layer.points, shape) for image in images[1:]]
    background = _inpaint_background(first_frame, first_layer.rgba[..., 3])
    residual = first_frame - _composite_over(first_layer.rgba, background)

    yield _to_uint8(first_frame)
    for index, (source, target) in enumerate(pairwise([first_layer, *later_layers])):
        for fraction, rgba in _interpolate_layers(source, target, size):
            frame = _composite_over(rgba, background)
            # The parts of the first object that its mask missed fade out.
            if index == 0 and fraction < _RESIDUAL_FADE_END:
                frame += (1 - fraction / _RESIDUAL_FADE_END) * residual
            yield _to_uint8(frame)


def _interpolate_layers(
    source: _Layer, target: _Layer, size: int
) -> Iterator[tuple[np.float32, np.ndarray]]:
    """Yield (fraction, premultiplied RGBA) for FRAMES_PER_PHOTO even fractions in (0, 1]."""
    source_points, target_points = source.points, target.points
    in_target = compute_transport_plan(source_points, target_points) @ target_points.coordinates
    in_source = compute_transport_plan(target_points, source_points) @ source_points.coordinates
    origins = np.vstack([source_points.coordinates, in_source])
    displacements = np.vstack([in_target, target_points.coordinates]) - origins
    radius = min(source_points.radius, target_points.radius)
    sigma = _FLOW_SIGMA_PER_RADIUS * radius + _MIN_FLOW_SIGMA
    height, width = source.rgba.shape[:2]
    grid = np.dstack(np.meshgrid(np.arange(width), np.arange(height))).astype(np.float32)

    for fraction in np.arange(1, FRAMES_PER_PHOTO + 1, dtype=np.float32) / FRAMES_PER_PHOTO:
        coordinates = origins + fraction * displacements
        coarse_flow = interpolate_field(
            coordinates, displacements, sigma, _FLOW_GRID_SIZE, _ZERO_FLOW_PRIOR_WEIGHT
        )
        flow = resize_field(size * coarse_flow.astype(np.float32), (size, size))[:height, :width]
        warped_source = _warp_layer(source.rgba, grid - fraction * flow)
        warped_target = _warp_layer(target.rgba, grid + (1 - fraction) * flow)
        yield fraction, _blend_layers(warped_source, warped_target, float(fraction))


def _compute_viewport(image: SegmentedImage) -> tuple[int, int, int, int]:
    """Return (left, top, right, bottom) around the object, as nearly square as `image` allows."""
    left, top, right, bottom = image.compute_box(_VIEWPORT_MARGIN)
    image_height, image_width = image.pixels.shape[:2]
    side = max(right - left, bottom - top, min(image_height, image_width) // 2)
    width, height = min(side, image_width), min(side, image_height)
    left = int(np.clip((left + right - width) // 2, 0, image_width - width))
    top = int(np.clip((top + bottom - height) // 2, 0, image_height - height))
    return left, top, left + width, top + height


def _create_aligned_layer(
    image: SegmentedImage, anchor: ObjectPoints, shape: tuple[int, int]
) -> _Layer:
    """Match the object to the center and radius of `anchor`, within a frame of `shape`."""
    frame_size = np.array(shape[::-1])
    image_size = np.array(image.pixels.shape[1::-1])
    coordinates = sample_object_points(image).coordinates * image_size
    top_left, bottom_right = np.reshape(image.compute_box(margin=0), (2, 2))
    radius = np.sqrt(coordinates.var(axis=0).sum()) + 1  # Positive even for a single point.
    max_scales = _MAX_OBJECT_EXTENT * frame_size / (bottom_right - top_left)
    scale = min(anchor.radius * max(shape) / radius, *max_scales)
    offset = anchor.center * max(shape) - scale * coordinates.mean(axis=0)
    offset = np.clip(offset, -scale * top_left, frame_size - scale * bottom_right)
    return _create_layer(image, scale, offset, shape, feather_edges=True)


def _create_layer(
    image: SegmentedImage,
    scale: float,
    offset: np.ndarray,
    shape: tuple[int, int],
    feather_edges: bool = False,
) -> _Layer:
    """Map the object of `image` into a frame of `shape`, by `scale` and then `offset` (x, y)."""
    pixels = image.pixels.astype(np.float32)
    alpha = image.compute_alpha()
    if feather_edges:
        pixels, alpha = _feather_edges(pixels, alpha)
    rgba = np.dstack([pixels * alpha[..., None], alpha])
    pixel_center_offset = (scale - 1) / 2
    affine_matrix = np.column_stack([scale * np.eye(2), offset + pixel_center_offset])
    warped_rgba = cv2.warpAffine(rgba, affine_matrix, shape[::-1])
    points = sample_object_points(image)
    image_size = np.array(image.pixels.shape[1::-1])
    coordinates = (scale * points.coordinates * image_size + offset) / max(shape)
    return _Layer(warped_rgba, points._replace(coordinates=coordinates))


def _feather_edges(pixels: np.ndarray, alpha: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return `pixels` with the outline defringed, and `alpha` faded at the image's border."""
    row_distances, column_distances = map(_compute_border_distances, alpha.shape)
    border_distances = np.minimum.outer(row_distances, column_distances)
    border_fade = np.clip(border_distances / (_BORDER_FADE_WIDTH * min(alpha.shape)), 0, 1)
    alpha = (alpha * border_fade).astype(alpha.dtype)
    # Outline pixels are mixed with their original background, which would show as a fringe.
    interior = erode_mask(alpha)
    weights = interior**_INTERIOR_WEIGHT_EXPONENT + _MIN_WEIGHT * alpha
    interior_colors = blur_weighted(pixels, weights, _DEFRINGE_SIGMA)
    pixels = pixels + (1 - interior)[..., None] * (interior_colors - pixels)
    return pixels, cv2.GaussianBlur(alpha, (0, 0), _FEATHER_SIGMA)


def _compute_border_distances(length: int) -> np.ndarray:
    """Return the distance of each pixel center from the nearer end of an axis of `length`."""
    indices = np.arange(length)
    return np.minimum(indices, indices[::-1]) + 0.5


def _inpaint_background(pixels: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    """Return `pixels` with the region under `alpha` filled by coarse-to-fine local means."""
    kernel_size = 1 + 2 * (max(alpha.shape) // _FRAME_PIXELS_PER_DILATION_PIXEL)
    hole = dilate_mask((alpha > _HOLE_MIN_ALPHA).astype(np.float32), kernel_size)
    grid_shape = (_INPAINT_GRID_SIZE, _INPAINT_GRID_SIZE)
    coarse_pixels = resize_field(pixels, grid_shape)
    background_mask = (resize_field(hole, grid_shape) == 0).astype(np.float32)
    fill = blur_weighted(coarse_pixels, background_mask + _MIN_WEIGHT, _INPAINT_COARSE_SIGMA)
    for sigma in _INPAINT_FINE_SIGMAS:
        density = cv2.GaussianBlur(background_mask, (0, 0), sigma)
        confidence = np.minimum(density / _FULL_CONFIDENCE_DENSITY, 1)[..., None]
        fill += confidence * (blur_weighted(coarse_pixels, background_mask, sigma) - fill)
    feathered_hole = cv2.GaussianBlur(hole, (0, 0), kernel_size / _HOLE_FEATHER_DIVISOR)
    fill_weights = np.maximum(feathered_hole, alpha)[..., None]
    return pixels + fill_weights * (resize_field(fill, pixels.shape) - pixels)


def _blend_layers(source: np.ndarray, target: np.ndarray, fraction: float) -> np.ndarray:
    """Cross-dissolve two RGBA arrays within one interpolated outline, so the object is opaque."""
    weight = compute_crossfade_weight(fraction)  # The warped shapes agree best at `fraction` 0.5.
    if weight == 0:
        return source
    if weight == 1:
        return target
    source_distances = _compute_signed_distances(source[..., 3])
    target_distances = _compute_signed_distances(target[..., 3])
    distances = (1 - weight) * source_distances + weight * target_distances
    blend = (1 - weight) * source + weight * target
    outline_alpha = np.clip(MASK_THRESHOLD + distances / _OUTLINE_WIDTH, 0, 1)
    alpha = np.minimum(outline_alpha, _MAX_ALPHA_GAIN * blend[..., 3])[..., None]
    return blend * alpha / np.maximum(blend[..., 3:], _MIN_ALPHA)


def _compute_signed_distances(alpha: np.ndarray) -> np.ndarray:
    """Return each pixel's distance from the outline of `alpha`, negative outside."""
    mask = alpha > MASK_THRESHOLD
    inside_distances = np.minimum(compute_distance_transform(mask), _MAX_DISTANCE)
    outside_distances = np.minimum(compute_distance_transform(~mask), _MAX_DISTANCE)
    return inside_distances - outside_distances


def _composite_over(rgba: np.ndarray, background: np.ndarray) -> np.ndarray:
    return rgba[..., :3] + (1 - rgba[..., 3:]) * background


def _warp_layer(rgba: np.ndarray, sampling_grid: np.ndarray) -> np.ndarray:
    return cv2.remap(rgba, sampling_grid[..., 0], sampling_grid[..., 1], cv2.INTER_LINEAR)


def _to_uint8(frame: np.ndarray) -> np.ndarray:
    return frame.round().clip(0, 255).astype(np.uint8)
