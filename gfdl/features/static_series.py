"""Detection of a series in which only the light or the background changes."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy.ndimage import binary_erosion
from torch.nn import functional

from gfdl.features.color import convert_to_lab
from gfdl.features.object_discovery import compute_endpoints, compute_interior_peak
from gfdl.features.object_pooling import PatchTokens, refine_masks

# In CIELAB units.
_MIN_CHROMA_CHANGE = 10  # A drift in white balance gives less.
_MIN_PIXEL_CHANGE = 2  # About the least that is visible.
_PIXEL_GRID_SIZE = 56
_PIXEL_QUANTILE = 0.95
_MIN_INTENSITY, _MAX_INTENSITY = 1 / 255, 0.95


def has_chroma_change(tokens: PatchTokens, series: Sequence[Sequence[int]]) -> bool:
    """Return whether a part of any of `series` changes color, which tokens hardly register."""
    patch_colors = functional.adaptive_avg_pool2d(tokens.images, tokens.grid_size)
    chroma = convert_to_lab(patch_colors)[:, 1:].numpy()
    endpoints = np.stack([compute_endpoints(chroma[list(frames)]) for frames in series], axis=1)
    changes = np.linalg.norm(endpoints[1] - endpoints[0], axis=1)
    return compute_interior_peak(changes) > _MIN_CHROMA_CHANGE


def has_object_change(
    tokens: PatchTokens, patch_scores: np.ndarray, series: Sequence[Sequence[int]]
) -> bool:
    """Return False if the object's own pixels end as they start, in each of `series`.

    A change of light over the whole picture does not count. Tokens cannot tell, since those of
    the object attend to the background.
    """
    images = functional.adaptive_avg_pool2d(tokens.images, _PIXEL_GRID_SIZE)
    masks = refine_masks(images, torch.from_numpy(patch_scores.clip(0, 1))).numpy()
    for frames in map(list, series):
        is_object = binary_erosion(compute_endpoints(masks[frames]).max(axis=0) > 0.5)
        if not is_object.any():
            return True
        start, end = compute_endpoints(images.numpy()[frames])
        references = [start, _match_light(start, end)]
        changes = [_measure_change(reference, end, is_object) for reference in references]
        if min(changes) > _MIN_PIXEL_CHANGE:
            return True
    return False


def _match_light(start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """Return `start` (3, height, width), times each channel's median gain from it to `end`."""
    is_clipped = np.maximum(start, end) > _MAX_INTENSITY
    ratios = np.ma.masked_array(end / start.clip(_MIN_INTENSITY), is_clipped)
    gains = np.ma.median(ratios, axis=(1, 2), keepdims=True).filled(1)
    return (gains * start).clip(0, 1)


def _measure_change(start: np.ndarray, end: np.ndarray, is_object: np.ndarray) -> float:
    """Return a high quantile of the CIELAB distance from `start` to `end`, within `is_object`."""
    start_lab, end_lab = convert_to_lab(torch.from_numpy(np.stack([start, end]))).numpy()
    distances = np.linalg.norm(end_lab - start_lab, axis=0)
    return float(np.quantile(distances[is_object], _PIXEL_QUANTILE))
