"""Where a run's object is in any image: patch scores and rough masks."""

from collections.abc import Sequence
from copy import replace

import numpy as np
import torch
from PIL import Image

from gfdl.features import object_pooling
from gfdl.features.backbones import PATCH_BACKBONE, Backbone
from gfdl.features.embedding import embed_images
from gfdl.features.object_discovery import score_salience
from gfdl.features.object_model import ObjectModel, normalize_scores


def score_patches(
    images: Sequence[Image.Image],
    backbone: Backbone,
    object_model: ObjectModel | None,
    size: int = PATCH_BACKBONE.size,
) -> np.ndarray:
    """Return scores in [0, 1] of shape (n_images, size // 14, size // 14); the object is > 0.5.

    `object_model` must have been fitted with `backbone`. Without one, the object is whatever
    differs from the border. The grid is stretched over the whole image.
    """
    if object_model is None:
        grids = embed_images(images, replace(PATCH_BACKBONE, size=size))
        return np.array([score_salience(grid) for grid in grids]).clip(0, 1)
    grids = embed_images(images, replace(backbone, pooling="patches", size=size))
    return normalize_scores(object_model.score_tokens(grids))


def estimate_masks(
    images: Sequence[Image.Image],
    backbone: Backbone,
    object_model: ObjectModel | None,
    size: int = PATCH_BACKBONE.size,
) -> list[np.ndarray]:
    """Return a boolean mask of each of `images`, at its size: `score_patches` refined by color."""
    patch_scores = score_patches(images, backbone, object_model, size)
    return [refine_mask(*pair, size) for pair in zip(images, patch_scores, strict=True)]


def refine_mask(
    image: Image.Image, patch_scores: np.ndarray, size: int = PATCH_BACKBONE.size
) -> np.ndarray:
    """Return a boolean mask at the size of `image`, found at `size` pixels from `patch_scores`."""
    pixels = torch.tensor(np.asarray(image.resize((size, size))) / np.float32(255))
    scores = torch.tensor(patch_scores, dtype=torch.float32)
    mask = object_pooling.refine_masks(pixels.permute(2, 0, 1)[None], scores[None])[0]
    resized_mask = Image.fromarray(mask.numpy()).resize(image.size, Image.Resampling.BILINEAR)
    return np.asarray(resized_mask) > 0.5
