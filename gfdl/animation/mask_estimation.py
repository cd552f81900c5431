"""The masks of one image, cached by its content: rough, exact, or edited by a click.

Masks are boolean, of MASK_SIZE pixels per side, and stretched over the whole image.
"""

from copy import replace
from functools import cached_property, lru_cache
from threading import Lock
from typing import TYPE_CHECKING

import cv2
import numpy as np
from PIL import Image
from scipy import ndimage

from gfdl.animation.mask_refinement import close_seams, compute_exact_mask, propagate_scores
from gfdl.features import object_discovery
from gfdl.features.backbones import BACKBONES, PATCH_BACKBONE, Backbone
from gfdl.features.extractor import load_extractor
from gfdl.features.object_model import ObjectModel, normalize_scores
from gfdl.features.object_scores import refine_mask
from gfdl.features.weights import SEGMENTER_WEIGHTS
from gfdl.runs.predictor import Predictor

if TYPE_CHECKING:
    from gfdl.features.segmenter import ImageSegmenter

MASK_SIZE = PATCH_BACKBONE.size
_IMAGE_SIZE = (448, 448)  # Pixels. No model here has a larger input.
_CACHE_SIZE = 80  # Images. Transitions between the same states share many photos.
_SEGMENTER_CACHE_SIZE = 8  # Images, at 3 MB each.
_MIN_PEAK_SCORE = 0.18  # Raw. Bananas on a plant reach 0.2, and other things about 0.1.

# A click means a part, so a proposal that covers most of the clicked side ranks lower.
_MAX_PART_FRACTION = 0.8
_WHOLE_PENALTY = 0.3
_MIN_REMAINDER_WIDTH = 5  # Pixels. Removing a part leaves a thinner rim of it.

_cache_lock = Lock()


