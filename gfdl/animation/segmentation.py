"""Images with the masks of their objects, and operations on masks."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image

from gfdl.animation.mask_estimation import get_mask_estimator
from gfdl.errors import UserError
from gfdl.features.extractor import use_worker_threads
from gfdl.progress import map_in_threads
from gfdl.runs.predictor import Predictor

MASK_THRESHOLD = 0.5  # Larger values of a soft mask are foreground.
_WEIGHT_EPSILON = 1e-12

# Alpha matting.
_MATTING_SIGMA = 3  # Mask pixels.
_OUTLINE_WEIGHT = 0.01  # In the foreground color, relative to interior pixels.
_CONTRAST_EPSILON = 1  # Squared 8-bit levels.
# A linear contrast stretch of alpha, which makes nearly opaque and nearly clear pixels fully so.
_ALPHA_GAIN = 1.4
_ALPHA_OFFSET = 0.1


class SegmentedImage(NamedTuple):
    """An image with its foreground mask. Both square grids span the whole image.

    Attributes:
        pixels: uint8 RGB, shape (height, width, 3).
        patches: Unit-norm patch features, shape (grid_size, grid_size, n_features).
        mask: 1 on the object and 0 elsewhere, shape (mask_size, mask_size).
    """

    pixels: np.ndarray
    patches: np.ndarray
    mask: np.ndarray

    def compute_box(self, margin: float) -> tuple[int, int, int, int]:
        """Return the object's bounding box (left, top, right, bottom) in pixels.

        `margin` is the padding on each side, as a fraction of the object's longer side. The box is
        clipped to the image.
        """
        image_size = np.array(self.pixels.shape[1::-1])
        scale = image_size / len(self.mask)
        rows, columns = np.nonzero(self.mask > MASK_THRESHOLD)
        top_left = np.array([columns.min(), rows.min()])
        bottom_right = np.array([columns.max(), rows.max()]) + 1
        padding = margin * ((bottom_right - top_left) * scale).max()
        padded_top_left = np.maximum(top_left * scale - padding, 0)
        padded_bottom_right = np.minimum(bottom_right * scale + padding, image_size)
        left, top = padded_top_left.astype(int).tolist()
        right, bottom = np.ceil(padded_bottom_right).astype(int).tolist()
        return left, top, right, bottom

    def compute_alpha(self) -> np.ndarray:
        """Return the alpha matte in [0, 1], shape (height, width).

        Near the mask's outline, alpha is the projection of a pixel's color onto the line from the
        local background color to the local foreground color.
        """
        pixels = self.pixels.astype(np.float32)
        coarse_pixels = resize_field(pixels, self.mask.shape)
        interior = erode_mask(self.mask)
        exterior = erode_mask(1 - self.mask)

        def estimate_local_colors(weights: np.ndarray) -> np.ndarray:
            return resize_field(blur_weighted(coarse_pixels, weights, _MATTING_SIGMA), pixels.shape)

        foreground = estimate_local_colors(interior + _OUTLINE_WEIGHT * self.mask)
        background = estimate_local_colors(exterior)
        contrast = foreground - background
        squared_contrast = np.sum(contrast**2, axis=2) + _CONTRAST_EPSILON
        alpha = np.sum((pixels - background) * contrast, axis=2) / squared_contrast
        min_alpha = resize_field(interior, pixels.shape)
        max_alpha = resize_field(1 - exterior, pixels.shape)
        return np.clip(_ALPHA_GAIN * alpha - _ALPHA_OFFSET, min_alpha, max_alpha)

    def estimate_background_color(self) -> np.ndarray:
        """Return the median uint8 RGB color outside the mask, shape (3,)."""
        pixels = resize_field(self.pixels, self.mask.shape)
        return np.median(pixels[self.mask == self.mask.min()], axis=0).astype(np.uint8)


def segment_images(
    images: Sequence[Image.Image],
    predictor: Predictor | None = None,
    *,
    exact_count: int | None = None,
    first_mask: np.ndarray | None = None,
) -> list[SegmentedImage]:
    """Return each of the RGB `images` with its patch features and the mask of `predictor`'s object.

    The first `exact_count` masks (default: all) are refined by SAM, if its weights are cached.
    `first_mask` replaces the mask of the first image. Where no object is found, the mask is all 1.
    """

    def segment_image(index: int) -> SegmentedImage:
        estimator = get_mask_estimator(images[index], predictor)
        if index == 0 and first_mask is not None:
            mask = first_mask
        else:
            mask = estimator.estimate_mask(is_exact=exact_count is None or index < exact_count)
        mask = mask if mask.any() else np.ones_like(mask)
        return SegmentedImage(np.asarray(images[index]), estimator.patches, mask.astype(np.float32))

    with use_worker_threads() as thread_count:
        return list(map_in_threads(segment_image, range(len(images)), threads=thread_count))


def compute_pixel_mask(image: Image.Image, predictor: Predictor | None) -> np.ndarray:
    """Return the boolean mask (height, width) of `predictor`'s object in the RGB `image`.

    It is all False if nothing in `image` resembles that object.
    """
    estimator = get_mask_estimator(image, predictor)
    with use_worker_threads():
        if not estimator.has_object:
            return np.zeros((image.height, image.width), bool)
        mask = estimator.estimate_mask(is_exact=True)
    return resize_field(mask.astype(np.float32), (image.height, image.width)) > MASK_THRESHOLD


def edit_mask(
    image: Image.Image,
    predictor: Predictor | None,
    mask: np.ndarray | None,
    point: tuple[float, float],
    is_exclusive: bool,
) -> np.ndarray:
    """Return `mask` (default: the estimate) of `image`, with the part at `point` added or removed.

    `point` is (x, y), in fractions of the sides. If `is_exclusive`, only that part remains.
    """
    if not all(0 <= fraction <= 1 for fraction in point):
        raise ValueError(f"point must have x and y from 0 to 1; got {point}.")
    (segmented_image,) = segment_images([image], predictor, first_mask=mask)
    is_object = segmented_image.mask > MASK_THRESHOLD
    with use_worker_threads():
        estimator = get_mask_estimator(image, predictor)
        edited_mask = estimator.edit_mask(is_object, *point, is_exclusive)
    if not edited_mask.any():
        raise UserError("That would leave nothing in the outline. Add another part first.")
    return edited_mask.astype(np.float32)


def blur_weighted(field: np.ndarray, weights: np.ndarray, sigma: float) -> np.ndarray:
    """Return the weighted Gaussian local mean of `field`, shape (height, width, n_channels).

    `weights` has shape (height, width), and `sigma` is in pixels.
    """
    weighted_field = np.dstack([field * weights[..., None], weights])
    blurred = cv2.GaussianBlur(weighted_field, (0, 0), sigma)
    return blurred[..., :-1] / (blurred[..., -1:] + _WEIGHT_EPSILON)


def resize_field(field: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    """Resize the first two axes of `field` to `shape[:2]`, which is (height, width)."""
    is_downscaling = shape[0] < len(field)
    interpolation = cv2.INTER_AREA if is_downscaling else cv2.INTER_LINEAR
    return cv2.resize(field, (shape[1], shape[0]), interpolation=interpolation)


def erode_mask(mask: np.ndarray, kernel_size: int = 3) -> np.ndarray:
    """Erode `mask` (height, width) with a square of `kernel_size` pixels per side."""
    return cv2.erode(mask, np.ones((kernel_size, kernel_size)))


def dilate_mask(mask: np.ndarray, kernel_size: int) -> np.ndarray:
    """Dilate `mask` (height, width) with a square of `kernel_size` pixels per side."""
    return cv2.dilate(mask, np.ones((kernel_size, kernel_size)))


def compute_distance_transform(mask: np.ndarray) -> np.ndarray:
    """Return each pixel's distance to the nearest False in the boolean `mask` (height, width)."""
    return cv2.distanceTransform(mask.astype(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_3)