class MaskEstimator:
    """Finds the object in `rgb_bytes`, by `object_model` on `backbone`'s tokens, or by salience.

    Use it inside `use_worker_threads`. Without SAM's weights, its exact masks are rough ones.
    """

    def __init__(
        self, rgb_bytes: bytes, backbone: Backbone, object_model: ObjectModel | None
    ) -> None:
        self._rgb_bytes, self._backbone, self._object_model = rgb_bytes, backbone, object_model
        self._lock = Lock()  # A page and a render job may ask for the same mask at once.

    @cached_property
    def patches(self) -> np.ndarray:
        """The unit tokens of PATCH_BACKBONE, shape (grid_size, grid_size, n_features)."""
        return load_extractor(PATCH_BACKBONE)([self._image])[0]

    @property
    def has_object(self) -> bool:
        """Whether some patch resembles the object. If none does, a mask is only a best guess."""
        if self._object_model is None:
            return True
        return bool(self._object_model.score_tokens(self._model_tokens).max() > _MIN_PEAK_SCORE)

    def estimate_mask(self, is_exact: bool) -> np.ndarray:
        """Return the object's mask, refined by SAM if `is_exact`. It may be empty."""
        with self._lock:
            if is_exact and SEGMENTER_WEIGHTS.find_cached():
                return self._exact_mask
            return self._rough_mask

    def edit_mask(self, mask: np.ndarray, x: float, y: float, is_exclusive: bool) -> np.ndarray:
        """Return `mask` with the part at the fractions (`x`, `y`) of the image toggled.

        If `is_exclusive`, return that part alone.
        """
        row, column = (min(int(fraction * MASK_SIZE), MASK_SIZE - 1) for fraction in (y, x))
        clicked_side = mask == mask[row, column]
        if SEGMENTER_WEIGHTS.find_cached():
            part = self._propose_part(x, y, clicked_side)
        else:
            part = self._estimate_rough_part(x, y)
        part = _select_nearest_component(close_seams(part), row, column)
        if is_exclusive:
            return part
        if not mask[row, column]:
            return mask | part
        remainder = mask & ~part
        square = np.ones((_MIN_REMAINDER_WIDTH, _MIN_REMAINDER_WIDTH), bool)
        is_rim = ndimage.binary_dilation(part, square) & ~ndimage.binary_opening(remainder, square)
        remainder &= ~is_rim
        return ndimage.binary_propagation(ndimage.binary_erosion(remainder, square), mask=remainder)

    @property
    def _image(self) -> Image.Image:
        return _decode_pixels(self._rgb_bytes)

    @cached_property
    def _model_tokens(self) -> np.ndarray:
        if self._backbone == PATCH_BACKBONE:
            return self.patches
        return load_extractor(self._backbone)([self._image])[0]

    @cached_property
    def _patch_scores(self) -> np.ndarray:
        if self._object_model is None:
            scores = object_discovery.score_salience(self.patches).clip(0, 1)
            return propagate_scores(scores, self.patches)
        tokens = self._model_tokens
        return propagate_scores(normalize_scores(self._object_model.score_tokens(tokens)), tokens)

    @cached_property
    def _rough_mask(self) -> np.ndarray:
        return self._refine_by_color(self._patch_scores)

    @cached_property
    def _exact_mask(self) -> np.ndarray:
        segmenter = _encode_image(self._rgb_bytes)
        return compute_exact_mask(segmenter, self._patch_scores, self._rough_mask)

    def _refine_by_color(self, patch_scores: np.ndarray) -> np.ndarray:
        return refine_mask(self._image.resize((MASK_SIZE, MASK_SIZE)), patch_scores)

    def _propose_part(self, x: float, y: float, clicked_side: np.ndarray) -> np.ndarray:
        proposals = _encode_image(self._rgb_bytes).propose_at_points(np.array([[x, y]]))
        parts = np.array([cv2.resize(logits, clicked_side.shape) > 0 for logits, _ in proposals])
        is_whole = parts[:, clicked_side].mean(axis=1) > _MAX_PART_FRACTION
        qualities = np.array([proposal.quality for proposal in proposals])
        return parts[np.argmax(qualities - _WHOLE_PENALTY * is_whole)]

    def _estimate_rough_part(self, x: float, y: float) -> np.ndarray:
        prototype = object_discovery.compute_point_prototype(self.patches, x, y)
        scores = object_discovery.score_by_prototype(self.patches, prototype)
        return self._refine_by_color(scores.clip(0, 1))


def get_mask_estimator(image: Image.Image, predictor: Predictor | None) -> MaskEstimator:
    """Return the cached estimator for the content of the RGB `image` and `predictor`'s object."""
    rgb_bytes = image.resize(_IMAGE_SIZE, Image.Resampling.BICUBIC).tobytes()
    backbone, object_model = PATCH_BACKBONE, None
    if predictor and predictor.object_model:
        object_model = predictor.object_model
        backbone = replace(BACKBONES[predictor.backbone], pooling="patches", size=MASK_SIZE)
    with _cache_lock:
        return _create_estimator(rgb_bytes, backbone, object_model)


_create_estimator = lru_cache(maxsize=_CACHE_SIZE)(MaskEstimator)


def _decode_pixels(rgb_bytes: bytes) -> Image.Image:
    return Image.frombytes("RGB", _IMAGE_SIZE, rgb_bytes)


@lru_cache(maxsize=_SEGMENTER_CACHE_SIZE)
def _encode_image(rgb_bytes: bytes) -> ImageSegmenter:
    from gfdl.features.segmenter import ImageSegmenter  # Importing transformers takes seconds.

    return ImageSegmenter(_decode_pixels(rgb_bytes))


def _select_nearest_component(mask: np.ndarray, row: int, column: int) -> np.ndarray:
    """Return the connected component of `mask` that is nearest to the pixel (`row`, `column`)."""
    if not mask.any():
        return mask
    labels, _ = ndimage.label(mask)
    rows, columns = np.nonzero(mask)
    nearest_index = np.hypot(rows - row, columns - column).argmin()
    return labels == labels[rows[nearest_index], columns[nearest_index]]
